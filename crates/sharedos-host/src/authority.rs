//! What the configuration adds to the tenant's grants, requests and sessions: trust, checks of
//! names, and warnings.

mod holders;
mod issue;
mod limits;
pub(crate) mod reach;
mod requests;
mod review;
mod sessions;
mod standing;
mod views;
pub(crate) mod what_if;

pub use issue::Issued;
pub use review::{OfferedAnswer, RequestReview};
pub use sessions::Cleared;
pub use standing::StandingChanges;
