//! What an actor holds: loading grants, checking and indexing them, hashing them, and following
//! the chains of those that were delegated.

mod chain;
mod containment;
mod derive;
mod hash;
mod index;
mod indexed;
mod lineage;
mod request;
mod resolve;
mod terms;
mod validate;

pub(crate) use containment::{contains, lists};
pub use derive::{Delegation, DeriveError, derive_grant};
pub(crate) use index::Capabilities;
pub use indexed::AuthorityUnavailable;
pub use lineage::{Lapse, Lineages, Standing};
pub(crate) use request::request_for;
pub(crate) use resolve::AuthorityResolver;
pub use resolve::{AuthorityRefresh, AuthoritySnapshot, ResolvedAuthority};
pub(crate) use terms::{Moment, check_terms};
pub use validate::validate_grant;
