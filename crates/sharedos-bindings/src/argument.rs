//! The values of one argument.

use std::fmt::Display;

use serde_json::Value;
use sharedos_ports::HandlerError;

pub(crate) fn refuse(argument: &str, problem: impl Display) -> HandlerError {
    HandlerError::invalid_arguments(format!("{argument:?} {problem}"))
}

/// The values of an argument: none if it is absent, null or empty.
pub(crate) fn items<'a>(arguments: &'a Value, argument: &str) -> &'a [Value] {
    match arguments.get(argument) {
        None | Some(Value::Null) => &[],
        Some(Value::String(text)) if text.is_empty() => &[],
        Some(Value::Array(items)) => items,
        Some(item) => std::slice::from_ref(item),
    }
}

pub(crate) fn items_mut<'a>(arguments: &'a mut Value, argument: &str) -> &'a mut [Value] {
    match arguments.get_mut(argument) {
        None => &mut [],
        Some(Value::Array(items)) => items,
        Some(item) => std::slice::from_mut(item),
    }
}
