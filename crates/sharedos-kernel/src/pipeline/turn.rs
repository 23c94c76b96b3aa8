//! What the operations of one turn share.

use std::sync::{Arc, OnceLock};

use sharedos_ports::{
    AccessContext, Address, AuditEvent, AuditKind, AuditOutcome, Identity, Label, ReasonCode,
    Resolution, Source, Timestamp,
};

use super::clock::TurnClock;
use super::failure::Failure;
use super::labels::labels_of_session;
use super::ports::Ports;
use super::recorder::Recorder;
use crate::authority::{AuthorityUnavailable, Moment, ResolvedAuthority};
use crate::decide::{Decider, TurnPolicy};
use crate::fault::Reported;

/// How one load of an actor's grants went.
pub(super) type Loaded = Result<Arc<ResolvedAuthority>, AuthorityUnavailable>;

pub(crate) struct TurnState {
    pub(crate) ports: Arc<Ports>,
    pub(crate) context: Arc<AccessContext>,
    pub(crate) authority: Loaded,
    pub(crate) policy: TurnPolicy,
    /// The agent that the turn's execution runs, once it has been admitted.
    pub(crate) agent: OnceLock<Address>,
    pub(super) identity: Arc<Identity>,
    recorder: Recorder,
    clock: TurnClock,
}

impl TurnState {
    pub(crate) async fn open(ports: Arc<Ports>, context: Arc<AccessContext>) -> Self {
        let turn = Self::load(ports, context).await;
        if turn.authority.is_err() {
            // An outage goes on the record even if the host gives up on the turn.
            let _: Result<(), Reported> = turn.write(&[]).await;
        }
        turn
    }

    /// Loads the grants and the policy, side by side, and writes nothing yet.
    pub(crate) async fn load(ports: Arc<Ports>, context: Arc<AccessContext>) -> Self {
        let reading = ports.read_clock();
        let opened_at = reading.unwrap_or(context.now);
        let clock = TurnClock::new(context.now, opened_at, ports.max_turn_age);
        let (mut authority, policy) = tokio::join!(
            ports.resolver.resolve(&context, &ports.faults),
            ports.policy.load(&context, &ports.faults),
        );
        if reading.is_none() {
            authority = Err(ReasonCode::ClockFailed.into());
        }

        let identity = Arc::new(Identity::from(&*context));
        let recorder = Recorder::new(resolved_event(&authority, &policy, opened_at, &identity));
        let agent = OnceLock::new();
        Self { ports, context, authority, policy, agent, identity, recorder, clock }
    }

    /// As [`load`](Self::load), as of now, for work that began in a turn on `context` and outlasts it.
    pub(crate) async fn reload(
        ports: &Arc<Ports>,
        mut context: AccessContext,
        agent: Option<&Address>,
    ) -> Arc<Self> {
        context.now = ports.read_clock().map_or(context.now, |now| now.max(context.now));
        let mut turn = Self::load(Arc::clone(ports), Arc::new(context)).await;
        turn.agent = agent.cloned().map(OnceLock::from).unwrap_or_default();
        Arc::new(turn)
    }

    /// The time for an event, which never runs backwards within a turn.
    pub(crate) fn now(&self) -> Timestamp {
        self.clock.observe(self.ports.read_clock())
    }

    /// The time for a decision, unless the turn is too old to make one.
    pub(crate) fn moment(&self) -> Result<Moment, Failure> {
        let reading = self.ports.read_clock().ok_or_else(|| {
            Failure::denied(ReasonCode::AuthorityUnavailable).because(ReasonCode::ClockFailed)
        })?;
        let moment = self.clock.moment(self.clock.observe(Some(reading)));
        moment.ok_or_else(|| Failure::denied(ReasonCode::TurnExpired))
    }

    /// Says so when a refusal may come only from a context that is older than a grant.
    pub(super) fn with_hint_of_newer_grants(&self, mut failure: Failure) -> Failure {
        use ReasonCode::{NoMatchingGrant, ToolUnavailable};

        if matches!(failure.error.code, NoMatchingGrant | ToolUnavailable)
            && self.authority.as_ref().is_ok_and(|it| it.is_newer_than_context(self.clock.opened))
        {
            failure.error.message.push_str(
                " A grant was issued after the context's `now`; \
                 it counts in a turn that is opened on `context.renewed()`.",
            );
        }
        failure
    }

    /// The `authority.resolved` event of the load.
    pub(crate) fn opening_event(&self) -> &AuditEvent {
        &self.recorder.opening
    }

    pub(super) async fn write(&self, events: &[AuditEvent]) -> Result<(), Reported> {
        self.recorder.write(&self.ports, events).await
    }
}

/// A live turn, the authority that one operation runs under, and the moment of its decision.
#[derive(Clone)]
pub(crate) struct Basis {
    pub(crate) turn: Arc<TurnState>,
    pub(crate) authority: Arc<ResolvedAuthority>,
    pub(super) moment: Moment,
    /// The session's labels, once they have been read, if the policy uses any.
    pub(crate) labels: Option<Arc<[Label]>>,
}

impl Basis {
    /// A turn as it was loaded, and as of now.
    pub(crate) fn of(turn: Arc<TurnState>) -> Result<Self, Failure> {
        let moment = turn.moment()?;
        let authority = turn.authority.clone().map_err(|why| Failure::without_authority(&why))?;
        Ok(Self { turn, authority, moment, labels: None })
    }

    /// Reads the session's labels. Each operation does so afresh, after its arguments are fixed, and
    /// so is judged on the label of any result that those arguments could have come from.
    pub(crate) async fn read_labels(&mut self) -> Result<(), Failure> {
        let TurnState { ports, policy, context, .. } = &*self.turn;
        if ports.labels.is_some() && policy.uses_labels(&ports.faults) {
            self.labels = Some(Box::pin(labels_of_session(ports, context)).await?.into());
        }
        Ok(())
    }

    /// Decides as of the moment at which the turn was last found alive.
    pub(crate) fn decider(&self) -> Decider<'_> {
        Decider {
            authority: &self.authority,
            policy: &self.turn.policy,
            usage: self.turn.ports.usage.as_deref(),
            faults: &self.turn.ports.faults,
            moment: self.moment,
            agent: self.turn.agent.get(),
            labels: self.labels.as_deref(),
        }
    }

    /// Reads the clock again, after a wait in which a grant or the turn may have ended.
    pub(crate) fn catch_up(&mut self) -> Result<(), Failure> {
        self.moment = self.turn.moment()?;
        Ok(())
    }
}

/// The `authority.resolved` event for one load.
pub(super) fn resolved_event(
    authority: &Loaded,
    policy: &TurnPolicy,
    at: Timestamp,
    identity: &Arc<Identity>,
) -> AuditEvent {
    let snapshot = authority.as_ref().ok().map(|authority| authority.snapshot());
    let mut resolution = Resolution::new(policy.ceiling_status(), policy.status);
    resolution.grant_count = snapshot.map(|snapshot| snapshot.grant_count);
    resolution.host_policy_version.clone_from(&policy.version);

    let kind = AuditKind::AuthorityResolved(resolution);
    let mut event = AuditEvent::new(kind, AuditOutcome::Succeeded, at, Arc::clone(identity));
    event.authority_hash = snapshot.map(|snapshot| snapshot.hash);
    event.source = Some(Source::Kernel);
    if let Err(unavailable) = authority {
        event.outcome = AuditOutcome::Failed;
        event.reason = Some(ReasonCode::AuthorityUnavailable);
        event.cause = Some(unavailable.cause().clone());
        event.fail_closed = true;
    }
    event
}
