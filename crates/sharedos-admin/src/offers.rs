//! Requests that offer drafts. Their answer grants nothing, and the host applies or drops the files.

use std::sync::Arc;

use sharedos_ports::{
    AuditEvent, AuditKind, AuditOutcome, AuditSink, DraftOffer, Ending, Id, Identity, Source,
};
use sharedos_store::sql::Request;

use crate::error::Result;
use crate::tenant::Tenant;

impl Tenant {
    /// Answers a request that offers drafts with a yes for those at `paths`, on the record.
    pub async fn accept_drafts(&self, request: &Request, paths: &[String]) -> Result {
        self.check_guard()?;
        let request = self.for_the_record(request, |path| paths.iter().any(|it| it == path));
        Ok(self.store.accept(&request, &self.operator()).await?)
    }

    /// Takes back each pending request whose offer `is_over`. To the agent, it has expired.
    pub async fn withdraw_offers(
        &self,
        is_over: impl Fn(&Identity, &DraftOffer) -> bool,
    ) -> Result {
        let mut ids: Vec<Id> = Vec::new();
        for Request { identity, escalation, .. } in self.answerable_requests().await? {
            if escalation.drafts.is_some_and(|offer| is_over(&identity, &offer)) {
                ids.push(escalation.id);
            }
        }
        if !ids.is_empty() {
            self.store.withdraw(ids).await?;
        }
        Ok(())
    }

    /// Records that `request` is about to be filed. No kernel does, since the actor need not ask.
    pub async fn record_offer(&self, request: &Request) -> Result {
        let request = self.for_the_record(request, |_| true);
        let kind = AuditKind::EscalationRequested(Ending::default());
        let (at, identity) = (request.escalation.requested_at, Arc::new(request.identity));
        let mut event = AuditEvent::new(kind, AuditOutcome::Escalated, at, identity);
        event.operation_id = Some(request.escalation.id);
        event.requested_authority = request.escalation.requested_authority;
        event.source = Some(Source::Host);
        Ok(self.record(&[event]).await?)
    }
}
