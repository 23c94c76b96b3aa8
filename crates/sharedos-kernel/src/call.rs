//! The kernel's side of a handler's call context: the guard, cancellation and progress.

use std::future::Future;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, Call, Denial, Extent, GrantId, Phase, Progress,
    Requirement, ResourceRef, Tool, ToolRef,
};
use smallvec::SmallVec;

use crate::fault::{ProviderKind, Reported};
use crate::mediate::Intent;
use crate::search::overridden;
use crate::signal::Signal;
use crate::turn::TurnState;

pub(crate) type ProgressListener = Box<dyn Fn(Progress) + Send + Sync>;

impl Intent {
    /// Each requirement, as the ceiling is asked about it.
    pub(crate) fn requests(&self) -> impl Iterator<Item = AuthorizationRequest<'_>> {
        self.requirements.iter().map(|Requirement { resource, action, extent }| {
            AuthorizationRequest {
                resource,
                action,
                extent: *extent,
                tool: self.tool.as_ref().map(tool_ref),
                phase: Phase::Invocation { arguments: self.arguments.as_deref() },
            }
        })
    }
}

pub(crate) fn tool_ref(tool: &Tool) -> ToolRef<'_> {
    ToolRef { name: &tool.definition().name, namespace: &tool.definition().namespace }
}

pub(crate) struct CallState {
    turn: Arc<TurnState>,
    intent: Intent,
    grants: SmallVec<[GrantId; 1]>,
    ended: Signal,
    withheld: AtomicU64,
    first_refusal: OnceLock<Denial>,
    faulted: AtomicBool,
}

/// What the guard saw during a call.
pub(crate) struct GuardReport<'a> {
    pub(crate) withheld: u64,
    pub(crate) first_refusal: Option<&'a Denial>,
    pub(crate) faulted: bool,
}

impl CallState {
    pub(crate) fn new(
        turn: Arc<TurnState>,
        intent: Intent,
        grants: SmallVec<[GrantId; 1]>,
    ) -> Self {
        Self {
            turn,
            intent,
            grants,
            ended: Signal::default(),
            withheld: AtomicU64::new(0),
            first_refusal: OnceLock::new(),
            faulted: AtomicBool::new(false),
        }
    }

    /// Ends the call for every clone of its context.
    pub(crate) fn close(&self) -> GuardReport<'_> {
        self.ended.raise();
        GuardReport {
            withheld: self.withheld.load(Ordering::Acquire),
            first_refusal: self.first_refusal.get(),
            faulted: self.faulted.load(Ordering::Acquire),
        }
    }

    /// `exact_reach` is how many segments below its resource an `Exact` requirement covers.
    fn guard(&self, action: &Action, entry: &ResourceRef, exact_reach: usize) -> bool {
        if self.is_cancelled() {
            return false;
        }
        let TurnState { context, policy, ports, .. } = &*self.turn;
        let ours = entry.owner.as_ref().is_none_or(|owner| *owner == context.owner);
        let covering = self.intent.requests().zip(&self.grants).find(|(top, _)| {
            let below = entry.path.strip_prefix(&*top.resource.path);
            ours && top.action == action
                && top.resource.namespace == entry.namespace
                && below
                    .is_some_and(|rest| top.extent != Extent::Exact || rest.len() <= exact_reach)
        });
        if let Some((top, grant)) = covering {
            let request = AuthorizationRequest { resource: entry, extent: Extent::Exact, ..top };
            match policy.objection(grant, &request, context, &ports.faults) {
                Ok(None) => return true,
                Ok(Some(objection)) => {
                    self.first_refusal.get_or_init(|| overridden(grant, objection));
                }
                Err(Reported) => {
                    // The result will be thrown away, so the work may as well stop.
                    self.faulted.store(true, Ordering::Release);
                    self.ended.raise();
                }
            }
        }
        self.withheld.fetch_add(1, Ordering::AcqRel);
        false
    }
}

impl Call for CallState {
    fn access(&self) -> &AccessContext {
        &self.turn.context
    }

    fn requirements(&self) -> &[Requirement] {
        &self.intent.requirements
    }

    fn allows(&self, action: &Action, entry: &ResourceRef) -> bool {
        self.guard(action, entry, 0)
    }

    fn may_name(&self, action: &Action, entry: &ResourceRef) -> bool {
        self.guard(action, entry, 1)
    }

    fn is_cancelled(&self) -> bool {
        self.ended.is_raised()
    }

    fn cancelled(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(self.ended.raised())
    }

    fn report(&self, progress: Progress) {
        if let Some(listener) = self.intent.progress.as_ref().filter(|_| !self.is_cancelled()) {
            let faults = &self.turn.ports.faults;
            let _: Result<(), Reported> =
                faults.call(ProviderKind::Progress, || listener(progress));
        }
    }
}
