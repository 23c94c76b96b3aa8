//! The model, its provider, and the other settings of a client that come in.

use std::path::Path;

use serde_json::Value;
use sharedos_files::setting_without_secrets;

use super::instructions::is_in_the_project;
use super::user::Unread;
use super::{Dotfiles, Endpoint, Places, Settings, User};
use crate::json_file::JsonFile;
use crate::toml_file::TomlFile;
use crate::{Client, references};

/// Providers that opencode knows by their names alone, besides those that every opencode may reach.
pub(super) const KNOWN_PROVIDERS: [(&str, &str, &str); 6] = [
    ("cerebras", "https://api.cerebras.ai", "CEREBRAS_API_KEY"),
    ("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    ("groq", "https://api.groq.com", "GROQ_API_KEY"),
    ("mistral", "https://api.mistral.ai", "MISTRAL_API_KEY"),
    ("togetherai", "https://api.together.xyz", "TOGETHER_API_KEY"),
    ("xai", "https://api.x.ai", "XAI_API_KEY"),
];

/// Whatever is in these may be a key.
const CREDENTIALS: [&str; 4] = ["ANTHROPIC_CUSTOM_HEADERS", "auth", "headers", "http_headers"];
/// What is in these is the name of a variable.
const VARIABLE_NAMES: [&str; 2] = ["env_key", "env_http_headers"];

impl Dotfiles {
    /// A client's files of settings as one object.
    pub(super) fn read_settings(&mut self, places: &Places, user: &User) -> Value {
        let mut settings = Value::Null;
        for file in places.settings.iter().map(|file| user.home.join(file)) {
            match user.resolve(&file).and_then(|_| parse(&file)) {
                Ok(stronger) => merge(&mut settings, stronger),
                Err(unread) => self.note_unread(user.name_of(&file), unread, true),
            }
        }
        settings
    }

    pub(super) fn add_model(&mut self, client: Client, settings: &Value, user: &User) {
        let places = Places::of(client);
        let mut all = Settings::new();
        flatten(settings, &mut Vec::new(), &mut all);

        let mut carried = Settings::new();
        for (keys, value) in all {
            let what = format!("the setting `{}`", keys.join("."));
            if places.carries(&keys) {
                match for_inside(places, user, &keys, value) {
                    Ok(value) => drop(carried.insert(keys, value)),
                    Err(unread) => self.note_unread(what, unread, false),
                }
            } else if keys.first().is_some_and(|key| key == "env") {
                self.leave_out(what, "set it in [sandbox] env if commands need it");
            }
        }
        let mut names: Vec<_> = carried.keys().filter_map(|keys| keys.first()).collect();
        names.dedup();
        self.brought.extend(names.iter().map(|name| format!("the setting `{name}`")));

        self.add_providers(places, settings, &carried);
        self.add_model_keys(client, places.providers.unwrap_or_default().0, &carried, user);
        self.name_other_providers(places, settings, user);
        for name in places.model_variables {
            if let Some(value) = user.variable(name) {
                self.variables.insert((*name).to_owned(), value.to_owned());
                self.brought.push(format!("${name}"));
            }
        }
        let urls = client.key_variables().iter().filter(|name| is_base_url(name));
        self.providers.extend(urls.filter_map(|name| Endpoint::of(user.variable(name)?)));
        self.settings.push((client, carried));
    }

    /// Notes each choice of a provider that does not hold inside.
    fn name_other_providers(&mut self, places: &Places, settings: &Value, user: &User) {
        for name in places.cloud_switches {
            let in_settings = || settings.get("env")?.get(name)?.as_str();
            let value = user.variable(name).or_else(in_settings);
            if value.is_some_and(|value| !["", "0", "false"].contains(&value)) {
                let reason = "without it the client uses its maker's API; to keep your provider, \
                    add it and the credentials to the client's `pass_env`, and grant the hosts";
                self.note_unread(format!("${name}"), Unread::because(reason), true);
            }
        }
        let login = settings.pointer("/security/auth/selectedType");
        if login.is_some_and(|login| login != "gemini-api-key") {
            let what = "the setting `security.auth.selectedType`".to_owned();
            let reason = "the client uses an API key until you choose otherwise with /auth inside";
            self.note_unread(what, Unread::because(reason), true);
        }
    }

    /// Notes the host and the key's variable of each provider that is in use.
    fn add_providers(&mut self, places: &Places, settings: &Value, carried: &Settings) {
        let (table, choices) = places.providers.unwrap_or_default();
        // opencode writes a model as `provider/name`.
        let chosen =
            choices.iter().filter_map(|key| settings.get(key)?.as_str()?.split('/').next());
        let chosen: Vec<_> = chosen.collect();

        for (name, url, variable) in KNOWN_PROVIDERS {
            let is_defined = settings.get(table).is_some_and(|table| table.get(name).is_some());
            if chosen.contains(&name) && !is_defined {
                self.providers.extend(Endpoint::of(url));
                self.key_variables.insert(variable.to_owned());
            }
        }
        for (keys, value) in carried {
            let Some(text) = value.as_str() else { continue };
            let is_of_provider = match keys.as_slice() {
                [first, name, ..] if first == table && !chosen.contains(&name.as_str()) => continue,
                [first, ..] => first == table,
                [] => false,
            };
            if keys.last().is_some_and(|key| is_base_url(key)) {
                self.providers.extend(Endpoint::of(text));
            }
            if is_of_provider {
                self.key_variables.extend(variable_in(keys, text).map(str::to_owned));
            }
        }
    }
}

/// A setting's value as the client gets it in the sandbox.
fn for_inside(
    places: &Places,
    user: &User,
    keys: &[String],
    mut value: Value,
) -> Result<Value, Unread> {
    let secret = || Unread::because("a key is never copied, so keep it in a variable");
    let key = keys.last().map_or("", String::as_str);
    if let Some(names) = value.as_array_mut().filter(|_| keys == ["instructions"]) {
        // The others are written out in the file of instructions.
        names.retain(|name| name.as_str().is_some_and(is_in_the_project));
        if names.is_empty() {
            return Err(Unread::Absent);
        }
    }
    let is_credential = keys.iter().any(|key| CREDENTIALS.contains(&key.as_str()));
    let Some(text) = value.as_str() else {
        let whole = value.to_string();
        let is_plain = !value.is_array() || setting_without_secrets(key, &whole) == Some(whole);
        return if is_plain && !is_credential { Ok(value) } else { Err(secret()) };
    };
    if variable_in(keys, text).is_some() {
        return Ok(value);
    }
    let text = setting_without_secrets(key, text).filter(|_| !is_credential).ok_or_else(secret)?;
    if !text.contains("{file:") {
        return Ok(text.into());
    }
    // opencode would not start, since the file is not there inside.
    match text.strip_prefix("{file:").and_then(|name| name.strip_suffix('}')) {
        Some(name) if ["prompt", "template"].contains(&key) => {
            let file = user.path_from(&user.home.join(places.settings_inside), name);
            Ok(user.read(&file)?.text().into())
        }
        _ => Err(Unread::because("it takes its value from a file")),
    }
}

/// The variable that a setting stands for, if it holds nothing else of worth.
pub(super) fn variable_in<'a>(keys: &[String], text: &'a str) -> Option<&'a str> {
    let name = if keys.iter().any(|key| VARIABLE_NAMES.contains(&key.as_str())) {
        text
    } else {
        text.trim_start_matches("Bearer ").strip_prefix("{env:")?.strip_suffix('}')?
    };
    // People do paste the key itself there.
    (references::is_name(name) && setting_without_secrets("", name).is_some()).then_some(name)
}

pub(super) fn is_base_url(key: &str) -> bool {
    key.to_lowercase().replace('_', "").ends_with("baseurl")
}

pub(super) fn parse(file: &Path) -> Result<Value, Unread> {
    let whole = if is_toml(file) {
        TomlFile::read(file.to_owned()).map(|file| file.whole())
    } else {
        JsonFile::read(file.to_owned()).map(|file| file.whole())
    };
    whole.map_err(|error| Unread::because(error.to_string()))
}

pub(super) fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "toml")
}

fn merge(weaker: &mut Value, stronger: Value) {
    match (weaker, stronger) {
        (Value::Object(weaker), Value::Object(stronger)) => {
            for (key, value) in stronger {
                merge(weaker.entry(key).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (weaker, stronger) => *weaker = stronger,
    }
}

fn flatten(value: &Value, keys: &mut Vec<String>, settings: &mut Settings) {
    match value {
        Value::Null => {}
        // The order of opencode's permissions counts, and an agent's are among its denials.
        _ if keys.last().is_some_and(|key| key == "permission") => {}
        Value::Object(fields) if !fields.is_empty() => {
            for (key, value) in fields {
                keys.push(key.clone());
                flatten(value, keys, settings);
                keys.pop();
            }
        }
        _ => drop(settings.insert(keys.clone(), value.clone())),
    }
}
