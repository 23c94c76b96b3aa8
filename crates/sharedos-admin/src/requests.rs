//! Answering agents' requests for authority.

use std::sync::Arc;
use std::time::Duration;

use sharedos_files::journal::file_at;
use sharedos_kernel::{Approval, ApprovalError, Kernel};
use sharedos_ports::limits::MAX_REASON_CHARS;
use sharedos_ports::{Action, CapabilityGrant, CapabilityRequest, Digest, Requirement};
use sharedos_store::sql::Request;

use crate::error::{Error, ErrorKind, Result};
use crate::lookup::by_prefix;
use crate::owner::Owner;

const TIME_FOR_A_PROCESS: Duration = Duration::from_hours(1);

/// What a plain yes to `request` allows: one use, or for a process an hour.
pub fn default_approval(request: &Request) -> Approval {
    if request.escalation.from_process { Approval::For(TIME_FOR_A_PROCESS) } else { Approval::Once }
}

/// A hash of all that a request says. An agent can choose a request's id, but not this.
pub fn fingerprint(request: &Request) -> Digest {
    Digest::of_bytes(serde_json::json!(request).to_string())
}

impl Owner {
    /// The requests that wait for the owner's answer.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        let mut requests = self.store.requests(&self.id).await?;
        requests.retain(|request| request.identity.owner == self.owner);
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

    /// The pending request with this [`fingerprint`].
    pub async fn request_as_shown(&self, shown: &Digest) -> Result<Request> {
        let mut requests = self.answerable_requests().await?.into_iter();
        requests.find(|request| fingerprint(request) == *shown).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                "that request has been answered already, or has expired",
            )
        })
    }

    pub(crate) async fn answerable_requests(&self) -> Result<Vec<Request>> {
        let mut requests = self.requests().await?;
        let superseded = self.store.superseded_requests(&self.id).await?;
        let owner = &self.owner;
        requests.extend(superseded.into_iter().filter(|it| it.identity.owner == *owner));
        Ok(requests)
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
        let request = self.for_the_record(request, |_| true);
        Ok(self.store.reject(&request, reason, &self.operator()).await?)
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

    /// Grants what a pending request asks for. `request` must have been read from this tenant, and
    /// `kernel` must decide by its grants.
    pub async fn approve(
        &self,
        kernel: &Kernel,
        request: &Request,
        approval: Approval,
    ) -> Result<CapabilityGrant> {
        self.check_guard()?;
        let grant = self.prepare_approval(kernel, request, approval).await?;
        self.approve_with(request, grant.clone()).await?;
        Ok(grant)
    }

    /// Answers `request` with the `grant` that [`prepare_approval`](Self::prepare_approval) gave for it.
    pub async fn approve_with(&self, request: &Request, grant: CapabilityGrant) -> Result {
        self.check_guard()?;
        Ok(self.store.approve(request, grant, &self.operator()).await?)
    }

    /// The grant that [`approve`](Self::approve) would issue. Nothing is granted.
    pub async fn prepare_approval(
        &self,
        kernel: &Kernel,
        request: &Request,
        approval: Approval,
    ) -> Result<CapabilityGrant> {
        let asker = &request.identity;
        let mut context = self.context_of(asker);
        context.now = request.escalation.requested_at;

        // Every grant of a tenant names the owner in each capability.
        let mut escalation = request.escalation.clone();
        if let Some(asked) = &mut escalation.requested_authority {
            for capability in &mut Arc::make_mut(asked).capabilities {
                capability.resource.owner = Some(asker.owner.clone());
            }
        }

        let grant = kernel.approve(&escalation, &context, approval).await;
        kernel.settled().await;
        grant.map_err(with_remedy)
    }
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
    Error::new(kind, error).for_the_command(remedy)
}
