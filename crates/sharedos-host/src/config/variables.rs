//! The keys `env` and `pass_env`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Deserializer, de};
use sharedos_admin::{Error, Result};
use sharedos_clients::references;
use sharedos_sandbox::OWN_VARIABLES;
use toml::Value;

/// Reads a table `env`, in which people write `CI = true` and `PORT = 3000`.
pub(super) fn values<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let as_text = |(name, value): (String, Value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Boolean(flag) => Ok((name, flag.to_string())),
        Value::Integer(number) => Ok((name, number.to_string())),
        // As a number, 3.10 is 3.1.
        _ => Err(de::Error::custom(format!("put the value of {name} in quotes"))),
    };
    BTreeMap::deserialize(from)?.into_iter().map(as_text).collect()
}

/// Refuses a reference in the sandbox's `env` that would stay as it is written.
pub(super) fn check_references(passed: &[String], written: &BTreeMap<String, String>) -> Result {
    let is_known = |name: &&str| OWN_VARIABLES.contains(name) || passed.iter().any(|it| it == name);
    if let Some(name) =
        written.values().flat_map(|it| references::names(it)).find(|it| !is_known(it))
    {
        return Err(Error::invalid(format!(
            "`env` refers to ${{{name}}}, which commands do not get; add {name:?} to `pass_env`"
        )));
    }
    let path = written.get("PATH").map_or("", String::as_str);
    match OWN_VARIABLES.iter().find(|name| path.contains(&format!("${name}"))) {
        Some(name) => Err(Error::invalid(format!("in `env`, write ${name} as ${{{name}}}"))),
        None => Ok(()),
    }
}

/// The variables of this process that are `passed` on, and then those that are `written` out. In
/// those, `${NAME}` stands for one that is passed on.
pub(crate) fn variables(
    passed: &[String],
    written: &BTreeMap<String, String>,
) -> Vec<(OsString, OsString)> {
    variables_from(passed, written, |name| std::env::var_os(name))
}

/// As [`variables`], with `value_of` in place of this process's own.
pub(super) fn variables_from(
    passed: &[String],
    written: &BTreeMap<String, String>,
    value_of: impl Fn(&str) -> Option<OsString>,
) -> Vec<(OsString, OsString)> {
    let text_of = |name: &str| {
        let is_passed = passed.iter().any(|passed| passed == name);
        is_passed.then(|| value_of(name).and_then(|it| it.into_string().ok()).unwrap_or_default())
    };
    let expanded = |value| references::expand(value, text_of).into();
    let written = written.iter().map(|(name, value)| (name.into(), expanded(value)));
    passed.iter().filter_map(|name| Some((name.into(), value_of(name)?))).chain(written).collect()
}
