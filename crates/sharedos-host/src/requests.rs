//! Answering agents' requests for authority.

use std::num::NonZeroU64;
use std::time::Duration;

use sharedos_ports::{Address, Capability, CapabilityGrant, Timestamp};
use sharedos_store::sql::Request;

use crate::error::{Error, ErrorKind, Result};
use crate::grants::Issued;
use crate::host::{Acting, Host};
use crate::lookup::by_prefix;
use crate::warning::Warning;

const TIME_FOR_ONE_USE: Duration = Duration::from_hours(1);

/// How much an approval allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// One use, within an hour.
    Once,
    /// Any number of uses during this time.
    For(Duration),
}

fn asked_capabilities(request: &Request) -> &[Capability] {
    match &request.escalation.requested_authority {
        Some(asked) => &asked.capabilities,
        None => &[],
    }
}

impl Host {
    /// The requests that wait for the owner's answer.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        let mut requests = self.store.requests(&self.settings().tenant).await?;
        requests.retain(|request| request.identity.owner == self.settings().owner);
        Ok(requests)
    }

    /// What the operator should know of a request before answering it.
    pub async fn request_warnings(&self, request: &Request) -> Result<Vec<Warning>> {
        let acting = Acting::new(request.identity.actor.clone(), request.identity.purpose.clone());
        let mut warnings = Vec::new();
        for capability in asked_capabilities(request) {
            if let Err(problem) = self.settings().check_capability(capability) {
                warnings.push(Warning::MisleadingCapability(problem.to_string()));
            }
            warnings.extend(self.settings().unbound_tools(capability));
            warnings.extend(self.refusals_by_policy(&acting, capability).await?);
        }
        Ok(warnings)
    }

    /// Grants exactly what a request asks for, and only for its purpose.
    ///
    /// `id` is the request's id or the `capreq-` id that the agent was given, or the start of either.
    pub async fn approve(&self, id: &str, approval: Approval) -> Result<Issued> {
        self.require_trust()?;
        let request = self.find_request(id).await?;
        let asker = &request.identity;
        let capabilities = asked_capabilities(&request).to_vec();
        if capabilities.is_empty() {
            return Err(Error::invalid(
                "the request names nothing to grant; use `sharedos grant`, then `sharedos reject`",
            ));
        }

        let (length, max_uses) = match approval {
            Approval::Once => (TIME_FOR_ONE_USE, Some(NonZeroU64::MIN)),
            Approval::For(length) => (length, None),
        };
        let mut grant = self.grant_from_owner(asker.actor.clone(), capabilities)?;
        grant.constraints.expires_at = Some(Timestamp::now().saturating_add(length));
        grant.constraints.max_uses = max_uses;
        grant.constraints.purposes = Some(vec![asker.purpose.clone()]);
        if asker.authority != asker.owner {
            grant = self.derive_from_delegator(&asker.authority, &grant, approval).await?;
        }

        let warnings = self.request_warnings(&request).await?;
        self.store.resolve(&request, Some(grant.clone()), &self.operator()).await?;
        Ok(Issued { grant, warnings })
    }

    /// Turns a request down, and returns it. `id` is as for [`approve`](Self::approve).
    pub async fn reject(&self, id: &str) -> Result<Request> {
        let request = self.find_request(id).await?;
        self.store.resolve(&request, None, &self.operator()).await?;
        Ok(request)
    }

    async fn find_request(&self, id: &str) -> Result<Request> {
        let requests = self.requests().await?;
        let is_the_agents_id = id.starts_with("capreq-");
        let found = by_prefix("pending request", id, &requests, |request| {
            match &request.escalation.requested_authority {
                Some(asked) if is_the_agents_id => asked.id.as_str(),
                _ => request.escalation.id.as_str(),
            }
        });
        found.cloned()
    }

    /// Derives `wanted` from the first of the delegator's grants that supports it.
    async fn derive_from_delegator(
        &self,
        delegator: &Address,
        wanted: &CapabilityGrant,
        approval: Approval,
    ) -> Result<CapabilityGrant> {
        let mut refusals = String::new();
        for record in self.grants().await? {
            let Ok(parent) = &record.grant else { continue };
            if record.subject != *delegator || record.ended || record.uses_left == Some(0) {
                continue;
            }
            let mut wanted = wanted.clone();
            // The hour is ours, not something that was asked for, so it gives way to the parent's end.
            if approval == Approval::Once
                && let Some(parents_end) = parent.constraints.expires_at
                && let Some(end) = &mut wanted.constraints.expires_at
            {
                *end = parents_end.min(*end);
            }
            match record.derive(wanted) {
                Ok(grant) => return Ok(grant),
                Err(refusal) => refusals.push_str(&format!("\n  {refusal}")),
            }
        }
        let message = format!(
            "it was asked via {delegator}, who holds no grant that supports it; \
             give them one with --delegable 1{refusals}"
        );
        Err(Error::new(ErrorKind::Denied, message))
    }
}
