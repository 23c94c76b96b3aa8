//! Reading what people type, and what their editors save.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::{Date, Time};
use sharedos_files::{Files, read_text};
use sharedos_kernel::model_name;
use sharedos_ports::{
    Action, AuditOutcome, Period, ReadWrite, ResourcePath, ResourceRef, ShortName, Timestamp,
    ToolName,
};

use crate::error::{Error, Result};
use crate::lookup::one_of;

/// Of the hash that ends some names for models, with the mark before it.
const HASH_LENGTH: usize = 18;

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

/// An instant, a length of time before now, or a time of today, a date or both in the local zone.
/// A date by itself stands for its start.
pub fn parse_past_time(text: &str) -> Result<Timestamp> {
    let text = text.trim();
    // First, since `08:10:00` would also pass for a length of time.
    if let Some(local) = local_time(text) {
        return Ok(local);
    }
    match parse_duration(text) {
        Ok(ago) => Ok(Timestamp::now().saturating_sub(ago)),
        Err(_) => text.parse().map_err(|_| {
            Error::invalid(
                "write a length of time such as 2h, or a time such as 08:10, 2026-06-01, \
                 \"2026-06-01 08:10\" or 2026-06-01T08:10:00Z",
            )
        }),
    }
}

fn local_time(text: &str) -> Option<Timestamp> {
    // By exact formats, since jiff's own would take an offset and ignore it.
    let clock = |text| ["%H:%M", "%H:%M:%S"].iter().find_map(|it| Time::strptime(it, text).ok());
    // A year of two digits would be taken for one of the first century.
    let date = |text| Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= 1000);
    let now = jiff::ZonedDateTime::now();
    let (date, time) = match text.split_once([' ', 'T', 't']) {
        Some((day, time)) => (date(day)?, clock(time.trim_start())?),
        None if text.contains(':') => (now.date(), clock(text)?),
        None => (date(text)?, Time::midnight()),
    };
    Some(now.time_zone().to_timestamp(date.to_datetime(time)).ok()?.into())
}

/// A tool, by its own name or by the one that an agent sees: `files.read`, `files_read` or
/// `mcp__sharedos__files_read`. After `=`, a name is taken as it is.
pub fn parse_tool(text: &str) -> Result<ToolName> {
    let text = text.trim();
    let own = text.strip_prefix('=').map(str::to_owned).or_else(|| own_name(text));
    own.as_deref().unwrap_or(text).parse().map_err(Error::invalid)
}

/// The name of the tool that a model is shown as `shown`.
fn own_name(shown: &str) -> Option<String> {
    let after_prefix = shown.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    let shown = after_prefix.map_or(shown, |(_, name)| name);
    // A name that could be read back in two ways ends in a hash, which tells the right guess.
    let without_hash = shown.get(..shown.len().saturating_sub(HASH_LENGTH)).unwrap_or_default();
    let mut guesses = Vec::new();
    for stem in [shown, without_hash] {
        guesses.push((stem.to_owned(), "host"));
        for (separator, source) in [("__", "mcp"), ("_", "host")] {
            for (at, _) in stem.match_indices(separator) {
                let (namespace, rest) = (stem.get(..at)?, stem.get(at + separator.len()..)?);
                guesses.push((format!("{namespace}.{rest}"), source));
            }
        }
    }
    let fits = |name: &str, source| model_name(name, &ShortName::literal(source)) == shown;
    guesses.into_iter().find(|(name, source)| fits(name, source)).map(|(name, _)| name)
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
