//! Loading the grants, the policy, the budgets and the labels again and again.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use sharedos_ports::{AccessContext, AuditEvent, Digest, GrantId, PolicyStatus, ReasonCode};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::labels::KnownLabels;
use super::{Budget, Current, Live, Origin};
use crate::decide::Balances;
use crate::pipeline::{Basis, Failure, Ports, TurnState};

/// The time between two loads.
pub(crate) const INTERVAL: Duration = Duration::from_millis(500);
/// How long a load may be decided by, from when it began.
const MAX_AGE: Duration = Duration::from_millis(1500);

/// One load of all that a decision needs.
struct Load {
    basis: Basis,
    spent: Vec<GrantId>,
    good_until: Instant,
}

impl Load {
    async fn new(
        ports: &Arc<Ports>,
        context: AccessContext,
        origin: &Origin,
    ) -> Result<Self, Failure> {
        let good_until = Instant::now() + MAX_AGE;
        let turn = TurnState::reload(ports, context, origin.agent.as_ref()).await;
        if turn.policy.status == PolicyStatus::Unavailable {
            return Err(Failure::denied(ReasonCode::HostPolicyUnavailable));
        }
        let mut basis = Basis::of(turn)?;
        basis.read_labels().await?;
        let spent = Balances::new(basis.decider()).read_all().await;
        let spent = spent.map_err(|denial| Failure::refused(&denial))?;
        Ok(Self { basis, spent, good_until })
    }
}

impl Live {
    pub(crate) async fn load(
        ports: Arc<Ports>,
        context: AccessContext,
        origin: Origin,
    ) -> Result<Self, Failure> {
        let load = Load::new(&ports, context.clone(), &origin).await?;
        let current = Current {
            basis: load.basis.clone(),
            good_until: load.good_until,
            load_outage: None,
            record_outage: None,
            labels: KnownLabels::default(),
        };
        let live = Self {
            ports,
            context,
            origin,
            epoch: watch::Sender::new(Digest::of_bytes([])),
            lapsed: CancellationToken::new(),
            over: CancellationToken::new(),
            current: Mutex::new(current),
            reloading: tokio::sync::Mutex::default(),
            loaded: Condvar::new(),
            budgets: Mutex::default(),
        };
        live.count_as_paid(live.origin.paid.iter().cloned());
        live.take_up(load);
        Ok(live)
    }

    /// Reloads for as long as it is polled. `on_change` gets the `authority.resolved` event of each
    /// load whose grants or policy differ from those before.
    pub(crate) async fn keep_current(&self, on_change: impl Fn(AuditEvent)) -> Infallible {
        loop {
            sleep(INTERVAL).await;
            self.reload(&on_change).await;
        }
    }

    /// Loads once more, and decides by that from now on.
    pub(crate) async fn reload(&self, on_change: impl Fn(AuditEvent)) {
        let _in_turn = self.reloading.lock().await;
        let mut loading = pin!(self.load_again());
        let load = match timeout(MAX_AGE - INTERVAL, &mut loading).await {
            Ok(load) => load,
            Err(_) => {
                // What was decided by the last load may no longer be relied on.
                self.announce_epoch(&self.current.lock());
                loading.await
            }
        };
        match load {
            Ok(load) => {
                if !is_same_load(&self.last_basis(), &load.basis) {
                    on_change(load.basis.turn.opening_event().clone());
                }
                self.take_up(load);
            }
            Err(failure) => {
                let mut current = self.current.lock();
                current.load_outage = Some(current.outage_for(failure.into_error().code));
                self.announce_epoch(&current);
            }
        }
        self.loaded.notify_all();
    }

    /// The grants and the policy as they are now, which may be newer than the last load.
    pub(crate) async fn fresh_basis(&self) -> Option<Basis> {
        let mut basis = self.load_again().await.ok()?.basis;
        self.current.lock().labels.apply_to(&mut basis);
        Some(basis)
    }

    async fn load_again(&self) -> Result<Load, Failure> {
        // The context of the last load has its time, so a clock that steps back revives nothing.
        let context = AccessContext::clone(&self.last_basis().turn.context);
        Load::new(&self.ports, context, &self.origin).await
    }

    fn take_up(&self, Load { mut basis, spent, good_until }: Load) {
        let mut budgets = self.budgets.lock();
        budgets.retain(|_, budget| *budget == Budget::Paid);
        for id in spent {
            budgets.entry(id).or_insert(Budget::Spent);
        }
        drop(budgets);

        let mut current = self.current.lock();
        current.labels.take_up(&mut basis);
        current.basis = basis;
        current.good_until = good_until;
        current.load_outage = None;
        self.take_effect(&current);
    }
}

fn is_same_load(a: &Basis, b: &Basis) -> bool {
    a.authority.snapshot() == b.authority.snapshot()
        && a.turn.policy.version == b.turn.policy.version
}
