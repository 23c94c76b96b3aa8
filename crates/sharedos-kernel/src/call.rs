//! The kernel's side of a handler's call context: the guard, cancellation and progress.

use std::future::Future;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, Call, Denial, Extent, Hold, Phase, Progress,
    Requirement, ResourceRef, Tool, ToolRef,
};
use tokio_util::task::TaskTracker;

use crate::fault::{ProviderKind, Reported};
use crate::mediate::{Intent, Permit};
use crate::search::overridden;
use crate::signal::Signal;
use crate::turn::TurnState;

pub(crate) type ProgressListener = Box<dyn Fn(Progress) + Send + Sync>;

impl Intent {
    /// Each requirement, as the ceiling is asked about it.
    pub(crate) fn requests(&self) -> impl Iterator<Item = AuthorizationRequest<'_>> {
        self.requirements.iter().map(|Requirement { resource, action, extent }| {
            AuthorizationRequest { extent: *extent, ..self.request(action, resource) }
        })
    }

    /// One action on one resource, through the intent's tool and with its arguments.
    fn request<'a>(
        &'a self,
        action: &'a Action,
        resource: &'a ResourceRef,
    ) -> AuthorizationRequest<'a> {
        let phase = Phase::Invocation { arguments: self.arguments.as_deref() };
        let tool = self.tool.as_ref().map(tool_ref);
        AuthorizationRequest { tool, ..AuthorizationRequest::new(resource, action, phase) }
    }
}

pub(crate) fn tool_ref(tool: &Tool) -> ToolRef<'_> {
    ToolRef { name: &tool.definition().name, namespace: &tool.definition().namespace }
}

pub(crate) struct CallState {
    turn: Arc<TurnState>,
    permit: Permit,
    ended: Signal,
    /// Counts the handler's holds. Most handlers take none.
    holds: OnceLock<TaskTracker>,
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
    pub(crate) fn new(turn: Arc<TurnState>, permit: Permit) -> Self {
        Self {
            turn,
            permit,
            ended: Signal::default(),
            holds: OnceLock::new(),
            withheld: AtomicU64::new(0),
            first_refusal: OnceLock::new(),
            faulted: AtomicBool::new(false),
        }
    }

    /// Ends the call for every clone of its context, and waits for the work that holds it.
    pub(crate) async fn close(&self) -> GuardReport<'_> {
        self.ended.raise();
        if let Some(holds) = self.holds.get() {
            holds.close();
            holds.wait().await;
        }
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
        let Permit { intent, grants, authority, moment, .. } = &self.permit;
        let ours = authority.authorizer.is_ours(entry);
        let covering = intent.requests().zip(grants).find(|(top, _)| {
            let below = entry.path.strip_prefix(&*top.resource.path);
            ours && top.action == action
                && top.resource.namespace == entry.namespace
                && below
                    .is_some_and(|rest| top.extent != Extent::Exact || rest.len() <= exact_reach)
        });
        if let Some((top, grant)) = covering {
            let request = AuthorizationRequest { resource: entry, extent: Extent::Exact, ..top };
            match self.turn.judge_at(authority, *moment).objection(grant, &request) {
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
        &self.permit.intent.requirements
    }

    fn allows(&self, action: &Action, entry: &ResourceRef) -> bool {
        self.guard(action, entry, 0)
    }

    fn may_name(&self, action: &Action, entry: &ResourceRef) -> bool {
        self.guard(action, entry, 1)
    }

    fn could(&self, action: &Action, resource: &ResourceRef) -> bool {
        let Permit { intent, authority, .. } = &self.permit;
        let request = intent.request(action, resource);
        !self.is_cancelled()
            && self.turn.judge(authority).is_ok_and(|judge| judge.search(request).outcome().is_ok())
    }

    fn hold(&self) -> Hold {
        Hold::new(self.holds.get_or_init(TaskTracker::new).token())
    }

    fn is_cancelled(&self) -> bool {
        self.ended.is_raised()
    }

    fn cancelled(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(self.ended.raised())
    }

    fn report(&self, progress: Progress) {
        if let Some(listener) =
            self.permit.intent.progress.as_ref().filter(|_| !self.is_cancelled())
        {
            let faults = &self.turn.ports.faults;
            let _: Result<(), Reported> =
                faults.call(ProviderKind::Progress, || listener(progress));
        }
    }
}
