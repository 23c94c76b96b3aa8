//! Who is asking, what they have been granted, and the ports that supply and count grants.

mod arguments;
mod capability;
mod context;
mod delegation;
mod fields;
mod grant;
mod source;
mod usage;
mod view;

pub use arguments::ArgumentSchema;
pub use capability::{
    Capability, CapabilityRequirement, Extent, Need, Reading, Requirement, Scope,
};
pub use context::AccessContext;
pub(crate) use context::{default_session, is_default_session};
pub use delegation::{DelegationFault, DelegationResolver};
pub use fields::{CapabilityFields, ConstraintFields, GrantFields};
pub use grant::{CapabilityGrant, CapabilityRequest, Constraints};
pub use source::{GrantSet, GrantSource, GrantSourceError};
pub use usage::{Budget, Charge, Draw, Spending, Usage, UsageStore};
pub use view::View;
