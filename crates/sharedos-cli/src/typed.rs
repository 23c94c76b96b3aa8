//! Reading what people type, and what their editors save.

use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use sharedos_ports::{InvalidValue, ResourcePath, ResourceRef, Timestamp};

use crate::failure::{Result, usage};
use crate::show;

/// The text of a file, in the encoding that its byte order mark names, or else UTF-8.
pub(crate) fn file(path: &Path) -> Result<String> {
    let (mut bytes, most) = (Vec::with_capacity(8 << 10), MAX_MESSAGE_BYTES as u64 + 1);
    let read = std::fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    let problem = match (read, encoding_rs::UTF_8.decode(&bytes)) {
        (Err(error), _) => error.to_string(),
        (Ok(size), _) if size > MAX_MESSAGE_BYTES => "it is over 16 MiB".to_owned(),
        (_, (_, _, true)) => "it is not UTF-8; save it as UTF-8".to_owned(),
        (_, (text, ..)) => return Ok(text.into_owned()),
    };
    Err(usage(format!("cannot read {}: {problem}", path.display())))
}

pub(crate) fn json_file<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    sharedos_ports::json::parse(file(path)?.as_bytes())
        .map_err(|error| usage(format!("{}: {error}", path.display())))
}

/// The arguments of a call.
pub(crate) fn arguments(text: &str) -> Result<serde_json::Value> {
    let example = r#"'{"path": "."}'"#;
    serde_json::from_str(text).map_err(|error| {
        usage(format!("the arguments are not JSON ({error}); write them like {example}"))
    })
}

pub(crate) fn name<T: FromStr>(text: &str) -> std::result::Result<T, T::Err> {
    text.trim().parse()
}

/// Also takes `files:src`, `files:/./src` and `files:/src/`.
pub(crate) fn resource(text: &str) -> std::result::Result<ResourceRef, InvalidValue> {
    let Some((namespace, path)) = text.trim().split_once(':') else { return text.parse() };
    let path = ResourcePath::new(path.split('/').filter(|segment| !matches!(*segment, "" | ".")))?;
    Ok(ResourceRef::new(namespace.parse()?, path))
}

pub(crate) fn duration(text: &str) -> std::result::Result<Duration, &'static str> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text.trim().parse().and_then(|span: jiff::Span| span.to_duration(days));
    let duration = span.ok().and_then(|span| Duration::try_from(span).ok());
    duration.filter(|it| !it.is_zero()).ok_or("write a length of time, such as 30m, 8h or 7d")
}

/// An instant, or a length of time before now.
pub(crate) fn past(text: &str) -> std::result::Result<Timestamp, String> {
    let ago = duration(text).map(|ago| Timestamp::now().saturating_sub(ago));
    ago.or_else(|_| name(text))
        .map_err(|error: InvalidValue| format!("{error}, or a length of time such as 2h"))
}

/// The item whose id is `prefix`, or else the only one whose id starts with it.
pub(crate) fn by_prefix<'a, T>(
    what: &str,
    prefix: &str,
    items: &'a [T],
    id: impl Fn(&T) -> &str,
) -> Result<&'a T> {
    let prefix = prefix.trim();
    let found: Vec<_> =
        items.iter().filter(|item| !prefix.is_empty() && id(item).starts_with(prefix)).collect();
    match (found.iter().find(|item| id(item) == prefix), &*found) {
        (Some(item), _) | (_, [item]) => Ok(item),
        (_, []) => Err(format!("no {what} has an id that starts with {prefix:?}").into()),
        _ => {
            let some = show::list(found.iter().take(5).map(|item| id(item)), ", ");
            Err(usage(format!(
                "more than one {what} starts with {prefix:?}; type more of it: {some}"
            )))
        }
    }
}
