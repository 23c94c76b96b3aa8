//! Asking what would be decided, without doing anything.

use std::sync::Arc;

use sharedos_ports::{
    AllowedDecision, AuditKind, AuditOutcome, AuthorizationDecision, AuthorizationRequest,
    CapabilityRequirement, Check, Denial, Extent, ReasonCode, Requirement,
};

use super::listing::discovery;
use super::{Turn, TurnState};
use crate::authority::ResolvedAuthority;
use crate::catalog::Entry;
use crate::decision::Decision;
use crate::fault::ProviderKind;
use crate::mediate::Intent;
use crate::operation::{Operation, Subject};
use crate::question::{Explanation, Question, Route};
use crate::stop::Stop;

/// Who hears the answer. The actor learns no more of a hidden tool than a call would tell it.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Actor,
    Host,
}

impl Turn {
    /// Decides `question` and records the decision. No use is charged, so do not treat an allow
    /// as leave to act: run effects through a tool or a resource provider.
    pub async fn authorize(&self, question: impl Into<Question>) -> AuthorizationDecision {
        let question = question.into();
        let operation = Operation::new(&self.state, subject(question.requirement.as_ref()));
        let answered = operation.detached(|mut operation| async move {
            let extent = question.requirement.as_ref().map_or(Extent::Exact, |asked| asked.extent);
            let answer = operation.answer(question, Audience::Actor).await;
            operation.record_answer(answer, Check { extent, ..Check::default() }).await
        });
        answered.await
    }

    /// Decides `question`, with the near misses of a denial. This is the host's own question and
    /// not an attempt by the actor, so it is not recorded.
    pub async fn explain(&self, question: impl Into<Question>) -> Explanation {
        let mut operation = Operation::new(&self.state, Subject::default());
        let answer = operation.answer(question.into(), Audience::Host).await;
        answer.unwrap_or_else(|Stop(stop)| Explanation {
            problem: (stop.outcome == AuditOutcome::Failed).then_some(stop.error.message),
            ..operation.explanation(AuthorizationDecision::Denied(stop.error.code.into()))
        })
    }

    /// Decides whether anything at or below `declared` could be allowed, as a listing does for
    /// each tool, and records the decision.
    pub async fn can_discover(&self, declared: &CapabilityRequirement) -> AuthorizationDecision {
        let declared = declared.clone();
        let operation = Operation::new(&self.state, subject(Some(&declared.clone().into())));
        let answered = operation.detached(|mut operation| async move {
            let answer = operation.discoverable(discovery(&declared, None)).await;
            let check = Check { extent: Extent::EachEntry, discovery: true, ..Check::default() };
            operation.record_answer(answer, check).await
        });
        answered.await
    }
}

fn subject(asked: Option<&Requirement>) -> Subject {
    Subject {
        resource: asked.map(|asked| asked.resource.clone()),
        action: asked.map(|asked| asked.action.clone()),
        ..Subject::default()
    }
}

impl TurnState {
    /// The tool that `question` goes through, if it goes through one.
    async fn carrier(&self, question: &Question) -> Result<Option<&Entry>, Stop> {
        match (&question.route, &question.requirement) {
            (Route::Tool(name), _) => match self.catalog().await?.get(name) {
                Some(entry) => Ok(Some(entry)),
                None => Err(Stop::denied(ReasonCode::NotRegistered)),
            },
            (Route::UsualTool, Some(asked)) if self.ports.provider_for(asked).is_none() => {
                Ok(self.catalog().await?.made_for(asked))
            }
            _ => Ok(None),
        }
    }
}

impl Operation {
    async fn answer(&mut self, question: Question, to: Audience) -> Result<Explanation, Stop> {
        let (turn, authority) = (Arc::clone(&self.turn), self.begin().await?);
        let veiled = |stop: Stop| if to == Audience::Actor { stop.disguised() } else { stop };
        let named = matches!(question.route, Route::Tool(_));
        if let Route::Tool(name) = &question.route {
            self.subject.tool = Some(name.clone());
        }
        let entry = turn.carrier(&question).await.map_err(veiled)?;
        let hidden = match entry {
            Some(entry) => turn.judge(&authority)?.discover(&entry.tool).err(),
            None => None,
        };
        if let Some(why) = hidden.as_ref().filter(|_| named && to == Audience::Actor) {
            return Err(Stop::refused(why).disguised());
        }

        let intent = self.intent_of(question, entry, &authority).await?;
        let mut decision = turn.decide(&authority, intent.requests())?;
        decision.count_uses().await;
        // A refusal of the request itself tells more than that its tool is hidden.
        match (decision.denial(), hidden) {
            (None, Some(why)) if to == Audience::Actor => Err(Stop::refused(&why).disguised()),
            (None, Some(why)) => Ok(self.explanation(AuthorizationDecision::Denied(why))),
            _ => Ok(self.note_answer(decision)),
        }
    }

    async fn intent_of(
        &mut self,
        Question { requirement, arguments, .. }: Question,
        entry: Option<&Entry>,
        authority: &ResolvedAuthority,
    ) -> Result<Intent, Stop> {
        let mut requirements = Vec::from_iter(requirement);
        if let Some(Entry { tool, schemas, .. }) = entry {
            for asked in requirements.iter_mut().filter(|asked| asked.extent == Extent::Exact) {
                let least = || tool.handler().least_extent();
                let least = self.turn.ports.faults.call(ProviderKind::Tool, least);
                asked.extent = least.unwrap_or(Extent::Subtree);
            }
            // Beside a requirement, the arguments may be only those that a rule reads.
            match arguments.as_ref().map(|given| (given, schemas.check_arguments(given))) {
                Some((whole, Ok(()))) => {
                    requirements.extend(self.requirements(authority, tool, whole).await?);
                }
                Some((_, Err(problem))) if requirements.is_empty() => {
                    return Err(Stop::bad_arguments(problem));
                }
                _ => {}
            }
        }
        let arguments = match (entry, arguments) {
            (Some(entry), Some(arguments)) => Some(entry.as_shown(arguments)),
            (_, arguments) => arguments,
        };
        self.subject.tool = entry.map(|entry| entry.tool.definition().name.clone());
        Ok(Intent {
            tool: entry.map(|entry| entry.tool.clone()),
            arguments: arguments.map(Arc::new),
            ..Intent::reading(requirements)
        })
    }

    async fn discoverable(
        &mut self,
        request: AuthorizationRequest<'_>,
    ) -> Result<Explanation, Stop> {
        let (turn, authority) = (Arc::clone(&self.turn), self.begin().await?);
        Ok(self.note_answer(turn.decide(&authority, [request])?))
    }

    fn note_answer(&mut self, decision: Decision<'_>) -> Explanation {
        match self.note_deciding_search(&decision) {
            Ok(matched_grant_id) => {
                let allowed = AllowedDecision { matched_grant_id };
                self.explanation(AuthorizationDecision::Allowed(allowed))
            }
            Err(denial) => {
                let near_misses = decision.denial().map(|(search, _)| search.near_misses());
                Explanation {
                    rejected_grants: near_misses.unwrap_or_default(),
                    ..self.explanation(AuthorizationDecision::Denied(denial))
                }
            }
        }
    }

    fn explanation(&self, decision: AuthorizationDecision) -> Explanation {
        let tool = self.subject.tool.clone();
        Explanation { decision, rejected_grants: Vec::new(), tool, problem: None }
    }

    /// An allow that is not on the record is withheld.
    async fn record_answer(
        &mut self,
        answer: Result<Explanation, Stop>,
        check: Check,
    ) -> AuthorizationDecision {
        let decision = answer.map(|explanation| explanation.decision).unwrap_or_else(|stop| {
            self.end(AuditKind::AuthorizationChecked(check), Some(&stop));
            AuthorizationDecision::Denied(Denial::from(stop.into_error().code))
        });
        match self.write().await {
            Err(_) if decision.is_allowed() => {
                AuthorizationDecision::Denied(ReasonCode::AuditUnavailable.into())
            }
            _ => decision,
        }
    }
}
