//! A confined process: many small decisions, made at once, under authority that is kept current.
//!
//! A tool call is decided once, and synced. A process opens thousands of files a second and may
//! run for days, so its grants are loaded in the background and its record is written in batches.

mod asking;
mod labels;
mod ledger;
mod state;
mod upkeep;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashSet;
use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, CallContext, Denial, Digest, Extent, GrantId,
    Hold, Id, Label, Namespace, Need, OperationError, Phase, ReadWrite, ReasonCode, Receipt,
    Requirement, ResourceRef, ToolName,
};
use tokio_util::sync::DropGuard;

use self::asking::Topic;
use self::state::{Budget, Origin, ProcessState};
use crate::authority::lists;
use crate::pipeline::{Ports, Running};

/// The kernel's side of one confined process. A sandbox asks it about each file and connection.
///
/// The actor's grants and the host's policy are loaded again twice a second. While either of them or
/// the record is unavailable, everything is refused.
///
/// The questions are synchronous. They block while a bounded grant is charged or a load is overdue,
/// so ask them on threads of your own, and never on those of the async runtime.
///
/// Clones are the same process. Its ending is recorded when it is [finished](Self::finish), or when
/// the last clone is dropped.
#[derive(Clone)]
pub struct Process {
    state: Arc<ProcessState>,
    _finish_when_dropped: Arc<DropGuard>,
}

impl Process {
    /// Puts the start of a process that a tool's handler is about to run on the record.
    ///
    /// To the ceiling, its accesses come through that tool, with the call's arguments. It has
    /// [ended](Self::ended) once the call itself would no longer be allowed. A rule that asked
    /// about the call, and was answered with an approval, does not ask again about each access.
    /// The call's result bears every label that the process is shown.
    pub async fn for_call(call: &CallContext, command: &str) -> Result<Self, OperationError> {
        let as_any: &dyn Any = &**call;
        let running = as_any.downcast_ref::<Running>().ok_or(ReasonCode::InvalidRequest)?;
        let Running { basis, intent, allowances, .. } = running;
        let tool = intent.tool.as_ref().ok_or(ReasonCode::InvalidRequest)?;

        let used = basis
            .authority
            .grants()
            .iter()
            .filter(|held| allowances.iter().any(|it| it.grant_id == held.id));
        let approvals = used.clone().filter(|grant| grant.constraints.rests_on.is_some());
        let budgets = used.flat_map(|grant| basis.decider().budgets(grant));
        let origin = Origin {
            id: call.operation_id().clone(),
            call: Some(Arc::downgrade(call)),
            tool: tool.name.clone(),
            tool_namespace: tool.namespace.clone(),
            arguments: intent.arguments.clone(),
            agent: basis.turn.agent.get().cloned(),
            runs_under: intent.requirements.clone(),
            waives: approvals.flat_map(|approval| approval.waives()).cloned().collect(),
            paid: budgets.map(|budget| budget.grant_id).collect(),
        };
        let ports = Arc::clone(&basis.turn.ports);
        Self::start(ports, call.access().clone(), origin, command, Some(call.hold())).await
    }

    pub(crate) async fn unattended(
        ports: Arc<Ports>,
        context: AccessContext,
        command: &str,
    ) -> Result<Self, OperationError> {
        let origin = Origin {
            id: Id::random(),
            call: None,
            tool: ToolName::literal("shell.server"),
            tool_namespace: Namespace::literal("shell"),
            arguments: None,
            agent: None,
            runs_under: Vec::new(),
            waives: Vec::new(),
            paid: HashSet::default(),
        };
        Self::start(ports, context, origin, command, None).await
    }

    async fn start(
        ports: Arc<Ports>,
        context: AccessContext,
        origin: Origin,
        command: &str,
        hold: Option<Hold>,
    ) -> Result<Self, OperationError> {
        let state = upkeep::load(ports, context, origin).await?;
        let guard = Arc::new(state.finishing.clone().drop_guard());
        upkeep::begin(&state, command, hold).await?;
        Ok(Self { state, _finish_when_dropped: guard })
    }

    /// Who it acts as.
    pub fn context(&self) -> &AccessContext {
        &self.state.context
    }

    /// Decides an access that is about to happen. A capability with a view allows none, since the
    /// kernel never sees what the process reads. Nor does a grant that limits amounts.
    ///
    /// A bounded grant is charged one use for the whole process, on the record before this returns.
    /// A write or a refusal is recorded within a second, once for each resource and action. Reads
    /// are counted.
    ///
    /// The labels that it raises are durable, and in the [`epoch`](Self::epoch), before this returns.
    /// It is allowed only if it is still allowed under them.
    pub fn access(&self, wanted: &Requirement, read_write: ReadWrite) -> Result<(), Denial> {
        self.state.access(wanted, read_write)
    }

    /// Records an access that the sandbox refuses for a reason of its own, whatever is granted.
    pub fn refuse(&self, wanted: &Requirement, reason: ReasonCode) {
        self.state.refuse(wanted, reason);
    }

    /// What [`access`](Self::access) would answer, without a charge or a record.
    pub fn could(&self, wanted: &Requirement) -> bool {
        self.state.basis().is_ok_and(|basis| self.state.allows(&basis, self.state.request(wanted)))
    }

    /// As [`could`](Self::could), under a grant that draws on no budget, its own or an ancestor's.
    pub fn could_freely(&self, wanted: &Requirement) -> bool {
        let Ok(basis) = self.state.basis() else { return false };
        ProcessState::search(&basis, self.state.request(wanted), |_| false).outcome().is_ok()
    }

    /// Whether the host's policy would refuse `wanted` if it were granted. In doubt it says yes.
    pub fn is_against_policy(&self, wanted: &Requirement) -> bool {
        let Ok(basis) = self.state.basis() else { return true };
        !matches!(self.state.objection_if_granted(&basis, wanted), Ok(None))
    }

    /// Whether [`access`](Self::access) would raise a label, held or not. In doubt it says yes.
    pub fn is_labelled(&self, wanted: &Requirement) -> bool {
        let Ok(basis) = self.state.basis() else { return true };
        if basis.labels.is_none() {
            return false;
        }
        let will_do = |id: &GrantId| !self.state.is(Budget::Spent, id);
        let search = ProcessState::search(&basis, self.state.request(wanted), will_do);
        !self.state.labels_of(&basis, &search, wanted).is_ok_and(|labels| labels.is_empty())
    }

    /// The labels that it is decided by. They only grow, even if its session is cleared.
    pub fn session_labels(&self) -> Arc<[Label]> {
        Arc::clone(&self.state.current.lock().labels.all)
    }

    /// Reads the session's labels now, and counts them as shown. Call it before you hand the process
    /// what another operation of its session has released, and hand over nothing if it fails.
    pub async fn take_on_session_labels(&self) -> Result<(), ReasonCode> {
        self.state.take_on_session_labels().await
    }

    /// Whether `action` could be allowed on `resource` or on anything below it.
    pub fn could_reach(&self, action: &Action, resource: &ResourceRef) -> bool {
        let mut request = AuthorizationRequest::new(resource, action, Phase::Discovery);
        request.extent = Extent::EachEntry;
        request.tool = Some(self.state.tool());
        self.state.basis().is_ok_and(|basis| self.state.allows(&basis, request))
    }

    /// Whether `action` on `resource` is allowed, and a capability has that very path. One on a
    /// path above it does not count.
    pub fn is_named(&self, action: &Action, resource: &ResourceRef) -> bool {
        self.named_below(action, resource).iter().any(|named| named.path == resource.path)
    }

    /// The paths at or below `resource` that a capability names, and on which `action` is allowed.
    pub fn named_below(&self, action: &Action, resource: &ResourceRef) -> Vec<ResourceRef> {
        let Ok(basis) = self.state.basis() else { return Vec::new() };
        let mut named = Vec::new();
        for (grant, held) in basis.authority.along(&resource.namespace, &resource.path, true) {
            let is_candidate = held.resource.path.starts_with(&resource.path)
                && lists(held, action)
                && basis.authority.is_ours(&held.resource);
            if is_candidate && self.state.is_usable(basis.decider(), grant) {
                let place =
                    ResourceRef::new(resource.namespace.clone(), held.resource.path.clone());
                let wanted = Requirement::new(place, action.clone());
                if self.state.allows(&basis, self.state.request(&wanted)) {
                    named.push(wanted.resource);
                }
            }
        }
        named.sort();
        named.dedup();
        named
    }

    /// How many questions have been turned down without a decision, through an outage or because
    /// the process is over. If it is the same after a "no" as before, the grants and rules said no.
    pub fn undecided(&self) -> u64 {
        self.state.undecided.load(Ordering::Relaxed)
    }

    /// Stands for the grants, the policy and the labels in force, and for the call's arguments if
    /// those matter. The answers of [`could`](Self::could) can be kept for as long as it stays the
    /// same, also from one process of a context to the next. Each process must still call
    /// [`access`](Self::access), which charges, records and raises labels.
    pub fn epoch(&self) -> Digest {
        *self.state.epoch.borrow()
    }

    /// Resolves once the [`epoch`](Self::epoch) differs from `known`.
    pub async fn changed_from(&self, known: Digest) {
        // The sender lives as long as `self` does.
        drop(self.state.epoch.subscribe().wait_for(|epoch| *epoch != known).await);
    }

    /// Resolves once the call that started it is no longer allowed. The sandbox must then end it.
    pub async fn ended(&self) {
        self.state.lapsed.cancelled().await;
    }

    /// The first 256 things that it was refused, in order, other than through an outage.
    pub fn refusals(&self) -> Vec<Need> {
        self.state.ledger.lock().needs()
    }

    /// The rules that ask about `wanted`, if nothing else refuses it.
    pub fn rules_that_ask(&self, wanted: &Requirement) -> Vec<Label> {
        let denial = self.state.basis().ok().and_then(|it| self.state.denial_of(&it, wanted));
        denial.map(|denial| denial.metadata.ask.clone()).unwrap_or_default()
    }

    /// Adds `wanted` to the request about the [rules that ask](Self::rules_that_ask) about it, which
    /// holds up to 64 resources. If the actor may escalate, that is filed in the background, within
    /// a second and before the process's ending.
    pub fn ask_to_waive(&self, wanted: &Requirement) {
        let rules = self.rules_that_ask(wanted);
        if !rules.is_empty() {
            self.state.asking.note(Topic::Rules(rules), wanted);
        }
    }

    /// Asks for whatever `wanted` lacks, be it a grant or a waiver, and blocks until that is filed.
    ///
    /// There is no receipt if a rule would refuse it all the same, if the actor may not escalate, or
    /// if the process has asked for 16 other grants.
    pub fn ask_for(&self, wanted: &Requirement) -> Option<Receipt> {
        let topic = self.state.topic_of(&self.state.basis().ok()?, wanted)?;
        self.state.asking.note(topic.clone(), wanted);
        self.state.runtime.block_on(self.state.file_what_is_due());
        self.state.asking.receipt_on(&topic)
    }

    /// The latest request on each thing that it has asked about, as it stood when last looked up.
    pub fn requests(&self) -> Vec<Receipt> {
        self.state.asking.receipts()
    }

    /// Refuses everything from now on, and writes the rest of the record.
    pub async fn finish(&self, exit_code: Option<i32>) {
        self.state.ledger.lock().end.exit_code = exit_code;
        self.state.finishing.cancel();
        self.state.finished.cancelled().await;
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process").field("context", self.context()).finish_non_exhaustive()
    }
}
