//! Where a client sends each key of its model.

use std::collections::BTreeMap;

use super::model::{KNOWN_PROVIDERS, is_base_url, variable_in};
use super::{Dotfiles, Endpoint, Settings, User};
use crate::Client;

const BEARER: &str = "authorization";

/// A key that goes to one host, over HTTPS and in a known header.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelKey {
    /// The host of its base URL.
    pub endpoint: Endpoint,
    /// The header that carries it.
    pub header: &'static str,
    /// The keys of a query in which that host takes a credential too.
    pub query_keys: &'static [&'static str],
}

struct Provider {
    /// In opencode's and Codex's settings.
    name: &'static str,
    url: &'static str,
    /// The variable or the setting that replaces `url`.
    url_variable: &'static str,
    /// Each variable with its header, the usual one first.
    keys: &'static [(&'static str, &'static str)],
    query_keys: &'static [&'static str],
}

const PROVIDERS: [Provider; 4] = [
    Provider {
        name: "anthropic",
        url: "https://api.anthropic.com",
        url_variable: "ANTHROPIC_BASE_URL",
        keys: &[
            ("ANTHROPIC_API_KEY", "x-api-key"),
            ("ANTHROPIC_AUTH_TOKEN", BEARER),
            ("CLAUDE_CODE_OAUTH_TOKEN", BEARER),
        ],
        query_keys: &[],
    },
    Provider {
        name: "openai",
        url: "https://api.openai.com",
        url_variable: "OPENAI_BASE_URL",
        keys: &[("OPENAI_API_KEY", BEARER), ("CODEX_API_KEY", BEARER)],
        query_keys: &[],
    },
    Provider {
        name: "google",
        url: "https://generativelanguage.googleapis.com",
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        keys: &[
            ("GEMINI_API_KEY", "x-goog-api-key"),
            ("GOOGLE_API_KEY", "x-goog-api-key"),
            ("GOOGLE_GENERATIVE_AI_API_KEY", "x-goog-api-key"),
        ],
        query_keys: &["key", "access_token"],
    },
    Provider {
        name: "openrouter",
        url: "https://openrouter.ai",
        url_variable: "OPENROUTER_BASE_URL",
        keys: &[("OPENROUTER_API_KEY", BEARER)],
        query_keys: &[],
    },
];

impl Dotfiles {
    /// `carried` are the client's settings that come in, among which `table` defines providers.
    pub(super) fn add_model_keys(
        &mut self,
        client: Client,
        table: &str,
        carried: &Settings,
        user: &User,
    ) {
        let texts = || {
            carried.iter().filter_map(|(keys, value)| Some((keys, keys.last()?, value.as_str()?)))
        };
        let of_provider = |name: &str, is_wanted: fn(&str) -> bool| {
            let mut own =
                texts().filter(|(keys, ..)| keys.starts_with(&[table.to_owned(), name.to_owned()]));
            own.find(|(_, key, _)| is_wanted(key)).map(|(.., text)| text)
        };
        let url_of = |provider: &Provider| {
            let in_settings =
                texts().find(|(_, key, _)| key.eq_ignore_ascii_case(provider.url_variable));
            let is_passed = client.key_variables().contains(&provider.url_variable);
            of_provider(provider.name, is_base_url)
                .or(in_settings.map(|(.., url)| url))
                .or(user.variable(provider.url_variable).filter(|url| is_passed && !url.is_empty()))
                .unwrap_or(provider.url)
        };

        let mut keys = BTreeMap::new();
        for provider in &PROVIDERS {
            for (variable, header) in
                provider.keys.iter().filter(|(it, _)| client.key_variables().contains(it))
            {
                keys.insert(*variable, model_key(url_of(provider), header, provider.query_keys));
            }
        }
        for (_, url, variable) in
            KNOWN_PROVIDERS.iter().filter(|it| self.key_variables.contains(it.2))
        {
            keys.insert(variable, model_key(url, BEARER, &[]));
        }
        for (path, key, text) in texts() {
            let (Some(variable), [_, name, ..]) = (variable_in(path, text), path.as_slice()) else {
                continue;
            };
            if !self.key_variables.contains(variable) {
                continue;
            }
            let known = PROVIDERS.iter().find(|provider| provider.name == name);
            let speaks_as_openai = of_provider(name, |key| key == "npm")
                .is_some_and(|it| it.starts_with("@ai-sdk/openai"));
            let header = match (key.as_str(), known) {
                ("env_key", _) => Some(BEARER),
                ("apiKey", _) if speaks_as_openai => Some(BEARER),
                ("apiKey", Some(provider)) => provider.keys.first().map(|(_, header)| *header),
                _ => None,
            };
            let url = of_provider(name, is_base_url).or(known.map(url_of));
            keys.insert(
                variable,
                url.zip(header).and_then(|(url, header)| model_key(url, header, &[])),
            );
        }
        self.model_keys.extend(
            keys.into_iter().filter_map(|(variable, key)| Some((variable.to_owned(), key?))),
        );
    }
}

fn model_key(
    url: &str,
    header: &'static str,
    query_keys: &'static [&'static str],
) -> Option<ModelKey> {
    let is_https = url.trim().to_ascii_lowercase().starts_with("https://");
    Some(ModelKey { endpoint: Endpoint::of(url).filter(|_| is_https)?, header, query_keys })
}
