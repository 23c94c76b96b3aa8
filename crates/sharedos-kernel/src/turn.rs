//! A turn: one actor's authority and the host's policy, held for a short run of operations.

mod escalation;
mod listing;
mod messages;
mod namespaces;
mod questions;
mod reach;
mod resources;
mod tools;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub(crate) use escalation::escalate_tool;
pub(crate) use messages::{check_message, content, send_tool, shown_send_arguments};
pub use namespaces::Asker;
use sharedos_ports::{
    AccessContext, Address, AuditEvent, AuditKind, AuditOutcome, AuthorizationRequest, Identity,
    ReasonCode, Resolution, Source, Timestamp,
};
use tokio::sync::OnceCell;
pub(crate) use tools::Invocation;

use crate::authority::ResolvedAuthority;
use crate::authorizer::AuthorityUnavailable;
use crate::catalog::Catalog;
use crate::decision::Decision;
use crate::fault::Reported;
use crate::kernel::Ports;
use crate::policy::TurnPolicy;
use crate::recorder::Recorder;
use crate::search::Judge;
use crate::stop::Stop;
use crate::time::{Moment, TurnTime};

/// One actor's grants and the host's policy, as they stood when the turn was opened.
///
/// Operations may run concurrently, and there is nothing to release. Dropping an operation's
/// future cancels it, and it is then recorded as `interrupted`.
///
/// A turn can name its grants, so it is the host's: hand it to no tool or runtime.
pub struct Turn {
    pub(crate) state: Arc<TurnState>,
}

pub(crate) struct TurnState {
    pub(crate) ports: Arc<Ports>,
    pub(crate) context: Arc<AccessContext>,
    pub(crate) identity: Arc<Identity>,
    pub(crate) authority: Result<Arc<ResolvedAuthority>, AuthorityUnavailable>,
    pub(crate) policy: TurnPolicy,
    pub(crate) recorder: Recorder,
    /// The agent that the turn's execution runs, once it has been admitted.
    pub(crate) agent: OnceLock<Address>,
    time: TurnTime,
    catalog: OnceCell<Result<Catalog, Reported>>,
}

impl Turn {
    pub(crate) async fn open(ports: Arc<Ports>, context: Arc<AccessContext>) -> Self {
        let clock = ports.read_clock();
        let opened_at = clock.unwrap_or(context.now);
        let time = TurnTime::new(context.now, opened_at, ports.max_turn_age);
        let (authority, policy) = tokio::join!(
            ports.resolver.resolve(&context, &ports.faults),
            ports.policy.load(&context, &ports.faults),
        );
        let authority = clock.ok_or_else(|| ReasonCode::ClockFailed.into()).and(authority);

        let identity = Arc::new(Identity::from(&*context));
        let recorder = Recorder::new(resolved(&authority, &policy, opened_at, &identity));
        if authority.is_err() {
            // An outage goes on the record even if the host gives up on the turn.
            let _: Result<(), Reported> = recorder.record(&ports, &[]).await;
        }
        let catalog = OnceCell::new();
        let agent = OnceLock::new();
        let state = TurnState {
            ports,
            context,
            identity,
            authority,
            policy,
            recorder,
            agent,
            time,
            catalog,
        };
        Self { state: Arc::new(state) }
    }

    /// The context that the turn was opened for.
    pub fn context(&self) -> &AccessContext {
        &self.state.context
    }

    /// The grants that were loaded when the turn opened, or why there are none.
    pub fn authority(&self) -> Result<&ResolvedAuthority, AuthorityUnavailable> {
        self.state.authority.as_deref().map_err(Clone::clone)
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("context", self.context()).finish_non_exhaustive()
    }
}

/// The `authority.resolved` event for one load.
pub(crate) fn resolved(
    authority: &Result<Arc<ResolvedAuthority>, AuthorityUnavailable>,
    policy: &TurnPolicy,
    at: Timestamp,
    identity: &Arc<Identity>,
) -> AuditEvent {
    let snapshot = authority.as_ref().ok().map(|authority| authority.snapshot());
    let kind = AuditKind::AuthorityResolved(Resolution {
        grant_count: snapshot.map(|snapshot| snapshot.grant_count),
        host_ceiling: policy.ceiling_status(),
        host_policy: policy.status,
        host_policy_version: policy.version.clone(),
    });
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

impl TurnState {
    /// The time for an event, which never runs backwards within a turn.
    pub(crate) fn now(&self) -> Timestamp {
        self.time.observe(self.ports.read_clock())
    }

    /// The time for a decision.
    pub(crate) fn moment(&self) -> Result<Moment, Stop> {
        let reading = self.ports.read_clock().ok_or_else(|| {
            Stop::denied(ReasonCode::AuthorityUnavailable).because(ReasonCode::ClockFailed)
        })?;
        let moment = self.time.moment(self.time.observe(Some(reading)));
        moment.ok_or_else(|| Stop::denied(ReasonCode::TurnExpired))
    }

    pub(crate) fn judge<'a>(&'a self, authority: &'a ResolvedAuthority) -> Result<Judge<'a>, Stop> {
        Ok(self.judge_at(authority, self.moment()?))
    }

    pub(crate) fn judge_at<'a>(
        &'a self,
        authority: &'a ResolvedAuthority,
        moment: Moment,
    ) -> Judge<'a> {
        Judge {
            authority,
            policy: &self.policy,
            faults: &self.ports.faults,
            moment,
            agent: self.agent.get(),
        }
    }

    pub(crate) fn decide<'a>(
        &'a self,
        authority: &'a ResolvedAuthority,
        requests: impl IntoIterator<Item = AuthorizationRequest<'a>>,
    ) -> Result<Decision<'a>, Stop> {
        Ok(Decision::new(self.judge(authority)?, self.ports.usage.as_deref(), requests))
    }

    /// Providers are asked at most once, so the turn keeps the catalogue that it published.
    pub(crate) async fn catalog(&self) -> Result<&Catalog, Stop> {
        if self.ports.tool_providers.is_empty() {
            return Ok(&self.ports.tools);
        }
        let loaded =
            self.catalog.get_or_init(|| Box::pin(Catalog::load(&self.ports, &self.context))).await;
        loaded.as_ref().map_err(|_| Stop::failed(ReasonCode::ToolCatalogUnavailable))
    }
}
