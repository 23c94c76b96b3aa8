//! What a denial tells its caller beyond its code.

use serde::{Deserialize, Serialize};

use super::receipt::Receipt;
use crate::authority::Need;
use crate::decisions::Denial;
use crate::limits::MAX_CAPABILITIES;
use crate::names::{Label, RuleName, Timestamp};

/// The `details` of a denied operation's error. They never name a grant.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DenialDetails {
    /// What was lacking, if more authority could help.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Need>,
    /// The rule that refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleName>,
    /// The rules that an approval would waive, if one can help.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<RuleName>,
    /// The session's labels that caused the refusal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Label>,
    /// When a spent window will have room for the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frees_at: Option<Timestamp>,
    /// The request that was filed for the call, and how it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Receipt>,
}

impl From<&Denial> for DenialDetails {
    fn from(Denial { required_authority, metadata, .. }: &Denial) -> Self {
        let lacking = required_authority.iter().flat_map(|request| &request.capabilities);
        Self {
            // One escalation may ask for no more than this.
            needs: lacking.take(MAX_CAPABILITIES).cloned().map(Need::from).collect(),
            rule: metadata.rule.clone(),
            ask: metadata.ask.clone(),
            after: metadata.after.clone(),
            frees_at: metadata.frees_at,
            request: None,
        }
    }
}
