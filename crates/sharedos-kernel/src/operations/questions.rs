//! Asking what would be decided, without doing anything.

use std::sync::Arc;

use sharedos_ports::{
    AllowedDecision, AuditKind, AuditOutcome, AuthorizationDecision, CapabilityRequirement, Check,
    Extent, ReadWrite, ReasonCode, Requirement,
};

use super::catalog::CatalogTool;
use super::process::ProcessCall;
use super::question::{Explanation, Question, Route};
use super::turn::Turn;
use crate::decide::{Decision, discovery_of};
use crate::live::Origin;
use crate::pipeline::{Basis, Failure, Intent, Record, Subject};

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
        let mut check = Check::default();
        check.extent = question.requirement.as_ref().map_or(Extent::Exact, |asked| asked.extent);
        let turn = self.clone();
        let answered = self.with_record(subject(&question), |mut record| async move {
            let answer = turn.answer(question, Audience::Actor, &mut record).await;
            write_answer(&mut record, answer.map(|answer| answer.decision), check).await
        });
        answered.await
    }

    /// Decides `question`, with the near misses of a denial. This is the host's own question and
    /// not an attempt by the actor, so it is not recorded.
    pub async fn explain(&self, question: impl Into<Question>) -> Explanation {
        let question = question.into();
        let mut unrecorded = Record::new(self.state(), subject(&question));
        let answer = self.answer(question, Audience::Host, &mut unrecorded).await;
        let mut explanation = answer.unwrap_or_else(|failure| {
            let mut explanation = Explanation::of(denied(failure.error.code.clone()));
            if failure.outcome == AuditOutcome::Failed {
                explanation.problem = Some(failure.into_error().message);
            }
            explanation
        });
        explanation.tool = unrecorded.subject.tool;
        explanation
    }

    /// Decides whether anything at or below `declared` could be allowed, as a listing does for
    /// each tool, and records the decision.
    pub async fn can_discover(&self, declared: &CapabilityRequirement) -> AuthorizationDecision {
        let declared = declared.clone();
        let mut check = Check::default();
        check.extent = Extent::EachEntry;
        check.discovery = true;
        let answered =
            self.with_record(subject(&declared.clone().into()), |mut record| async move {
                let answer = record.begin().await.map(|basis| {
                    let decision = Decision::new(basis.decider(), [discovery_of(&declared)]);
                    note_answer(&mut record, &decision)
                });
                write_answer(&mut record, answer, check).await
            });
        answered.await
    }

    async fn answer(
        &self,
        question: Question,
        audience: Audience,
        record: &mut Record,
    ) -> Result<Explanation, Failure> {
        let mut basis = record.begin().await?;
        if let Route::Process { started_by, calling } = question.route {
            let mut origin = Origin::without_a_call(started_by);
            let wanted = Vec::from_iter(question.requirement);
            let mut call;
            let decision;
            if let Some(tool) = calling {
                call = ProcessCall::new(tool, wanted);
                call = question.arguments.into_iter().fold(call, ProcessCall::with_arguments);
                decision = Decision::new(basis.decider(), call.requests(&origin));
            } else {
                origin.arguments = question.arguments.map(Arc::new);
                decision =
                    Decision::new(basis.decider(), wanted.iter().map(|it| origin.request(it)));
            }
            return Ok(explain(decision, audience, record).await);
        }
        let to_actor = audience == Audience::Actor;
        let names_its_tool = matches!(question.route, Route::Tool(_));
        let intent = if question.route == Route::Direct {
            self.intent_of(question, None, &basis).await?
        } else {
            let carrier = self.carrier(&question).await;
            let entry = carrier.map_err(|it| if to_actor { it.hiding_the_tool() } else { it })?;
            record.subject.tool = entry.map(|entry| entry.definition.name.clone());
            let hidden = entry.and_then(|entry| entry.discover(&basis).err());
            if let Some(why) = hidden.as_ref().filter(|_| to_actor && names_its_tool) {
                return Err(Failure::refused(why).hiding_the_tool());
            }
            let intent = self.intent_of(question, entry, &basis).await?;
            basis.catch_up()?;

            // A refusal of the request itself tells more than that its tool is hidden.
            if let Some(why) = hidden
                && Decision::new(basis.decider(), intent.requests()).denial().is_none()
            {
                return match audience {
                    Audience::Actor => Err(Failure::refused(&why).hiding_the_tool()),
                    Audience::Host => Ok(Explanation::of(AuthorizationDecision::Denied(why))),
                };
            }
            intent
        };

        Ok(explain(Decision::new(basis.decider(), intent.requests()), audience, record).await)
    }

    /// What the question asks about, together with all that its call would require.
    async fn intent_of(
        &self,
        Question { requirement, arguments, .. }: Question,
        tool: Option<&CatalogTool>,
        basis: &Basis,
    ) -> Result<Intent, Failure> {
        let mut intent = Intent::new(Vec::from_iter(requirement), ReadWrite::Read);
        intent.arguments = arguments.map(Arc::new);
        let Some(tool) = tool else { return Ok(intent) };

        intent.tool = Some(Arc::clone(&tool.definition));
        let is_exact = |asked: &&mut Requirement| asked.extent == Extent::Exact;
        for asked in intent.requirements.iter_mut().filter(is_exact) {
            asked.extent = tool.behaviour.least_extent(&basis.turn.ports.faults);
        }
        // Beside a requirement, the arguments may be only those that a rule reads.
        let is_whole_call = |arguments: &Arc<_>| {
            intent.requirements.is_empty()
                || tool.compiled.schemas.check_arguments(arguments).is_ok()
        };
        if let Some(arguments) = intent.arguments.clone().filter(is_whole_call) {
            let call = tool.plan(arguments, self.catalog().await?, basis).await?.intent;
            intent.requirements.extend(call.requirements);
            intent.arguments = call.arguments;
            intent.misfits = call.misfits;
        }
        Ok(intent)
    }

    /// The tool that `question` goes through, if it goes through one.
    async fn carrier(&self, question: &Question) -> Result<Option<&CatalogTool>, Failure> {
        match (&question.route, &question.requirement) {
            (Route::Tool(name), _) => match self.catalog().await?.get(name) {
                Some(entry) => Ok(Some(entry)),
                None => Err(Failure::denied(ReasonCode::NotRegistered)),
            },
            (Route::UsualTool, Some(asked)) if self.resource_provider(asked).is_err() => {
                Ok(self.catalog().await?.made_for(asked))
            }
            _ => Ok(None),
        }
    }
}

async fn explain(
    mut decision: Decision<'_>,
    audience: Audience,
    record: &mut Record,
) -> Explanation {
    if decision.draws_on_budgets() {
        decision.count_uses().await;
    }
    let mut explanation = Explanation::of(note_answer(record, &decision));
    if let (Audience::Host, Some((search, _))) = (audience, decision.denial()) {
        explanation.rejected_grants = search.near_misses();
    }
    if audience == Audience::Host && explanation.decision.is_allowed() {
        explanation.views = decision.allowances().into_iter().flat_map(|it| it.view).collect();
        explanation.views.sort();
        explanation.views.dedup();
    }
    explanation
}

fn subject(question: &Question) -> Subject {
    let asked = question.requirement.as_ref();
    Subject {
        resource: asked.map(|asked| asked.resource.clone()),
        action: asked.map(|asked| asked.action.clone()),
        tool: match &question.route {
            Route::Tool(name) => Some(name.clone()),
            Route::Process { started_by, calling } => {
                Some(calling.as_ref().unwrap_or(started_by).clone())
            }
            Route::Direct | Route::UsualTool => None,
        },
        ..Subject::default()
    }
}

fn note_answer(record: &mut Record, decision: &Decision<'_>) -> AuthorizationDecision {
    match record.note_answer(decision) {
        Ok(matched_grant_id) => {
            AuthorizationDecision::Allowed(AllowedDecision { matched_grant_id })
        }
        Err(denial) => AuthorizationDecision::Denied(denial),
    }
}

/// Writes the answer, or why there is none. An allow that is not on the record is withheld.
async fn write_answer(
    record: &mut Record,
    answer: Result<AuthorizationDecision, Failure>,
    check: Check,
) -> AuthorizationDecision {
    let decision = answer.unwrap_or_else(|failure| {
        record.note_ending(AuditKind::AuthorizationChecked(check), Some(&failure));
        denied(failure.into_error().code)
    });
    match record.write().await {
        Err(failure) if decision.is_allowed() => denied(failure.into_error().code),
        _ => decision,
    }
}

fn denied(reason: ReasonCode) -> AuthorizationDecision {
    AuthorizationDecision::Denied(reason.into())
}
