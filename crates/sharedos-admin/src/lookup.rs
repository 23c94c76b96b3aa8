//! Finding what a person meant by a name, or by the start of an id.

use crate::error::{Error, ErrorKind, Result};
use crate::text::list;

/// Fails, with the nearest spelling, unless `name` is one of `known`.
pub fn one_of(what: &str, name: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Result {
    let known: Vec<_> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    if known.contains(&name) {
        return Ok(());
    }
    Err(Error::invalid(match nearest(name, &known) {
        Some(nearest) => format!("there is no {what} {name:?}; the nearest is {nearest:?}"),
        None => format!("there is no {what} {name:?}"),
    }))
}

/// The one of `known` that is spelt most like `name`.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let typed: String = name.to_lowercase().chars().take(256).collect();
    let distance = |known: &&str| strsim::damerau_levenshtein(&typed, &known.to_lowercase());
    known.iter().copied().min_by_key(distance)
}

/// The item whose id is `prefix`, or else the only one whose id starts with it.
pub(crate) fn by_prefix<'a, T>(
    what: &str,
    prefix: &str,
    items: &'a [T],
    id_of: impl Fn(&T) -> &str,
) -> Result<&'a T> {
    let prefix = prefix.trim();
    if let Some(exact) = items.iter().find(|item| id_of(item) == prefix) {
        return Ok(exact);
    }
    let found: Vec<_> =
        items.iter().filter(|item| !prefix.is_empty() && id_of(item).starts_with(prefix)).collect();
    match found.as_slice() {
        [only] => Ok(only),
        [] => Err(Error::new(
            ErrorKind::NotFound,
            format!("no {what} has an id that starts with {prefix:?}"),
        )),
        several => {
            let ids = list(several.iter().take(5).map(|item| id_of(item)), ", ");
            Err(Error::invalid(format!(
                "more than one {what} starts with {prefix:?}; type more of it: {ids}"
            )))
        }
    }
}
