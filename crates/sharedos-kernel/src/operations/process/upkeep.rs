//! What goes on beside a process: loading its authority again, and writing its record.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use sharedos_ports::{
    AccessContext, AuditKind, Digest, GrantId, Hold, OperationError, PolicyStatus, ProcessStart,
    ReasonCode,
};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::asking::Asking;
use super::labels::KnownLabels;
use super::state::{Budget, Current, Origin, ProcessState};
use crate::decide::Balances;
use crate::fault::Reported;
use crate::pipeline::{Basis, Failure, Ports, TurnState};

/// Between loads, and between batches of the record.
const INTERVAL: Duration = Duration::from_millis(500);
/// How long a load may be decided by, from when it began.
const MAX_AGE: Duration = Duration::from_millis(1500);
const MAX_COMMAND_BYTES: usize = 1024;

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

/// The state of a process that is about to start.
pub(super) async fn load(
    ports: Arc<Ports>,
    context: AccessContext,
    origin: Origin,
) -> Result<Arc<ProcessState>, OperationError> {
    let load = Load::new(&ports, context.clone(), &origin).await.map_err(Failure::into_error)?;
    let current = Current {
        basis: load.basis.clone(),
        outage: None,
        is_record_down: false,
        good_until: load.good_until,
        labels: KnownLabels::default(),
    };
    let state = ProcessState {
        budgets: Mutex::new(origin.paid.iter().map(|id| (id.clone(), Budget::Paid)).collect()),
        ports,
        context,
        origin,
        current: Mutex::new(current),
        loaded: Condvar::new(),
        epoch: watch::Sender::new(Digest::of_bytes([])),
        ledger: Mutex::default(),
        asking: Asking::default(),
        undecided: AtomicU64::new(0),
        charging: Mutex::default(),
        writing: tokio::sync::Mutex::default(),
        runtime: Handle::current(),
        lapsed: CancellationToken::new(),
        finishing: CancellationToken::new(),
        finished: CancellationToken::new(),
    };
    take_up(&state, Ok(load));
    Ok(Arc::new(state))
}

/// Writes the start of the process, and looks after it until it is finished. Both happen in a task,
/// so that a start which is written always gets its ending.
pub(super) async fn begin(
    state: &Arc<ProcessState>,
    command: &str,
    hold: Option<Hold>,
) -> Result<(), OperationError> {
    let basis = state.current.lock().basis.clone();
    let mut start = ProcessStart::default();
    let end = command.floor_char_boundary(MAX_COMMAND_BYTES);
    command.get(..end).unwrap_or_default().clone_into(&mut start.command);
    start.host_policy_version.clone_from(&basis.turn.policy.version);
    let mut record = state.record(&basis);
    record.note_ending(AuditKind::ProcessStarted(start), None);
    let events = record.into_events();

    let (tell, told) = tokio::sync::oneshot::channel();
    let state = Arc::clone(state);
    state.ports.tasks.clone().spawn(async move {
        let _hold = hold;
        let _finished = state.finished.clone().drop_guard();
        let written = state.ports.write(&events).await;
        // Nobody listens if the caller has left, and the process is then finishing already.
        let _: Result<(), _> = tell.send(written);
        if written.is_ok() {
            look_after(&state).await;
        }
    });
    match told.await {
        Ok(Ok(())) => Ok(()),
        _ => Err(Failure::denied(ReasonCode::AuditUnavailable).into_error()),
    }
}

async fn look_after(state: &ProcessState) {
    let writing = async {
        while state.finishing.run_until_cancelled(sleep(INTERVAL)).await.is_some() {
            let _: Result<(), Reported> = state.write().await;
        }
    };
    tokio::select! {
        ((), ()) = async { tokio::join!(writing, keep_asking(state)) } => {}
        never = keep_current(state) => match never {},
    }
    state.loaded.notify_all();

    let mut record = state.record(&state.current.lock().basis);
    let end = state.ledger.lock().end.clone();
    record.note_ending(AuditKind::ProcessEnded(end), None);
    state.ledger.lock().unwritten.extend(record.into_events());
    // Too late to refuse anything, and the host hears of a failure.
    let _: Result<(), Reported> = state.write().await;
}

/// Files requests as they fall due, until the process is finishing and the last is filed.
async fn keep_asking(state: &ProcessState) {
    let finishing = &state.finishing;
    while finishing.run_until_cancelled(state.asking.due.notified()).await.is_some() {
        // A refusal seldom comes alone, and one filing then holds them all.
        finishing.run_until_cancelled(sleep(INTERVAL)).await;
        state.file_what_is_due().await;
    }
    state.file_what_is_due().await;
    state.look_up_answers().await;
}

/// The grants and the policy as they are now, which the process itself may not have yet.
pub(super) async fn load_afresh(state: &ProcessState) -> Option<Basis> {
    let context = AccessContext::clone(&state.current.lock().basis.turn.context);
    let mut basis = Load::new(&state.ports, context, &state.origin).await.ok()?.basis;
    state.current.lock().labels.apply_to(&mut basis);
    Some(basis)
}

async fn keep_current(state: &ProcessState) -> Infallible {
    loop {
        sleep(INTERVAL).await;
        // From the last load, so that a clock which steps back revives nothing.
        let context = AccessContext::clone(&state.current.lock().basis.turn.context);
        let mut loading = pin!(Load::new(&state.ports, context, &state.origin));
        let load = match timeout(MAX_AGE - INTERVAL, &mut loading).await {
            Ok(load) => load,
            Err(_) => {
                // What was decided by the last load may no longer be relied on.
                state.announce_epoch(&state.current.lock());
                loading.await
            }
        };
        take_up(state, load);
    }
}

fn take_up(state: &ProcessState, load: Result<Load, Failure>) {
    match load {
        Err(failure) => {
            let mut current = state.current.lock();
            current.outage = Some(failure.into_error().code);
            state.announce_epoch(&current);
        }
        Ok(Load { mut basis, spent, good_until }) => {
            let mut budgets = state.budgets.lock();
            budgets.retain(|_, budget| *budget == Budget::Paid);
            for id in spent {
                budgets.entry(id).or_insert(Budget::Spent);
            }
            drop(budgets);

            let mut current = state.current.lock();
            current.labels.take_up(&mut basis);
            if has_lapsed(state, &basis) {
                state.lapsed.cancel();
            }
            let opening =
                (!is_same_load(&current.basis, &basis)).then(|| basis.turn.opening_event().clone());
            current.basis = basis;
            current.outage = None;
            current.good_until = good_until;
            state.announce_epoch(&current);
            drop(current);
            state.ledger.lock().unwritten.extend(opening);
        }
    }
    state.loaded.notify_all();
}

/// Whether the call that started the process would now be refused for good. Only what has been
/// paid for counts, since nothing charges for going on.
pub(super) fn has_lapsed(state: &ProcessState, basis: &Basis) -> bool {
    state.origin.runs_under.iter().any(|needed| {
        let is_paid = |id: &GrantId| state.is(Budget::Paid, id);
        let mut request = state.request(needed);
        // An approval that it runs under must itself still hold.
        request.waives = &[];
        let search = ProcessState::search_for_call(basis, request, is_paid);
        search.outcome().is_err_and(|denial| !denial.reason.is_infrastructure())
    })
}

fn is_same_load(a: &Basis, b: &Basis) -> bool {
    a.authority.snapshot() == b.authority.snapshot()
        && a.turn.policy.version == b.turn.policy.version
}
