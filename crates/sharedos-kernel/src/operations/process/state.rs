//! The decisions of a process, on the authority that was last loaded.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use parking_lot::{Condvar, Mutex};
use serde_json::Value;
use sharedos_ports::{
    AccessContext, Address, Amount, AuditKind, AuthorizationRequest, Call, CapabilityGrant, Charge,
    Check, Denial, Digest, GrantId, Id, Label, Namespace, Phase, ProcessKind, ReadWrite,
    ReasonCode, Requirement, Source, ToolName, ToolRef,
};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::asking::Asking;
use super::labels::KnownLabels;
use super::ledger::Ledger;
use crate::decide::{Balances, Decider, Decision, Search};
use crate::fault::Reported;
use crate::pipeline::{Basis, Failure, Ports, Record, Subject};

/// What started a process.
pub(super) struct Origin {
    /// The `operationId` of its events.
    pub(super) id: Id,
    pub(super) call: Option<Weak<dyn Call>>,
    pub(super) tool: ToolName,
    pub(super) tool_namespace: Namespace,
    pub(super) arguments: Option<Arc<Value>>,
    pub(super) agent: Option<Address>,
    /// What must stay allowed for it to go on.
    pub(super) runs_under: Vec<Requirement>,
    /// The rules that an approval of the call has lifted.
    pub(super) waives: Vec<Label>,
    /// The bounded grants that the call has been charged for.
    pub(super) paid: HashSet<GrantId>,
}

pub(super) struct ProcessState {
    pub(super) ports: Arc<Ports>,
    pub(super) context: AccessContext,
    pub(super) origin: Origin,
    pub(super) current: Mutex<Current>,
    /// Told after each load.
    pub(super) loaded: Condvar,
    pub(super) epoch: watch::Sender<Digest>,
    pub(super) budgets: Mutex<HashMap<GrantId, Budget>>,
    pub(super) ledger: Mutex<Ledger>,
    pub(super) asking: Asking,
    /// How many questions have been turned down without a decision.
    pub(super) undecided: AtomicU64,
    /// Held while a grant is charged, so that two threads do not both pay for it.
    pub(super) charging: Mutex<()>,
    /// Held while a batch is written, so that batches stay in order.
    pub(super) writing: tokio::sync::Mutex<()>,
    pub(super) runtime: Handle,
    /// What it runs under is no longer allowed.
    pub(super) lapsed: CancellationToken,
    pub(super) finishing: CancellationToken,
    /// Its ending has been written, or given up on.
    pub(super) finished: CancellationToken,
}

pub(super) struct Current {
    /// The last load that succeeded.
    pub(super) basis: Basis,
    /// Why the latest load did not.
    pub(super) outage: Option<ReasonCode>,
    pub(super) is_record_down: bool,
    /// From then on the load is too old to decide by, and a question waits for the next.
    pub(super) good_until: Instant,
    pub(super) labels: KnownLabels,
}

/// What is known of a bounded grant. One that is not listed has a use left, and is yet to be charged.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Budget {
    Paid,
    Spent,
}

impl ProcessState {
    /// What to decide by, or why nothing can be allowed.
    pub(super) fn basis(&self) -> Result<Basis, ReasonCode> {
        self.wait_for_basis().inspect_err(|_| self.count_undecided())
    }

    fn count_undecided(&self) {
        self.undecided.fetch_add(1, Ordering::Relaxed);
    }

    fn wait_for_basis(&self) -> Result<Basis, ReasonCode> {
        let mut current = self.current.lock();
        loop {
            if self.finishing.is_cancelled() || self.lapsed.is_cancelled() {
                return Err(ReasonCode::TurnExpired);
            } else if let Some(outage) = &current.outage {
                return Err(outage.clone());
            } else if current.is_record_down {
                return Err(ReasonCode::AuditUnavailable);
            } else if Instant::now() < current.good_until {
                return Ok(current.basis.clone());
            }
            // A busy machine should slow a process down, and not make its files vanish.
            if self.loaded.wait_for(&mut current, self.ports.faults.deadline).timed_out() {
                return Err(ReasonCode::AuthorityUnavailable);
            }
        }
    }

    pub(super) fn tool(&self) -> ToolRef<'_> {
        ToolRef { name: &self.origin.tool, namespace: &self.origin.tool_namespace }
    }

    pub(super) fn request<'a>(&'a self, wanted: &'a Requirement) -> AuthorizationRequest<'a> {
        let phase = Phase::Invocation { arguments: self.origin.arguments.as_deref() };
        let mut request = AuthorizationRequest::new(&wanted.resource, &wanted.action, phase);
        request.extent = wanted.extent;
        request.is_link = wanted.is_link;
        request.amount = wanted.amount;
        request.tool = Some(self.tool());
        request.waives = &self.origin.waives;
        request
    }

    /// As [`search_for_call`](Self::search_for_call), for an access, which no view can narrow.
    pub(super) fn search<'a>(
        basis: &'a Basis,
        request: AuthorizationRequest<'a>,
        will_do: impl Fn(&GrantId) -> bool,
    ) -> Search<'a> {
        let mut search = Self::search_for_call(basis, request, will_do);
        search.rule_out_views();
        search
    }

    /// Searches for a grant, passing over any that draws on a budget which `will_do` refuses.
    pub(super) fn search_for_call<'a>(
        basis: &'a Basis,
        request: AuthorizationRequest<'a>,
        will_do: impl Fn(&GrantId) -> bool,
    ) -> Search<'a> {
        let decider = basis.decider();
        let mut search = Search::run(decider, request);
        while let Ok(grant) = search.outcome()
            && !decider.budgets(grant).all(|budget| will_do(&budget.grant_id))
        {
            search.skip_spent(None);
        }
        search
    }

    pub(super) fn allows(&self, basis: &Basis, request: AuthorizationRequest<'_>) -> bool {
        let search = Self::search(basis, request, |id| !self.is(Budget::Spent, id));
        if search.outcome().is_err_and(|denial| denial.reason.is_infrastructure()) {
            self.count_undecided();
        }
        search.outcome().is_ok()
    }

    pub(super) fn denial_of(&self, basis: &Basis, wanted: &Requirement) -> Option<Denial> {
        let search = Self::search(basis, self.request(wanted), |id| !self.is(Budget::Spent, id));
        search.outcome().err().cloned()
    }

    /// Whether `grant` is in force, supported by its chain, and paid for or has a use left.
    pub(super) fn is_usable<'a>(&self, decider: Decider<'a>, grant: &'a CapabilityGrant) -> bool {
        decider.is_in_force(grant)
            && decider.check_chain(grant).is_ok()
            && !decider.budgets(grant).any(|budget| self.is(Budget::Spent, &budget.grant_id))
    }

    pub(super) fn is(&self, state: Budget, grant: &GrantId) -> bool {
        self.budgets.lock().get(grant) == Some(&state)
    }

    pub(super) fn access(&self, wanted: &Requirement, read_write: ReadWrite) -> Result<(), Denial> {
        let basis = self.basis().inspect_err(|reason| self.refuse(wanted, reason.clone()))?;
        let mut was_charged = false;
        // Held until a charge is on the record, so that no other thread acts on it sooner.
        let mut charging = None;
        // A lost race marks a budget as spent, so the loop ends.
        let search = loop {
            let will_do = |id: &GrantId| !self.is(Budget::Spent, id);
            let mut search = Self::search(&basis, self.request(wanted), will_do);
            let Ok(grant) = search.outcome() else { break search };
            match self.raise_labels(&basis, &search, wanted) {
                Ok(false) => {}
                // What it has raised may refuse it. Labels only grow, so this ends.
                Ok(true) if !was_charged => {
                    drop(charging);
                    return self.access(wanted, read_write);
                }
                // The charge is yet to be recorded, and what is open is decided again in any case.
                Ok(true) => {}
                Err(reason) => {
                    search.stop(reason.into());
                    break search;
                }
            }
            if !basis.decider().is_bounded(grant) {
                break search;
            }
            charging.get_or_insert_with(|| self.charging.lock());
            match self.pay_for(basis.decider(), grant) {
                Ok(None) => break search,
                Ok(Some(Charge::Charged)) => was_charged = true,
                Ok(Some(Charge::Exhausted(_))) => {}
                Err(denial) => {
                    search.stop(denial);
                    break search;
                }
            }
        };

        let mut ledger = self.ledger.lock();
        let (answer, is_new) = match search.outcome() {
            Ok(grant) => (Ok(()), ledger.count_allowed(wanted, read_write, &grant.id)),
            Err(denial) => (Err(denial.clone()), ledger.count_refused(wanted, &denial.reason)),
        };
        if is_new || was_charged {
            let mut record = self.record(&basis);
            drop(record.note_decision(&Decision::of(basis.decider(), search), was_charged));
            ledger.unwritten.extend(record.into_events());
        }
        drop(ledger);

        if was_charged {
            self.runtime.block_on(self.write()).map_err(|Reported| ReasonCode::AuditUnavailable)?;
        }
        answer
    }

    /// Charges the budgets behind `grant` that this process has not paid for, if there are any.
    fn pay_for<'a>(
        &self,
        decider: Decider<'a>,
        grant: &'a CapabilityGrant,
    ) -> Result<Option<Charge>, Denial> {
        let unpaid = decider.budgets(grant).filter(|it| !self.is(Budget::Paid, &it.grant_id));
        let unpaid: Vec<_> = unpaid.map(|budget| decider.draw(budget, Amount::ZERO)).collect();
        if unpaid.is_empty() {
            return Ok(None);
        }
        let charge = self.runtime.block_on(Balances::new(decider).spend(&unpaid))?;
        let mut budgets = self.budgets.lock();
        match &charge {
            Charge::Charged => {
                budgets.extend(unpaid.into_iter().map(|it| (it.budget.grant_id, Budget::Paid)))
            }
            Charge::Exhausted(id) => _ = budgets.insert(id.clone(), Budget::Spent),
        }
        Ok(Some(charge))
    }

    /// Notes a refusal that no search for a grant made.
    pub(super) fn refuse(&self, wanted: &Requirement, reason: ReasonCode) {
        if self.finishing.is_cancelled() || !self.ledger.lock().count_refused(wanted, &reason) {
            return;
        }
        let mut record = self.record(&self.current.lock().basis);
        record.subject.resource = Some(wanted.resource.clone());
        record.subject.action = Some(wanted.action.clone());
        let mut failure = Failure::denied(reason);
        if matches!(failure.error.code, ReasonCode::Other(_)) {
            failure.source = Source::Host;
        }
        record.note_ending(AuditKind::AuthorizationChecked(Check::default()), Some(&failure));
        self.ledger.lock().unwritten.extend(record.into_events());
    }

    pub(super) fn record(&self, basis: &Basis) -> Record {
        let kind =
            if self.origin.call.is_some() { ProcessKind::Call } else { ProcessKind::Standalone };
        let subject = Subject {
            id: Some(self.origin.id.clone()),
            tool: Some(self.origin.tool.clone()),
            process: Some(kind),
            ..Subject::default()
        };
        Record::new(&basis.turn, subject)
    }

    /// Writes what has been noted. What cannot be written stays, and stops the process meanwhile.
    pub(super) async fn write(&self) -> Result<(), Reported> {
        let _in_order = self.writing.lock().await;
        let mut batch = std::mem::take(&mut self.ledger.lock().unwritten);
        if batch.is_empty() {
            return Ok(());
        }
        let written = self.ports.write(&batch).await;
        if written.is_err() {
            let unwritten = &mut self.ledger.lock().unwritten;
            batch.append(unwritten);
            *unwritten = batch;
        }
        let mut current = self.current.lock();
        current.is_record_down = written.is_err();
        self.announce_epoch(&current);
        written
    }

    /// Works out the epoch from all that an answer depends on, and tells those who wait if it is new.
    pub(super) fn announce_epoch(&self, current: &Current) {
        let is_current = current.outage.is_none()
            && !current.is_record_down
            && Instant::now() < current.good_until;
        let decider = current.basis.decider();
        let terms = is_current.then(|| {
            let grants = decider.authority.grants().iter();
            let usable: Vec<_> = grants.map(|grant| self.is_usable(decider, grant)).collect();
            let hash = decider.authority.snapshot().hash;
            let Origin { agent, tool, arguments, waives, .. } = &self.origin;
            // Each command has other arguments, so they count only where they can matter.
            let arguments = decider.reads_arguments().then_some(arguments);
            (hash, usable, &decider.policy.version, agent, tool, arguments, waives)
        });
        let epoch = Digest::of_bytes(format!("{terms:?} {:?}", current.labels.all));
        self.epoch.send_if_modified(|known| std::mem::replace(known, epoch) != epoch);
    }
}
