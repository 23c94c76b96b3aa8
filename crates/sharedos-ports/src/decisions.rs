//! The kernel's answers about authority, and the host's ceiling, which can narrow them.

mod ceiling;
mod decision;
mod labels;

pub use ceiling::{
    AuthorizationRequest, HostCeiling, HostCeilingVerdict, HostPolicyDenial, LoadedPolicy, Phase,
    PolicySource, ToolRef, Via,
};
pub use decision::{
    AllowedDecision, AuthorizationDecision, Denial, DenialMetadata, Dependency, Reach, ReachEntry,
    RejectedGrant, Rejection,
};
pub use labels::{LabelStore, RaisedLabel};
