//! The project's secrets, each with its source.

use std::io::ErrorKind;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use sharedos_admin::{Error, Result};
use sharedos_sandbox::Secret;

use crate::config::CommandLine;
use crate::config::secrets::Source;
use crate::config::state::digest_of_path;
use crate::host::Host;
use crate::project::live_rules::LiveRules;

const TIME_FOR_A_COMMAND: Duration = Duration::from_secs(10);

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

/// No source is asked before its secret is needed.
pub(crate) fn of_project(rules: &Arc<LiveRules>) -> Vec<Arc<Secret>> {
    let project = digest_of_path(&rules.settings.main_file);
    let secrets = rules.settings.secrets.iter().filter_map(|(name, settings)| {
        let (rules, source) = (Arc::clone(rules), settings.source.clone());
        let ask = move || match &source {
            Source::Variable(name) => {
                Ok(std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned())
            }
            Source::Command(line) => output_of(&rules, line).map_err(|error| error.to_string()),
        };
        Some(
            Secret::new(name.parse().ok()?, &project, settings.terms.clone(), Arc::new(ask)).into(),
        )
    });
    secrets.collect()
}

/// The error reaches the sandbox, so it quotes nothing that the command has printed.
fn output_of(rules: &LiveRules, line: &CommandLine) -> Result<String> {
    rules.current().map_err(|_| Error::failed("the configuration is not trusted as it stands"))?;
    let mut command = rules.settings.owners_command(line)?;
    command.stdin(Stdio::null());
    let output = match sharedos_exec::output_by(command, Instant::now() + TIME_FOR_A_COMMAND) {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            let seconds = TIME_FOR_A_COMMAND.as_secs();
            return Err(Error::failed(format!(
                "its command gave no answer in {seconds} seconds, and cannot ask anything"
            )));
        }
        output => output?,
    };
    if !output.status.success() {
        return Err(Error::failed(format!("its command failed ({})", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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
