//! The values of arguments, as people type them.

use std::str::FromStr;

use sharedos_ports::ArgumentSchema;

pub(crate) fn name<T: FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}

pub(crate) fn schema(text: &str) -> Result<ArgumentSchema, String> {
    let example = r#"'{"required": ["to"], "properties": {"to": {"const": "bo"}}}'"#;
    let written = sharedos_ports::json::parse(text.as_bytes())
        .map_err(|error| format!("it is not sound JSON ({error}); write it like {example}"))?;
    ArgumentSchema::new(written).map_err(|error| error.problem().to_owned())
}

pub(crate) fn entry_id(text: &str) -> Result<String, &'static str> {
    let id = text.trim();
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("that is no id from `sharedos log`; if it is a path, put `--` before it");
    }
    Ok(id.to_owned())
}
