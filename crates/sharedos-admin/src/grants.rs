//! Issuing, listing, moving and revoking grants.

mod issue;
mod origin;
mod records;
mod transfer;

pub use issue::NewGrant;
pub use origin::Origin;
pub use records::GrantRecord;
