//! The validated values that all else is made of: names, addresses, resources, codes, amounts, instants and
//! hashes. Each is checked once, when it is parsed.

mod address;
mod amount;
mod code;
mod digest;
mod name;
mod period;
mod random;
mod resource;
mod time;

pub use address::Address;
pub use amount::Amount;
pub use code::{INFRASTRUCTURE_DENIAL_REASONS, OtherCode, ReasonCode};
pub use digest::Digest;
pub use name::{
    Action, GrantId, Id, Label, Namespace, NamespaceId, Purpose, RuleName, Segment, ShortName,
    ToolName,
};
pub use period::Period;
pub(crate) use random::random_bytes;
pub use resource::{ResourcePath, ResourceRef};
pub use time::{Clock, Timestamp};
