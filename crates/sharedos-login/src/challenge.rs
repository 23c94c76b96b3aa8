//! What a server asks for in `WWW-Authenticate`.

use std::collections::BTreeSet;

use http_auth::ChallengeParser;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_SCOPES: usize = 128;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Challenge {
    /// Where the server describes itself.
    pub(crate) resource_metadata: Option<String>,
    pub(crate) scopes: BTreeSet<String>,
}

impl Challenge {
    /// What cannot be parsed names nothing, and discovery then looks in the usual places.
    pub(crate) fn parse(header: &str) -> Self {
        let mut challenges = ChallengeParser::new(header).map_while(Result::ok);
        let bearer = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer"));
        let parameter = |name: &str| {
            let (_, value) =
                bearer.as_ref()?.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            Some(value.to_unescaped())
        };
        let scopes = parameter("scope").unwrap_or_default();
        let scopes = scopes.split_whitespace().take(MAX_SCOPES).map(str::to_owned).collect();
        Self { resource_metadata: parameter("resource_metadata"), scopes }
    }
}
