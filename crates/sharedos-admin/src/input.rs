//! Reading what people type, and what their editors save.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use sharedos_files::{Files, read_text};
use sharedos_ports::{
    Action, AuditOutcome, Period, ReadWrite, ResourcePath, ResourceRef, Timestamp,
};

use crate::error::{Error, Result};
use crate::lookup::one_of;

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

/// The actions of a comma list, in which `@read` stands for those that only look at files and
/// `@write` for those that change them.
pub fn parse_actions(list: &str) -> Result<Vec<Action>> {
    let mut actions = Vec::new();
    for word in list.split(',').map(str::trim) {
        let named = if word.starts_with('@') {
            group_of_actions(word)?
        } else {
            vec![Action::new(word).map_err(Error::invalid)?]
        };
        for action in named {
            if !actions.contains(&action) {
                actions.push(action);
            }
        }
    }
    Ok(actions)
}

fn group_of_actions(name: &str) -> Result<Vec<Action>> {
    /// Each action of the file tools, and whether its tool only looks.
    static DECLARED: LazyLock<Vec<(Action, bool)>> = LazyLock::new(|| {
        let mut all = Vec::new();
        for tool in Files::per_context(|_| Err("only the definitions are read".into())).tools() {
            let only_looks = tool.definition().read_write == ReadWrite::Read;
            all.extend(tool.definition().declared().map(|it| (it.action.clone(), only_looks)));
        }
        all
    });
    one_of("group of actions", name, ["@read", "@write"])?;
    let is_reading = |action: &Action| DECLARED.contains(&(action.clone(), true));
    let all = DECLARED.iter().map(|(action, _)| action.clone());
    Ok(all.filter(|action| is_reading(action) == (name == "@read")).collect())
}
