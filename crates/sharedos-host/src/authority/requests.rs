//! Approving agents' requests, and what to know first.

use std::time::Duration;

use sharedos_admin::text::no_backticks;
use sharedos_admin::{Acting, Error, Result, default_approval, fingerprint};
use sharedos_kernel::Approval;
use sharedos_sandbox::shell;

use sharedos_ports::{Capability, Scope, Timestamp};
use sharedos_store::sql::Request;

use super::Issued;
use super::views::share_an_action;
use crate::host::Host;
use crate::warning::Warning;

/// An agent begins to wait only after its request is filed.
const TIME_TO_BEGIN_WAITING: Duration = Duration::from_secs(1);
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(50);

impl Host {
    /// Whether the agent still waits to make the call that `request` names. If not, it must send the
    /// call again after an approval. It is `None` if there is no call to approve.
    ///
    /// For a request that has only just been filed, this can take a second.
    pub async fn is_awaited(&self, request: &Request) -> Result<Option<bool>> {
        let escalation = &request.escalation;
        if escalation.call.is_none() || escalation.capabilities().is_empty() {
            return Ok(None);
        }
        // The clock of the instance that filed it may be ahead.
        let filed_at = escalation.requested_at.min(Timestamp::now());
        while !self.store.is_awaited(request).await? {
            if filed_at.saturating_add(TIME_TO_BEGIN_WAITING) <= Timestamp::now() {
                return Ok(Some(false));
            }
            tokio::time::sleep(TIME_BETWEEN_LOOKS).await;
        }
        Ok(Some(true))
    }

    /// What the operator should know of a request before giving it the [`default_approval`].
    pub async fn request_warnings(&self, request: &Request) -> Result<Vec<Warning>> {
        self.approval_warnings(request, default_approval(request)).await
    }

    /// What the operator should know before answering a request with `approval`.
    pub async fn approval_warnings(
        &self,
        request: &Request,
        approval: Approval,
    ) -> Result<Vec<Warning>> {
        let Request { identity, escalation, .. } = request;
        let mut warnings = Vec::new();
        if escalation.drafts.is_some() {
            return Ok(warnings);
        } else if escalation.capabilities().is_empty() {
            warnings.push(Warning::NothingToGrant);
        } else if escalation.call.is_none() && !escalation.from_process {
            warnings.push(Warning::NoCallNamed);
        }

        let runs_a_command =
            escalation.capabilities().iter().any(|it| it.resource.namespace == shell::NAMESPACE);
        if runs_a_command && let Some(waiver) = &escalation.waiver {
            warnings.extend(waiver.rules.iter().cloned().map(Warning::LiftedForTheCommand));
        }

        let mut acting = Acting::new(identity.actor.clone(), identity.purpose.clone());
        acting.session = Some(identity.session.clone());
        let is_for_one_call = escalation.call.is_some() && approval == Approval::Once;
        for capability in escalation.capabilities() {
            // Only an embedder knows its own names.
            if !self.project().is_embedded()
                && let Err(problem) = self.settings().check_capability(capability)
            {
                // The problem quotes the resource, which the agent chose.
                let has_backtick = capability.resource.to_string().contains('`');
                let problem =
                    if has_backtick { no_backticks(problem) } else { problem.to_string() };
                warnings.push(Warning::MisleadingCapability(problem));
            }
            if !is_for_one_call {
                warnings.extend(warnings_of_width(capability));
                warnings.extend(self.settings().unbound_tools(capability));
            }
            warnings.extend(self.refusals_by_policy(&acting, capability).await?);
        }

        // What lifts a rule holds under the view of the grant that it rests on. A delegate's
        // approval takes on its delegator's view, so the grant itself is worked out if it can be.
        if escalation.waiver.is_none() && self.holds_a_view(&identity.actor).await? {
            let kernel = self.kernel_builder().build().map_err(Error::failed)?;
            let approved = self.prepare_approval(&kernel, request, approval).await;
            let disclosing =
                approved.as_ref().map_or(escalation.capabilities(), |it| &it.capabilities);
            warnings.extend(self.views_exceeded_by(&identity.actor, disclosing).await?);
        }

        let waived = escalation.waiver.as_ref().map_or(&[][..], |waiver| &waiver.rules);
        warnings.retain(|warning| match warning {
            Warning::RefusedByPolicy { rule: Some(rule), .. } => !waived.contains(rule),
            _ => true,
        });
        Ok(warnings)
    }

    /// Grants exactly what a request asks for, and only for its purpose. `id` is as for
    /// [`request`](sharedos_admin::Owner::request). Show the [warnings](Self::approval_warnings) first. A
    /// request that offers drafts is answered by [`apply_drafts`](Self::apply_drafts) instead.
    pub async fn approve(&self, id: &str, approval: Approval) -> Result<Issued> {
        self.require_trust()?;
        self.approve_stored(&self.request(id).await?, approval).await
    }

    /// As [`approve`](Self::approve), for a request that has been looked up and shown. It fails
    /// unless that is, in every detail, one that waits.
    pub async fn approve_exactly(&self, request: &Request, approval: Approval) -> Result<Issued> {
        self.require_trust()?;
        let stored = self.request_as_shown(&fingerprint(request)).await?;
        self.approve_stored(&stored, approval).await
    }

    /// `request` has just been read from the store, under a trusted configuration.
    async fn approve_stored(&self, request: &Request, approval: Approval) -> Result<Issued> {
        if request.escalation.drafts.is_some() {
            return Err(Error::invalid("the request offers drafts, and asks for no grant"));
        }
        let mut warnings = self.approval_warnings(request, approval).await?;
        if self.needs_an_amount(request).await? && !matches!(approval, Approval::UpTo(..)) {
            return Err(Error::invalid(
                "the request names no call, so nothing would bound what is spent; \
                 give --for and --amount, or reject it and have the agent ask with `call`",
            ));
        }
        let kernel = self.kernel_builder().build().map_err(Error::failed)?;
        // Before the approval, which ends the wait.
        if self.is_awaited(request).await? == Some(false) {
            warnings.push(Warning::NotAwaited);
        }
        let grant = self.tenant.approve(&kernel, request, approval).await?;
        Ok(Issued { grant, warnings })
    }

    /// Whether `request` asks for something that spends amounts, without naming a call that would
    /// say how much. Only [`Approval::UpTo`] can answer it.
    pub(crate) async fn needs_an_amount(&self, request: &Request) -> Result<bool> {
        let (escalation, asked) = (&request.escalation, request.escalation.capabilities());
        if escalation.call.is_some() || escalation.from_process {
            return Ok(false);
        }
        if !self.project().is_embedded() {
            return Ok(asked.iter().any(|it| self.settings().reaches_an_amount(it)));
        }
        // An embedder's bindings are not known, but its grants show which actions have amounts.
        let grants = self.grants().await?.into_iter().flat_map(|record| record.grant);
        let mut bounded =
            grants.filter(|it| it.constraints.max_amount.is_some()).flat_map(|it| it.capabilities);
        Ok(bounded.any(|held| asked.iter().any(|it| share_an_action(it, &held))))
    }
}

fn warnings_of_width(capability: &Capability) -> Vec<Warning> {
    let resource = &capability.resource;
    let mut warnings = Vec::new();
    if capability.scope == Scope::Descendants && resource.path.is_empty() {
        warnings.push(Warning::WholeNamespace(resource.namespace.clone()));
    }
    if capability.actions.iter().any(|action| action.as_str() == "*") {
        warnings.push(Warning::EveryAction(resource.clone()));
    }
    warnings
}
