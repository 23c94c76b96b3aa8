//! Requests that offer drafts. Their answer grants nothing, and the host applies or drops the files.

use std::sync::Arc;

use sharedos_files::journal::file_at;
use sharedos_ports::{
    Action, AuditEvent, AuditKind, AuditOutcome, AuditSink, CapabilityRequest, DraftOffer, Ending,
    Id, Identity, Requirement, Source,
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

    /// `request`, with those of its drafts that `is_wanted` as the authority that it asks for. Only
    /// the record has them in this form, so that no approval can turn them into a grant.
    pub(crate) fn for_the_record(
        &self,
        request: &Request,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Request {
        let mut request = request.clone();
        let Some(offer) = &request.escalation.drafts else { return request };
        let capabilities =
            offer.changes().filter(|(_, path)| is_wanted(path)).filter_map(|(action, path)| {
                Some(Requirement::new(file_at(path)?, Action::literal(action)).to_capability())
            });
        let asked = CapabilityRequest::new(
            request.escalation.id.clone(),
            &self.context_of(&request.identity),
            capabilities.collect(),
            request.escalation.requested_at,
        );
        request.escalation.requested_authority = Some(Arc::new(asked));
        request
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
