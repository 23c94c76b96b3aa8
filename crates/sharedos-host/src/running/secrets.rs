//! Telling of the project's secrets.

use std::sync::Arc;

use serde::Serialize;
use sharedos_admin::{Error, Result};

use crate::config::secrets::Source;
use crate::host::Host;

/// What may be told of a secret. Its value is not.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretStatus {
    /// The name after `secrets:/`.
    pub name: String,
    /// The variable that holds its placeholder in the sandbox.
    pub env: String,
    /// The hosts that are sent it, each with its port.
    pub hosts: Vec<String>,
    /// The command or the variable that gives it.
    pub source: String,
    /// Whether that gives a value now.
    pub answers: bool,
    /// Why not, unless it is just empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Host {
    /// Tells of each secret, and asks its source whether it answers.
    pub async fn secrets(&self) -> Result<Vec<SecretStatus>> {
        let mut statuses = Vec::new();
        for (secret, settings) in self.secrets.iter().zip(self.settings().secrets.values()) {
            let asked = Arc::clone(secret);
            let answer = tokio::task::spawn_blocking(move || asked.placeholder())
                .await
                .map_err(Error::failed)?;
            statuses.push(SecretStatus {
                name: secret.name().to_string(),
                env: settings.terms.variable.clone(),
                hosts: settings.terms.hosts.iter().map(ToString::to_string).collect(),
                source: match &settings.source {
                    Source::Variable(name) => format!("${name}"),
                    Source::Command(line) => {
                        line.words().join(" ".as_ref()).to_string_lossy().into_owned()
                    }
                },
                answers: matches!(answer, Ok(Some(_))),
                problem: answer.err(),
            });
        }
        Ok(statuses)
    }
}
