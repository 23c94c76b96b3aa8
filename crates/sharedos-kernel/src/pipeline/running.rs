//! An effect while it runs: the kernel's side of a handler's call context.

use std::pin::Pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde_json::Value;
use sharedos_ports::json::Object;
use sharedos_ports::{
    AccessContext, Action, Call, Denial, Extent, GrantId, Hold, Id, Label, OperationError,
    Progress, ReadWrite, Requirement, ResourceRef, Unanswered,
};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::intent::Intent;
use super::release::Release;
use super::turn::Basis;
use crate::decide::{Allowance, Search, overridden};
use crate::fault::Reported;

pub(crate) struct Running {
    pub(crate) basis: Basis,
    /// Cancelled when the caller leaves, and once the effect has ended.
    pub(crate) cancel: CancellationToken,
    pub(super) release: Release,
    id: Id,
    pub(crate) intent: Intent,
    /// One for each requirement.
    pub(crate) allowances: Vec<Allowance>,
    /// The bounded grants that have been charged for it.
    pub(super) paid: Mutex<Vec<GrantId>>,
    /// Counts the handler's holds. Most handlers take none.
    holds: OnceLock<TaskTracker>,
    may_have_written: AtomicBool,
    withheld: AtomicU64,
    first_refusal: OnceLock<Denial>,
    ceiling_broke: AtomicBool,
}

/// What happened within an effect, besides its result.
pub(super) struct Account<'a> {
    pub(super) may_have_written: bool,
    /// How many entries the guard refused.
    pub(super) withheld: u64,
    pub(super) first_refusal: Option<&'a Denial>,
    pub(super) ceiling_broke: bool,
}

impl Running {
    pub(super) fn new(
        id: Id,
        basis: Basis,
        intent: Intent,
        allowances: Vec<Allowance>,
        paid: Vec<GrantId>,
        release: Release,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            may_have_written: AtomicBool::new(intent.read_write == ReadWrite::Write),
            basis,
            cancel,
            release,
            id,
            intent,
            allowances,
            paid: Mutex::new(paid),
            holds: OnceLock::new(),
            withheld: AtomicU64::new(0),
            first_refusal: OnceLock::new(),
            ceiling_broke: AtomicBool::new(false),
        }
    }

    /// For an effect that is made of other operations, one of which may have written.
    pub(crate) fn note_write(&self) {
        self.may_have_written.store(true, Ordering::Release);
    }

    /// Waits until every hold that has been taken is dropped.
    pub(crate) async fn holds_released(&self) {
        if let Some(holds) = self.holds.get() {
            holds.close();
            holds.wait().await;
        }
    }

    /// Ends the call for every clone of its context, and waits for the work that holds it.
    pub(super) async fn close(&self) -> Account<'_> {
        self.cancel.cancel();
        self.holds_released().await;
        Account {
            may_have_written: self.may_have_written.load(Ordering::Acquire),
            withheld: self.withheld.load(Ordering::Acquire),
            first_refusal: self.first_refusal.get(),
            ceiling_broke: self.ceiling_broke.load(Ordering::Acquire),
        }
    }

    /// `exact_reach` is how many segments below its resource an `Exact` requirement covers.
    fn guard(&self, action: &Action, entry: &ResourceRef, exact_reach: usize) -> bool {
        if self.is_cancelled() {
            return false;
        }
        let is_allowed = self
            .covering(action, entry, exact_reach)
            .is_some_and(|allowance| self.ceiling_keeps(allowance, action, entry));
        if !is_allowed {
            self.withheld.fetch_add(1, Ordering::AcqRel);
        }
        is_allowed
    }

    /// The allowance of the first requirement that covers `entry`.
    fn covering(
        &self,
        action: &Action,
        entry: &ResourceRef,
        exact_reach: usize,
    ) -> Option<&Allowance> {
        let covers = |top: &Requirement| {
            let Some(below) = entry.path.strip_prefix(&*top.resource.path) else { return false };
            top.action == *action
                && top.resource.namespace == entry.namespace
                && (top.extent != Extent::Exact || below.len() <= exact_reach)
        };
        let position = self.intent.requirements.iter().position(covers)?;
        self.allowances.get(position).filter(|_| self.basis.authority.is_ours(entry))
    }

    fn ceiling_keeps(&self, allowance: &Allowance, action: &Action, entry: &ResourceRef) -> bool {
        match self.basis.decider().objection(allowance, &self.intent.request(action, entry)) {
            Ok(None) => return true,
            Ok(Some(mut objection)) => {
                // Other entries may be refused outright, so no approval is held out.
                objection.ask.clear();
                self.first_refusal.get_or_init(|| overridden(&allowance.grant_id, objection));
            }
            Err(Reported) => self.give_up(),
        }
        false
    }

    /// Raises the labels that `shown_as` would, on an entry that the guard has allowed for `action`.
    fn label(&self, action: &Action, shown_as: &Action, entry: &ResourceRef) {
        let Some(labels) = &self.release.labels else { return };
        let Some(allowance) = self.covering(action, entry, 1).or(self.allowances.first()) else {
            return;
        };
        match self.basis.decider().labels_of(allowance, &self.intent.request(shown_as, entry)) {
            Ok(given) => labels.add(&given, Some(entry)),
            Err(Reported) => self.give_up(),
        }
    }

    /// The ceiling has broken. The result will be thrown away, so the work may as well stop.
    fn give_up(&self) {
        self.ceiling_broke.store(true, Ordering::Release);
        self.cancel.cancel();
    }
}

impl Call for Running {
    fn access(&self) -> &AccessContext {
        &self.basis.turn.context
    }

    fn operation_id(&self) -> &Id {
        &self.id
    }

    fn requirements(&self) -> &[Requirement] {
        &self.intent.requirements
    }

    fn is_under_view(&self) -> bool {
        !self.release.views.is_empty()
    }

    fn allows(&self, action: &Action, entry: &ResourceRef) -> bool {
        if !self.guard(action, entry, 0) {
            return false;
        }
        self.label(action, action, entry);
        !self.ceiling_broke.load(Ordering::Acquire)
    }

    fn may_search(&self, action: &Action, entry: &ResourceRef) -> bool {
        self.guard(action, entry, 0)
    }

    fn found(&self, action: &Action, entry: &ResourceRef) {
        self.label(action, action, entry);
        self.label(action, &Action::literal("read"), entry);
    }

    fn carries(&self, labels: &[Label]) {
        if let Some(own) = &self.release.labels {
            own.add(labels, None);
        }
    }

    fn may_name(&self, action: &Action, entry: &ResourceRef) -> bool {
        self.guard(action, entry, 1)
    }

    fn could(&self, action: &Action, resource: &ResourceRef) -> bool {
        let mut basis = self.basis.clone();
        if self.is_cancelled() || basis.catch_up().is_err() {
            return false;
        }
        Search::run(basis.decider(), self.intent.request(action, resource)).outcome().is_ok()
    }

    fn require(
        &self,
        requirement: Requirement,
    ) -> Pin<Box<dyn Future<Output = Result<(), OperationError>> + Send + '_>> {
        Box::pin(async move { self.decide_again(&requirement).await.map(drop) })
    }

    fn hold(&self) -> Hold {
        Hold::new(self.holds.get_or_init(TaskTracker::new).token())
    }

    fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    fn cancelled(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(self.cancel.cancelled())
    }

    fn report(&self, progress: Progress) {
        if !self.is_cancelled() {
            self.release.progress(progress, &self.basis.turn.ports.faults);
        }
    }

    fn notes(&self) -> Option<&Object> {
        self.release.requester.as_ref()?.notes()
    }

    fn ask(
        &self,
        permit: Requirement,
        question: Value,
    ) -> Pin<Box<dyn Future<Output = Result<Value, Unanswered>> + Send + '_>> {
        Box::pin(self.round(permit, question))
    }
}
