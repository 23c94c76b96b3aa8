//! What `POST /v1/authorize` takes and gives.

use std::sync::Arc;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_kernel::Question;
use sharedos_ports::json::Object;
use sharedos_ports::{
    Action, AuthorizationDecision, CapabilityRequest, ReasonCode, Requirement, ResourceRef,
    RuleName, ToolName,
};

use crate::ApiError;

/// An action on a resource or, with neither, a whole call of `tool`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuthorizeRequest {
    /// What is acted on.
    resource: Option<ResourceRef>,
    /// What is done to it.
    action: Option<Action>,
    /// The tool that would carry the request. By default, the one that is made for it.
    tool: Option<ToolName>,
    /// The arguments that the call would have.
    arguments: Option<Object>,
}

impl TryFrom<AuthorizeRequest> for Question {
    type Error = ApiError;

    fn try_from(request: AuthorizeRequest) -> Result<Self, ApiError> {
        let AuthorizeRequest { resource, action, tool, arguments } = request;
        let question = match (resource, action, tool) {
            (Some(resource), Some(action), tool) => {
                let question = Self::from(Requirement::new(resource, action));
                match tool {
                    Some(tool) => question.through(tool),
                    None => question.through_usual_tool(),
                }
            }
            (None, None, Some(tool)) => Self::call(tool, Object::new().into()),
            _ => {
                let remedy = "Give `resource` and `action`, or `tool`, or all three.";
                return Err(ApiError::new(StatusCode::BAD_REQUEST, "invalid_request", remedy));
            }
        };
        Ok(match arguments {
            Some(arguments) => question.with_arguments(arguments.into()),
            None => question,
        })
    }
}

/// Whether a request is allowed, and why. It names no grant, since an agent reads it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AuthorizeAnswer {
    allowed: bool,
    reason_code: ReasonCode,
    /// What was lacking.
    #[serde(skip_serializing_if = "Option::is_none")]
    required_authority: Option<Arc<CapabilityRequest>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Objection>,
}

/// The detail of a refusal by policy.
#[derive(Serialize, JsonSchema)]
struct Objection {
    /// The rule that refused.
    rule: RuleName,
}

impl From<AuthorizationDecision> for AuthorizeAnswer {
    fn from(decision: AuthorizationDecision) -> Self {
        match decision {
            AuthorizationDecision::Allowed(_) => Self {
                allowed: true,
                reason_code: ReasonCode::Allowed,
                required_authority: None,
                metadata: None,
            },
            AuthorizationDecision::Denied(denial) => Self {
                allowed: false,
                reason_code: denial.reason,
                required_authority: denial.required_authority,
                metadata: denial.metadata.rule.map(|rule| Objection { rule }),
            },
        }
    }
}
