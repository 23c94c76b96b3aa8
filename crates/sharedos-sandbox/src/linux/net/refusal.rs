//! Why a connection was not made or a request not sent, in words for the program that asked.

use std::io;

use http_body_util::{BodyExt, Full};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::json;
use sharedos_kernel::{Answer, RefusedCall};
use sharedos_ports::{
    Address, Denial, EscalationStatus, InvalidValue, ReasonCode, Receipt, Requirement,
};

use super::passage::Body;
use crate::linux::pause::Transient;

#[derive(Debug, thiserror::Error)]
pub(in crate::linux) enum Refusal {
    #[error("{0}")]
    Malformed(&'static str),
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    #[error("{} on {} is refused ({}). {}", .0.wanted.action, .0.wanted.resource, .0.reason, .0.remedy)]
    Denied(Box<Denied>),
    #[error("the host cannot be reached: {0}")]
    Unreachable(#[from] io::Error),
    #[error("{0}")]
    BadGateway(String),
    /// The host has closed a kept connection as a request went out. The client's own is closed in
    /// turn, since only the client can tell whether to send that again.
    #[error("the host has closed the connection")]
    Dropped,
}

#[derive(Debug)]
pub(in crate::linux) struct Denied {
    wanted: Requirement,
    reason: ReasonCode,
    remedy: String,
    state: State,
}

#[derive(Debug, PartialEq)]
enum State {
    Refused,
    /// Only rules that ask refuse it.
    Approvable,
    /// A person has been asked to lift those.
    Pending,
    Undecided,
}

impl Transient for Refusal {
    fn is_undecided(&self) -> bool {
        match self {
            Self::Denied(denied) => denied.state == State::Undecided,
            Self::Unreachable(error) => error.is_undecided(),
            _ => false,
        }
    }
}

impl Refusal {
    pub(in crate::linux) fn denied(
        wanted: &Requirement,
        reason: ReasonCode,
        remedy: String,
    ) -> Self {
        Self::Denied(Box::new(Denied {
            wanted: wanted.clone(),
            reason,
            remedy,
            state: State::Refused,
        }))
    }

    pub(in crate::linux) fn by_kernel(
        actor: &Address,
        wanted: &Requirement,
        denial: Denial,
    ) -> Self {
        let (state, remedy) = match (&denial.reason, &denial.metadata.rule) {
            (reason, _) if Answer::from(&denial) == Answer::Unknown => {
                (State::Undecided, reason.meaning().to_owned())
            }
            (_, Some(rule)) if !denial.metadata.ask.is_empty() => (
                State::Approvable,
                format!("The rule {rule} asks about it, so an approval can help."),
            ),
            (_, Some(rule)) => {
                (State::Refused, format!("The rule {rule} forbids it, whatever is granted."))
            }
            (ReasonCode::NoMatchingGrant | ReasonCode::GrantExhausted, None) => {
                (State::Refused, format!("To allow it: {}", grant_command(actor, wanted)))
            }
            (reason, None) => (State::Refused, reason.meaning().to_owned()),
        };
        Self::Denied(Box::new(Denied {
            wanted: wanted.clone(),
            reason: denial.reason,
            remedy,
            state,
        }))
    }

    pub(in crate::linux) fn of_call(
        actor: &Address,
        RefusedCall { wanted, denial, request, .. }: RefusedCall,
    ) -> Self {
        let refusal = Self::by_kernel(actor, &wanted, denial);
        match request.transpose() {
            Ok(request) => refusal.with_request(request),
            Err(problem) => refusal.saying(&format!("No request was filed: {problem}")),
        }
    }

    /// What the kernel has refused.
    pub(super) fn wanted(&self) -> Option<&Requirement> {
        if let Self::Denied(denied) = self { Some(&denied.wanted) } else { None }
    }

    pub(super) fn lacks_a_grant(&self) -> bool {
        use ReasonCode::{GrantExhausted, NoMatchingGrant};
        matches!(self, Self::Denied(it) if matches!(it.reason, NoMatchingGrant | GrantExhausted))
    }

    /// Whether only rules that ask refuse it, and a person has yet to answer.
    pub(in crate::linux) fn is_pending(&self) -> bool {
        matches!(self, Self::Denied(denied) if denied.state == State::Pending)
    }

    pub(super) fn saying(mut self, more: &str) -> Self {
        if let Self::Denied(denied) = &mut self {
            denied.remedy = format!("{}\n{more}", denied.remedy);
        }
        self
    }

    /// Tells of the request that was filed for it, if one was.
    pub(in crate::linux) fn with_request(mut self, request: Option<Receipt>) -> Self {
        let (Self::Denied(denied), Some(Receipt { id, status, reason, .. })) = (&mut self, request)
        else {
            return self;
        };
        let news = match status {
            EscalationStatus::Pending => {
                if denied.state == State::Approvable {
                    denied.state = State::Pending;
                }
                format!("An approval is asked for. Try again after: sharedos approve {id}")
            }
            EscalationStatus::Rejected => {
                let why = reason.map(|reason| format!(": {reason:?}")).unwrap_or_default();
                denied.remedy = format!("The request {id} was rejected{why}.");
                return self;
            }
            EscalationStatus::Approved => format!("The request {id} has been approved; try again."),
            _ => return self,
        };
        self.saying(&news)
    }

    pub(super) fn private_address(actor: &Address, wanted: &Requirement) -> Self {
        let why = match wanted.least_depth {
            1 => "Its name does not resolve on this machine, so a grant must name this very host",
            _ => {
                "It is not on the public internet, so a grant must name this very address and port"
            }
        };
        Self::denied(wanted, private_address(), format!("{why}: {}", grant_command(actor, wanted)))
    }

    pub(super) fn store_address(wanted: &Requirement) -> Self {
        let remedy = "The grants and the audit trail are kept there, so no grant opens it.".into();
        Self::denied(wanted, store_address(), remedy)
    }

    /// The HTTP answer. A client of an API shows an error only if that is JSON with a key it knows.
    pub(super) fn to_response(&self, as_json: bool) -> Response<Body> {
        let message = format!("sharedos: {self}");
        let (kind, text) = match as_json {
            true => {
                ("application/json", json!({ "message": message, "error": message }).to_string())
            }
            false => ("text/plain; charset=utf-8", message),
        };
        let body = Full::from(text + "\n").map_err(|never| match never {});
        let mut response = Response::new(body.boxed_unsync());
        *response.status_mut() = self.status();
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::Malformed(_) | Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Denied(_) => StatusCode::FORBIDDEN,
            Self::Unreachable(error) if error.kind() == io::ErrorKind::TimedOut => {
                StatusCode::GATEWAY_TIMEOUT
            }
            Self::Unreachable(_) | Self::BadGateway(_) | Self::Dropped => StatusCode::BAD_GATEWAY,
        }
    }
}

pub(super) fn private_address() -> ReasonCode {
    ReasonCode::custom("private_address")
}

pub(super) fn store_address() -> ReasonCode {
    ReasonCode::custom("store_address")
}

/// The path is the program's own text, and a person may paste this into a shell.
fn grant_command(actor: &Address, wanted: &Requirement) -> String {
    let words = [actor.to_string(), wanted.action.to_string(), wanted.resource.to_string()];
    let words = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    format!("sharedos grant {words}")
}
