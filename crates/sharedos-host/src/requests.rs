//! Answering agents' requests for authority.

mod notify;
mod review;

use std::sync::Arc;
use std::time::Duration;

use sharedos_kernel::{Approval, ApprovalError};
use sharedos_ports::limits::MAX_REASON_CHARS;
use sharedos_ports::{Capability, CapabilityGrant, Digest, Scope};
use sharedos_store::sql::Request;

pub use self::review::RequestReview;
use crate::error::{Error, ErrorKind, Result};
use crate::grants::Issued;
use crate::host::{Acting, Host};
use crate::lookup::by_prefix;
use crate::warning::Warning;

const TIME_FOR_A_PROCESS: Duration = Duration::from_hours(1);

/// What a plain yes to `request` allows: one use, or for a process an hour.
pub fn default_approval(request: &Request) -> Approval {
    if request.escalation.from_process { Approval::For(TIME_FOR_A_PROCESS) } else { Approval::Once }
}

impl Host {
    /// The requests that wait for the owner's answer.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        let mut requests = self.store.requests(&self.settings().tenant).await?;
        requests.retain(|request| request.identity.owner == self.settings().owner);
        Ok(requests)
    }

    /// The pending request with this id or `capreq-` id, or with one that starts so.
    ///
    /// It may be one that a process has since replaced with a request for more paths.
    pub async fn request(&self, id: &str) -> Result<Request> {
        let mut requests = self.answerable_requests().await?;
        let id = id.trim();
        if !id.starts_with("capreq-") {
            let found = by_prefix("pending request", id, &requests, |it| it.escalation.id.as_str());
            return found.cloned();
        }
        // It names the needs alone, which calls with different arguments can share.
        requests.retain(|request| {
            let asked = request.escalation.requested_authority.as_ref();
            asked.is_some_and(|asked| asked.id.as_str().starts_with(id))
        });
        if requests.len() > 1 {
            return Err(Error::invalid(format!(
                "more than one pending request has the needs {id:?}; \
                 give the id that `sharedos requests` shows"
            )));
        }
        let missing = format!("no pending request has an id that starts with {id:?}");
        requests.pop().ok_or_else(|| Error::new(ErrorKind::NotFound, missing))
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
        if escalation.capabilities().is_empty() {
            warnings.push(Warning::NothingToGrant);
        } else if escalation.call.is_none() && !escalation.from_process {
            warnings.push(Warning::NoCallNamed);
        }

        let runs_a_command =
            escalation.capabilities().iter().any(|it| it.resource.namespace == "shell");
        if runs_a_command && let Some(waiver) = &escalation.waiver {
            warnings.extend(waiver.rules.iter().cloned().map(Warning::LiftedForTheCommand));
        }

        let mut acting = Acting::new(identity.actor.clone(), identity.purpose.clone());
        acting.session = Some(identity.session.clone());
        let is_for_one_call = escalation.call.is_some() && approval == Approval::Once;
        for capability in escalation.capabilities() {
            if let Err(problem) = self.settings().check_capability(capability) {
                warnings.push(Warning::MisleadingCapability(problem.to_string()));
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
            let approved = self.grant_for(request, approval).await;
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
    /// [`request`](Self::request). Show the [warnings](Self::approval_warnings) first.
    pub async fn approve(&self, id: &str, approval: Approval) -> Result<Issued> {
        self.require_trust()?;
        self.approve_stored(&self.request(id).await?, approval).await
    }

    /// The pending request with this [fingerprint](RequestReview::fingerprint).
    pub async fn request_as_shown(&self, fingerprint: &Digest) -> Result<Request> {
        let mut requests = self.answerable_requests().await?.into_iter();
        requests.find(|request| review::fingerprint(request) == *fingerprint).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                "that request has been answered already, or has expired",
            )
        })
    }

    async fn answerable_requests(&self) -> Result<Vec<Request>> {
        let mut requests = self.requests().await?;
        let superseded = self.store.superseded_requests(&self.settings().tenant).await?;
        let owner = &self.settings().owner;
        requests.extend(superseded.into_iter().filter(|it| it.identity.owner == *owner));
        Ok(requests)
    }

    /// As [`approve`](Self::approve), for a request that has been looked up and shown. It fails
    /// unless that is, in every detail, one that waits.
    pub async fn approve_exactly(&self, request: &Request, approval: Approval) -> Result<Issued> {
        self.require_trust()?;
        let stored = self.request_as_shown(&review::fingerprint(request)).await?;
        self.approve_stored(&stored, approval).await
    }

    /// `request` has just been read from the store, under a trusted configuration.
    async fn approve_stored(&self, request: &Request, approval: Approval) -> Result<Issued> {
        let warnings = self.approval_warnings(request, approval).await?;
        if self.needs_an_amount(request) && !matches!(approval, Approval::UpTo(..)) {
            return Err(Error::invalid(
                "the request names no call, so nothing would bound what is spent; \
                 give --for and --amount, or reject it and have the agent ask with `call`",
            ));
        }
        let grant = self.grant_for(request, approval).await?;
        self.store.approve(request, grant.clone(), &self.operator()).await?;
        Ok(Issued { grant, warnings })
    }

    /// Whether `request` asks for something that spends amounts, without naming a call that would
    /// say how much. Only [`Approval::UpTo`] can answer it.
    pub(crate) fn needs_an_amount(&self, Request { escalation, .. }: &Request) -> bool {
        escalation.call.is_none()
            && !escalation.from_process
            && escalation.capabilities().iter().any(|it| self.settings().reaches_an_amount(it))
    }

    /// Turns a request down, and returns it. `id` is as for [`request`](Self::request).
    pub async fn reject(&self, id: &str) -> Result<Request> {
        self.reject_because(id, "").await
    }

    /// As [`reject`](Self::reject). The agent is told `reason`, which stays off the record.
    pub async fn reject_because(&self, id: &str, reason: &str) -> Result<Request> {
        let request = self.request(id).await?;
        self.reject_exactly(&request, reason).await?;
        Ok(request)
    }

    /// As [`reject_because`](Self::reject_because), for a request that has been looked up and shown.
    pub async fn reject_exactly(&self, request: &Request, reason: &str) -> Result {
        let reason = reason.trim();
        if reason.chars().count() > MAX_REASON_CHARS {
            let problem = format!("a reason has at most {MAX_REASON_CHARS} characters");
            return Err(Error::invalid(problem));
        }
        let reason = Some(reason).filter(|reason| !reason.is_empty());
        Ok(self.store.reject(request, reason, &self.operator()).await?)
    }

    async fn grant_for(&self, request: &Request, approval: Approval) -> Result<CapabilityGrant> {
        let asker = &request.identity;
        let mut acting = Acting::new(asker.actor.clone(), asker.purpose.clone());
        acting.via = Some(asker.authority.clone());
        acting.session = Some(asker.session.clone());
        let mut context = self.context_with_all_namespaces(&acting);
        context.trace_id = asker.trace_id.clone();
        context.now = request.escalation.requested_at;

        // Every grant of a project names the owner in each capability.
        let mut escalation = request.escalation.clone();
        if let Some(asked) = &mut escalation.requested_authority {
            for capability in &mut Arc::make_mut(asked).capabilities {
                capability.resource.owner = Some(asker.owner.clone());
            }
        }

        let kernel = self.kernel_builder().build().map_err(Error::failed)?;
        let grant = kernel.approve(&escalation, &context, approval).await;
        kernel.settled().await;
        grant.map_err(with_remedy)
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

fn with_remedy(error: ApprovalError) -> Error {
    let (kind, remedy) = match &error {
        ApprovalError::NothingAsked => {
            (ErrorKind::Invalid, "; use `sharedos grant`, then `sharedos reject`")
        }
        ApprovalError::AmountNeeded => (ErrorKind::Invalid, ", with --amount"),
        ApprovalError::TimeNeeded | ApprovalError::NotForAlways => {
            (ErrorKind::Invalid, ", with --for")
        }
        ApprovalError::Unsupported(_) => (ErrorKind::Denied, "; give them one with --delegable 1"),
        ApprovalError::Unavailable(_) => (ErrorKind::FailedClosed, ""),
        _ => (ErrorKind::Invalid, ""),
    };
    Error::new(kind, format!("{error}{remedy}"))
}
