//! Authority that is kept current, for work that outlasts a turn.
//!
//! Grants, policy, budgets and labels are loaded in the background, so that a decision waits for no
//! store. The epoch stands for all that a decision depends on.

mod labels;
mod origin;
mod reload;

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use sharedos_ports::{
    AccessContext, AuthorizationRequest, CapabilityGrant, Digest, GrantId, ReasonCode, Requirement,
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::labels::KnownLabels;
pub(crate) use self::origin::{Origin, namespace_of};
pub(crate) use self::reload::INTERVAL;
use crate::decide::{Decider, Search};
use crate::pipeline::{Basis, Ports};

/// How long a decision waits for a load that is overdue. After that the load counts as failed.
pub(crate) const GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Live {
    pub(crate) ports: Arc<Ports>,
    pub(crate) context: AccessContext,
    pub(crate) origin: Origin,
    pub(crate) epoch: watch::Sender<Digest>,
    /// Cancelled once the call that started the work is no longer allowed.
    pub(crate) lapsed: CancellationToken,
    /// Cancelled once the work is over.
    pub(crate) over: CancellationToken,
    current: Mutex<Current>,
    /// Held through each load, so that none replaces a newer one.
    reloading: tokio::sync::Mutex<()>,
    /// Told after each load.
    loaded: Condvar,
    /// A bounded grant that is not listed has a use left, and is yet to be charged.
    budgets: Mutex<HashMap<GrantId, Budget>>,
}

struct Current {
    /// The last load that succeeded.
    basis: Basis,
    /// When that load becomes too old to decide by.
    good_until: Instant,
    load_outage: Option<Outage>,
    record_outage: Option<Outage>,
    labels: KnownLabels,
}

/// A time in which nothing is allowed, because the grants, the policy or the record are unavailable.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outage {
    /// The reason of each denial meanwhile.
    pub reason: ReasonCode,
    /// When it began.
    pub since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Budget {
    Paid,
    Spent,
}

impl Current {
    fn outage(&self) -> Option<&Outage> {
        self.load_outage.as_ref().or(self.record_outage.as_ref())
    }

    /// An outage keeps its start when its reason changes.
    fn outage_for(&self, reason: ReasonCode) -> Outage {
        Outage { reason, since: self.outage().map_or_else(Instant::now, |it| it.since) }
    }
}

impl Live {
    /// What to decide by, or why nothing can be allowed. It blocks while a load is overdue.
    pub(crate) fn basis(&self) -> Result<Basis, ReasonCode> {
        let mut current = self.current.lock();
        loop {
            if let Some(basis) = self.unless_overdue(&current) {
                return basis;
            }
            if self.loaded.wait_for(&mut current, GRACE).timed_out() {
                current.load_outage = Some(current.outage_for(ReasonCode::AuthorityUnavailable));
                self.announce_epoch(&current);
            }
        }
    }

    /// As [`basis`](Self::basis), for the async runtime. A load that is overdue is an outage.
    pub(crate) fn basis_now(&self) -> Result<Basis, ReasonCode> {
        self.unless_overdue(&self.current.lock()).unwrap_or(Err(ReasonCode::AuthorityUnavailable))
    }

    fn unless_overdue(&self, current: &Current) -> Option<Result<Basis, ReasonCode>> {
        if self.over.is_cancelled() || self.lapsed.is_cancelled() {
            Some(Err(ReasonCode::TurnExpired))
        } else if let Some(outage) = current.outage() {
            Some(Err(outage.reason.clone()))
        } else {
            (Instant::now() < current.good_until).then(|| Ok(current.basis.clone()))
        }
    }

    /// The last load that succeeded, however old. It serves for the record, and never to allow.
    pub(crate) fn last_basis(&self) -> Basis {
        self.current.lock().basis.clone()
    }

    pub(crate) fn outage(&self) -> Option<Outage> {
        self.current.lock().outage().cloned()
    }

    pub(crate) fn is_record_down(&self) -> bool {
        self.current.lock().record_outage.is_some()
    }

    /// Nothing is allowed while the record cannot be written.
    pub(crate) fn set_record_down(&self, is_down: bool) {
        let mut current = self.current.lock();
        if current.record_outage.is_some() != is_down {
            current.record_outage =
                is_down.then(|| current.outage_for(ReasonCode::AuditUnavailable));
            self.announce_epoch(&current);
        }
    }

    /// Searches for a grant that allows an access, and is paid for or has a use left.
    pub(crate) fn search<'a>(&'a self, basis: &'a Basis, wanted: &'a Requirement) -> Search<'a> {
        self.search_for(basis, self.origin.request(wanted))
    }

    /// As [`search`](Self::search), for any request.
    pub(crate) fn search_for<'a>(
        &self,
        basis: &'a Basis,
        request: AuthorizationRequest<'a>,
    ) -> Search<'a> {
        let has_room = |id: &GrantId| !self.is(Budget::Spent, id);
        Search::run_within(basis.decider(), request, has_room).without_views()
    }

    /// Whether `grant` is in force, supported by its chain, and paid for or has a use left.
    pub(crate) fn is_usable<'a>(&self, decider: Decider<'a>, grant: &'a CapabilityGrant) -> bool {
        decider.is_in_force(grant)
            && decider.check_chain(grant).is_ok()
            && !decider.budgets(grant).any(|budget| self.is(Budget::Spent, &budget.grant_id))
    }

    /// The bounded grants that have been charged for the work.
    pub(crate) fn paid(&self) -> Vec<GrantId> {
        let budgets = self.budgets.lock();
        budgets.iter().filter(|(_, it)| **it == Budget::Paid).map(|(id, _)| id.clone()).collect()
    }

    pub(crate) fn count_as_paid(&self, grants: impl IntoIterator<Item = GrantId>) {
        self.budgets.lock().extend(grants.into_iter().map(|id| (id, Budget::Paid)));
    }

    fn is(&self, state: Budget, grant: &GrantId) -> bool {
        self.budgets.lock().get(grant) == Some(&state)
    }

    /// Ends the work if its call would now be refused for good, and announces the epoch.
    fn take_effect(&self, current: &Current) {
        let is_refused = |needed| {
            let mut request = self.origin.request(needed);
            // An approval that the call runs under must itself still hold.
            request.waives = &[];
            // Nothing charges for going on, so only what has been paid for counts.
            let is_paid = |id: &GrantId| self.is(Budget::Paid, id);
            let search = Search::run_within(current.basis.decider(), request, is_paid);
            search.outcome().is_err_and(|denial| !denial.reason.is_infrastructure())
        };
        if self.origin.runs_under.iter().any(is_refused) {
            self.lapsed.cancel();
        }
        self.announce_epoch(current);
    }

    /// Works out the epoch from all that an answer depends on, and tells those who wait if it is new.
    fn announce_epoch(&self, current: &Current) {
        let is_current = current.outage().is_none() && Instant::now() < current.good_until;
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
