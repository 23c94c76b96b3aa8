//! The values of arguments, as people type them.

use std::str::FromStr;

use sharedos_host::input::parse_duration;
pub(crate) use sharedos_host::input::parse_resource as resource;
use sharedos_ports::{ArgumentSchema, Period, Timestamp};

use crate::failure::{Result, usage};

pub(crate) fn name<T: FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}

/// An instant, or a length of time before now.
pub(crate) fn past_time(text: &str) -> Result<Timestamp, String> {
    match parse_duration(text) {
        Ok(ago) => Ok(Timestamp::now().saturating_sub(ago)),
        Err(_) => name(text).map_err(|error| format!("{error}, or a length of time such as 2h")),
    }
}

pub(crate) fn period(text: &str) -> Result<Period, String> {
    let length = parse_duration(text).map_err(|error| error.to_string())?;
    Period::try_from(length).map_err(|error| error.problem().to_owned())
}

pub(crate) fn schema(text: &str) -> Result<ArgumentSchema, String> {
    let example = r#"'{"required": ["to"], "properties": {"to": {"const": "bo"}}}'"#;
    let written = sharedos_ports::json::parse(text.as_bytes())
        .map_err(|error| format!("it is not sound JSON ({error}); write it like {example}"))?;
    ArgumentSchema::new(written).map_err(|error| error.problem().to_owned())
}

pub(crate) fn call_arguments(text: &str) -> Result<serde_json::Value> {
    let example = r#"'{"path": "."}'"#;
    sharedos_ports::json::parse(text.as_bytes()).map_err(|error| {
        if error.is_syntax() {
            usage(format!("the arguments are not JSON ({error}); write them like {example}"))
        } else {
            usage(format!("in the arguments, {error}"))
        }
    })
}
