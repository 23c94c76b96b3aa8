//! Reading what people type, and what their editors save.

use std::path::Path;
use std::time::Duration;

use sharedos_files::read_text;
use sharedos_ports::{AuditOutcome, Period, ResourcePath, ResourceRef, Timestamp};

use crate::error::{Error, Result};

/// The JSON in a file of up to 16 MiB, which may start with a byte order mark.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    sharedos_ports::json::parse(read_text(path).map_err(Error::invalid)?.as_bytes())
        .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))
}

/// A resource, such as `files:/src`. It also takes `files:src`, `files:/./src` and `files:/src/`.
pub fn parse_resource(text: &str) -> Result<ResourceRef> {
    let Some((namespace, path)) = text.trim().split_once(':') else {
        return text.parse().map_err(Error::invalid);
    };
    let segments = path.split('/').filter(|segment| !matches!(*segment, "" | "."));
    let path = ResourcePath::new(segments).map_err(Error::invalid)?;
    Ok(ResourceRef::new(namespace.parse().map_err(Error::invalid)?, path))
}

/// A positive length of time, such as `30m`, `8h` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    match length_of_time(text) {
        Some(duration) if !duration.is_zero() => Ok(duration),
        _ => Err(Error::invalid("write a length of time, such as 30m, 8h or 7d")),
    }
}

/// As [`parse_duration`], but it may be zero.
pub fn length_of_time(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.trim().parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// An instant, or a length of time before now.
pub fn parse_past_time(text: &str) -> Result<Timestamp> {
    match parse_duration(text) {
        Ok(ago) => Ok(Timestamp::now().saturating_sub(ago)),
        Err(_) => text
            .trim()
            .parse()
            .map_err(|error| Error::invalid(format!("{error}, or a length of time such as 2h"))),
    }
}

/// The length of a grant's window, such as `1d`.
pub fn parse_period(text: &str) -> Result<Period> {
    Period::try_from(parse_duration(text)?).map_err(|error| Error::invalid(error.problem()))
}

/// How something ended, such as `failed`.
pub fn parse_outcome(text: &str) -> Result<AuditOutcome> {
    serde_json::from_value(text.trim().to_lowercase().into()).map_err(|_| {
        Error::invalid("write succeeded, denied, failed, escalated, interrupted or allowed")
    })
}

/// The arguments of a call, as JSON.
pub fn parse_arguments(text: &str) -> Result<serde_json::Value> {
    let example = r#"'{"path": "."}'"#;
    sharedos_ports::json::parse(text.as_bytes()).map_err(|error| {
        if error.is_syntax() {
            Error::invalid(format!(
                "the arguments are not JSON ({error}); write them like {example}"
            ))
        } else {
            Error::invalid(format!("in the arguments, {error}"))
        }
    })
}
