//! Issuing, listing, moving and revoking grants.

mod holders;
mod issue;
mod limits;
mod records;
mod standing;
mod transfer;
mod views;

pub use issue::{Issued, NewGrant};
pub use records::GrantRecord;
pub use standing::StandingChanges;
