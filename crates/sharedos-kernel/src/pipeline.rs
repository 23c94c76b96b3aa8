//! The way of every operation: admit, run, release, record. Start reading at [`mediate()`].

mod abridge;
mod admit;
mod clock;
mod detach;
mod effect;
mod failure;
mod intent;
mod kind;
mod labels;
mod mediate;
mod ports;
mod record;
mod recorder;
mod release;
mod replay;
mod rounds;
mod running;
mod turn;

pub(crate) use abridge::abridge;
pub use admit::Permit;
pub(crate) use admit::{Caller, admit, raise_labels};
pub(crate) use detach::detach;
pub(crate) use effect::{Effect, Plan};
pub(crate) use failure::{Failure, into_outcome};
pub(crate) use intent::{Intent, Matter};
pub(crate) use kind::{ESCALATION_KEY, Kind};
pub(crate) use labels::{Labels, labels_of_session};
pub(crate) use mediate::{Ended, Operation, mediate};
pub(crate) use ports::Ports;
pub(crate) use record::{Backlog, Record, Subject};
pub(crate) use release::{Contract, EffectError, Form, Provider};
pub(crate) use replay::{ReplayRequest, Stamp};
pub(crate) use running::Running;
pub(crate) use turn::{Basis, TurnState};
