//! Who changes a store, and the events of their changes.

use std::sync::Arc;

use sharedos_ports::{
    AccessContext, Address, AuditEvent, AuditKind, AuditOutcome, CapabilityGrant, Change, GrantId,
    Identity, NamespaceId, Purpose, Source,
};

use super::Request;
use crate::requests::Answer;

/// The person who changes a store, as its audit events name them.
#[derive(Debug, Clone)]
pub struct Operator {
    /// Their login name.
    pub login: String,
    /// The tenant that they manage.
    pub namespace_id: NamespaceId,
    /// Whom they act for.
    pub owner: Address,
}

impl Operator {
    /// The event of a change that concerns what `actor` holds from `authority`.
    pub(super) fn event(
        &self,
        kind: impl FnOnce(Change) -> AuditKind,
        actor: &Address,
        authority: &Address,
    ) -> AuditEvent {
        let purpose = Purpose::literal("administration");
        let mut context = AccessContext::new(
            self.namespace_id.clone(),
            actor.clone(),
            self.owner.clone(),
            purpose,
        );
        context.authority = authority.clone();
        let identity = Arc::new(Identity::from(&context));
        let kind = kind(Change::new(self.login.clone()));
        let mut event = AuditEvent::new(kind, AuditOutcome::Succeeded, context.now, identity);
        event.source = Some(Source::Host);
        event
    }

    pub(super) fn issued(&self, grant: &CapabilityGrant) -> AuditEvent {
        let mut recorded = grant.clone();
        recorded.metadata = None;
        let kind = |mut change: Change| {
            change.grant = Some(Box::new(recorded));
            AuditKind::GrantIssued(change)
        };
        let by = Self { namespace_id: grant.namespace_id.clone(), ..self.clone() };
        let mut event = by.event(kind, &grant.subject, &grant.issuer);
        event.grant_id = Some(grant.id.clone());
        event
    }

    pub(super) fn revoked(&self, id: &GrantId, holder: &Address, issuer: &Address) -> AuditEvent {
        let mut event = self.event(AuditKind::GrantRevoked, holder, issuer);
        event.grant_id = Some(id.clone());
        event
    }

    pub(super) fn resolved(
        &self,
        request: &Request,
        answer: &Answer,
        grant: Option<&CapabilityGrant>,
    ) -> AuditEvent {
        let mut event = self.event(AuditKind::EscalationResolved, &self.owner, &self.owner);
        event.outcome = match answer {
            Answer::Approved => AuditOutcome::Allowed,
            Answer::Rejected(_) => AuditOutcome::Denied,
        };
        event.identity = request.identity.clone().into();
        event.operation_id = Some(request.escalation.id.clone());
        event.grant_id = grant.map(|grant| grant.id.clone());
        event.requested_authority = request.escalation.requested_authority.clone();
        event
    }
}
