//! The ports that every operation goes through.

use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{
    AuditEvent, AuditSink, Clock, EscalationSink, LabelStore, ReplayStore, Timestamp, UsageStore,
};
use tokio_util::task::TaskTracker;

use crate::authority::{AuthorityRefresh, AuthorityResolver};
use crate::decide::HostPolicy;
use crate::fault::{Faults, ProviderKind, Reported};

pub(crate) struct Ports {
    pub(crate) resolver: AuthorityResolver,
    pub(crate) audit: Box<dyn AuditSink>,
    pub(crate) policy: HostPolicy,
    pub(crate) usage: Option<Box<dyn UsageStore>>,
    pub(crate) escalations: Option<Arc<dyn EscalationSink>>,
    pub(crate) replay: Option<Box<dyn ReplayStore>>,
    pub(crate) labels: Option<Box<dyn LabelStore>>,
    pub(crate) replay_retention: Duration,
    pub(crate) refresh: AuthorityRefresh,
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) max_turn_age: Duration,
    pub(crate) faults: Faults,
    /// Operations that are finishing their record after their caller left.
    pub(crate) tasks: TaskTracker,
}

impl Ports {
    pub(crate) fn read_clock(&self) -> Option<Timestamp> {
        self.faults.call(ProviderKind::Clock, || self.clock.now()).ok()
    }

    pub(crate) async fn write(&self, events: &[AuditEvent]) -> Result<(), Reported> {
        self.faults.ask(ProviderKind::Audit, || self.audit.record(events)).await
    }

    pub(super) async fn write_ending(&self, events: &[AuditEvent]) -> Result<(), Reported> {
        self.faults.ask(ProviderKind::Audit, || self.audit.record_ending(events)).await
    }
}
