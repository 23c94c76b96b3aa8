//! The validated values that all else is made of: names, addresses, resources, codes, instants and
//! hashes. Each is checked once, when it is parsed.

mod address;
mod code;
mod digest;
mod name;
mod resource;
mod time;

pub use address::Address;
pub use code::{INFRASTRUCTURE_DENIAL_REASONS, OtherCode, ReasonCode};
pub use digest::Digest;
pub use name::{Action, GrantId, Id, Label, Namespace, NamespaceId, Purpose, Segment, ToolName};
pub use resource::{ResourcePath, ResourceRef};
pub use time::{Clock, Timestamp};
