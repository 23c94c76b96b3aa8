//! The project's secrets, each with its source.

use std::io::ErrorKind;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sharedos_admin::{Error, Result};
use sharedos_sandbox::Secret;

use super::live_rules::LiveRules;
use crate::config::CommandLine;
use crate::config::secrets::Source;
use crate::config::state::digest_of_path;

const TIME_FOR_A_COMMAND: Duration = Duration::from_secs(10);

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
