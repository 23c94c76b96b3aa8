//! Why a connection was not made, in words for the program that asked.

use std::io;

use hyper::StatusCode;
use sharedos_kernel::Answer;
use sharedos_ports::{
    Address, Denial, EscalationStatus, InvalidValue, ReasonCode, Receipt, ResourceRef,
};

use crate::linux::pause::Transient;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0}")]
    Malformed(&'static str),
    #[error(transparent)]
    Invalid(#[from] InvalidValue),
    #[error("connect on {resource} is refused ({reason}). {remedy}")]
    Denied { resource: ResourceRef, reason: ReasonCode, remedy: String },
    #[error("connect on {resource} is refused ({reason}). {}", reason.meaning())]
    Undecided { resource: ResourceRef, reason: ReasonCode },
    #[error("the host cannot be reached: {0}")]
    Unreachable(#[from] io::Error),
}

impl Transient for Refusal {
    fn is_undecided(&self) -> bool {
        match self {
            Self::Undecided { .. } => true,
            Self::Unreachable(error) => error.is_undecided(),
            _ => false,
        }
    }
}

impl Refusal {
    pub(super) fn by_kernel(actor: &Address, resource: &ResourceRef, denial: Denial) -> Self {
        if Answer::from(&denial) == Answer::Unknown {
            return Self::Undecided { resource: resource.clone(), reason: denial.reason };
        }
        let remedy = match (&denial.reason, &denial.metadata.rule) {
            (_, Some(rule)) if !denial.metadata.ask.is_empty() => {
                format!("The rule {rule} asks about it, so an approval can help.")
            }
            (_, Some(rule)) => format!("The rule {rule} forbids it, whatever is granted."),
            (ReasonCode::NoMatchingGrant | ReasonCode::GrantExhausted, None) => {
                format!("To allow it: {}", grant_command(actor, resource))
            }
            (reason, None) => reason.meaning().to_owned(),
        };
        Self::Denied { resource: resource.clone(), reason: denial.reason, remedy }
    }

    /// Tells of the request that was filed for the connection, if one was.
    pub(super) fn with_request(mut self, request: Option<Receipt>) -> Self {
        if let (Self::Denied { remedy, .. }, Some(Receipt { id, status, reason, .. })) =
            (&mut self, request)
        {
            match status {
                EscalationStatus::Pending => {
                    *remedy =
                        format!("An approval can help, and is asked for: sharedos approve {id}");
                }
                EscalationStatus::Rejected => {
                    let why = reason.map(|reason| format!(": {reason:?}")).unwrap_or_default();
                    *remedy = format!("The request {id} was rejected{why}.");
                }
                EscalationStatus::Approved => {
                    *remedy = format!("The request {id} has been approved; try again.");
                }
                _ => {}
            }
        }
        self
    }

    pub(super) fn private_address(actor: &Address, resource: &ResourceRef) -> Self {
        let remedy = format!(
            "It is not on the public internet, so a grant must name this very address and port: {}",
            grant_command(actor, resource)
        );
        Self::Denied { resource: resource.clone(), reason: private_address(), remedy }
    }

    pub(super) fn store_address(resource: &ResourceRef) -> Self {
        let remedy = "The grants and the audit trail are kept there, so no grant opens it.".into();
        Self::Denied { resource: resource.clone(), reason: store_address(), remedy }
    }

    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Malformed(_) | Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Denied { .. } | Self::Undecided { .. } => StatusCode::FORBIDDEN,
            Self::Unreachable(error) if error.kind() == io::ErrorKind::TimedOut => {
                StatusCode::GATEWAY_TIMEOUT
            }
            Self::Unreachable(_) => StatusCode::BAD_GATEWAY,
        }
    }
}

pub(super) fn private_address() -> ReasonCode {
    ReasonCode::custom("private_address")
}

pub(super) fn store_address() -> ReasonCode {
    ReasonCode::custom("store_address")
}

fn grant_command(actor: &Address, resource: &ResourceRef) -> String {
    format!("sharedos grant {actor} connect {resource}")
}
