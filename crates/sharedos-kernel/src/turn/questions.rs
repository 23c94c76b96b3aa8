//! Asking what would be decided, without doing anything.

use std::sync::Arc;

use serde::Serialize;
use sharedos_ports::{
    AllowedDecision, AuditKind, AuthorizationDecision, AuthorizationRequest, CapabilityRequirement,
    Check, Denial, Extent, Phase, ReasonCode, RejectedGrant, Requirement,
};

use super::Turn;
use crate::operation::{Operation, Subject};

/// A decision with its reasons. It names grants, so it is for the host and not for an agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// What [`Turn::authorize`] answers.
    #[serde(flatten)]
    pub decision: AuthorizationDecision,
    /// For a denial, the grants that came closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected_grants: Vec<RejectedGrant>,
}

impl Turn {
    /// Decides `requirement` and records the decision. No use is charged, so do not treat an allow
    /// as leave to act: run effects through a tool or a resource provider.
    pub async fn authorize(&self, requirement: impl Into<Requirement>) -> AuthorizationDecision {
        self.check(requirement.into(), Phase::Invocation { arguments: None }).await
    }

    /// What [`authorize`](Self::authorize) would answer, with the near misses of a denial. This is
    /// the host's own question and not an attempt by the actor, so it is not recorded.
    pub async fn explain(&self, requirement: impl Into<Requirement>) -> Explanation {
        Operation::new(&self.state, Subject::default()).check(invocation(&requirement.into())).await
    }

    /// Decides whether anything at or below `declared` could be allowed, as a listing does for
    /// each tool, and records the decision.
    pub async fn can_discover(&self, declared: &CapabilityRequirement) -> AuthorizationDecision {
        let requirement = Requirement::from(declared.clone()).with_extent(Extent::EachEntry);
        self.check(requirement, Phase::Discovery).await
    }

    async fn check(&self, asked: Requirement, phase: Phase<'static>) -> AuthorizationDecision {
        let (resource, action) = (Some(asked.resource.clone()), Some(asked.action.clone()));
        let subject = Subject { resource, action, ..Subject::default() };
        let checked = Operation::new(&self.state, subject).detached(|mut operation| async move {
            let request = AuthorizationRequest { phase, ..invocation(&asked) };
            let decision = operation.check(request).await.decision;
            match operation.write().await {
                Err(_) if decision.is_allowed() => refusal(ReasonCode::AuditUnavailable).decision,
                _ => decision,
            }
        });
        checked.await
    }
}

impl Operation {
    async fn check(&mut self, request: AuthorizationRequest<'_>) -> Explanation {
        let (turn, discovery) = (Arc::clone(&self.turn), matches!(request.phase, Phase::Discovery));
        let explained = async {
            let authority = self.begin().await?;
            let mut decision = turn.decide(&authority, [request])?;
            if !discovery {
                decision.count_uses().await;
            }
            let noted = self.note_decision(&decision, false);
            Ok(match noted {
                Ok(matched_grant_id) => Explanation {
                    decision: AuthorizationDecision::Allowed(AllowedDecision { matched_grant_id }),
                    rejected_grants: Vec::new(),
                },
                Err(denial) => Explanation {
                    decision: AuthorizationDecision::Denied(denial),
                    rejected_grants: decision
                        .searches
                        .iter()
                        .flat_map(|s| s.near_misses())
                        .collect(),
                },
            })
        };
        explained.await.unwrap_or_else(|stop| {
            let check = Check { extent: request.extent, discovery, ..Check::default() };
            self.end(AuditKind::AuthorizationChecked(check), Some(&stop));
            refusal(stop.into_error().code)
        })
    }
}

fn refusal(reason: ReasonCode) -> Explanation {
    let decision = AuthorizationDecision::Denied(Denial::from(reason));
    Explanation { decision, rejected_grants: Vec::new() }
}

fn invocation(Requirement { resource, action, extent }: &Requirement) -> AuthorizationRequest<'_> {
    let phase = Phase::Invocation { arguments: None };
    AuthorizationRequest { extent: *extent, ..AuthorizationRequest::new(resource, action, phase) }
}
