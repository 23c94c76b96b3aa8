//! Running the owner's git against the real remote, with the owner's credentials.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use sharedos_exec::{GitSetting, leads_through};
use sharedos_files::without_url_credentials;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::time::timeout;

use super::client::Voice;
use super::failure::{Failure, Result};
use super::git::Git;
use crate::linux::channel::blocking;
use crate::linux::helper::tether;
use crate::linux::project::agents_folders;
use crate::options::SandboxOptions;
use crate::remote::Remote;

/// The starts of those keys of the owner's that say how to reach a remote.
const SETTINGS: [&str; 7] =
    ["credential.", "http.", "url.", "ssh.", "protocol.", "core.sshcommand", "core.askpass"];
/// The same for the variables that start with `GIT_`. Others could name a repository, or trace a key.
const VARIABLES: [&str; 5] = ["GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_ASKPASS"];
const NO_PROMPTS: [(&str, &str); 3] =
    [("GIT_TERMINAL_PROMPT", "0"), ("SSH_ASKPASS_REQUIRE", "never"), ("GCM_INTERACTIVE", "never")];

/// The starts of the lines that tell of a failure and may be shown. A warning can quote
/// what a credential helper has answered.
const COMPLAINTS: [&str; 6] =
    ["fatal: ", "error: failed", "ERROR: ", "ssh: ", "Host key verification failed", "!\t"];
const FAILED_LOGINS: [&str; 4] =
    ["Permission denied", "Host key", "could not read", "Authentication failed"];
const MAX_COMPLAINTS: usize = 20;
const MAX_LINE_BYTES: usize = 4 << 10;

/// For a remote that never falls silent.
const TIME_LIMIT: Duration = Duration::from_hours(2);
/// Progress is shown only for what takes longer.
const A_MOMENT: Duration = Duration::from_secs(1);
/// A daemon that git has started can keep its output open for hours.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_millis(100);

pub(super) struct Transport<'a> {
    remote: &'a Remote,
    options: &'a SandboxOptions,
    settings: Vec<GitSetting>,
}

/// What git prints, sorted line by line.
struct Transcript<'a> {
    voice: &'a mut Voice,
    began: Instant,
    line: Vec<u8>,
    complaints: Vec<String>,
}

impl<'a> Transport<'a> {
    pub(super) async fn to(
        remote: &'a Remote,
        options: &'a SandboxOptions,
        git: &Git,
    ) -> Result<Self> {
        let root = options.project.as_ref().map_or("/".into(), |(root, _)| root.clone());
        let (programs, distrusted) = (git.programs.clone(), agents_folders(options));
        let settings = blocking(move || {
            let settings = programs.git_settings(&root);
            let mut settings =
                settings.ok_or_else(|| io::Error::other("git cannot list its settings"))?;
            settings.retain(|GitSetting { is_owners, file, key, .. }| {
                *is_owners
                    && SETTINGS.iter().any(|start| key.starts_with(start))
                    && !leads_through(file, &distrusted)
            });
            io::Result::Ok(settings)
        });
        Ok(Self { remote, options, settings: settings.await? })
    }

    /// Runs git with `arguments` until it ends or falls silent. Dropping it kills git.
    pub(super) async fn run(&self, git: &Git, arguments: &[&str], voice: &mut Voice) -> Result {
        let (output, printing) = io::pipe()?;
        let mut command = self.command(git)?;
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(printing.try_clone()?)
            .stderr(printing);
        let mut child = command.spawn()?;
        drop(command);
        let _tether = child.stdin.take();
        let mut output = pipe::Receiver::from_owned_fd(output.into())?;

        let began = Instant::now();
        let mut transcript = Transcript { voice, began, line: Vec::new(), complaints: Vec::new() };
        let (mut chunk, mut status) = (Vec::with_capacity(MAX_LINE_BYTES), None);
        while began.elapsed() < TIME_LIMIT {
            let patience = if status.is_some() { TIME_FOR_LAST_WORDS } else { self.remote.timeout };
            tokio::select! {
                read = timeout(patience, output.read_buf(&mut chunk)) => match read {
                    Ok(Ok(1..)) => transcript.add(chunk.drain(..)).await,
                    Ok(_) if status.is_none() => {
                        status = timeout(patience, child.wait()).await.ok().transpose()?;
                        break;
                    }
                    _ => break,
                },
                ended = child.wait(), if status.is_none() => status = Some(ended?),
            }
        }
        let Remote { name, timeout, .. } = self.remote;
        match status {
            Some(status) if status.success() => Ok(()),
            Some(_) => Err(self.explain(&transcript.complaints.join("\n"))),
            None => Err(Failure::new(format!(
                "{name} has not answered for {} seconds. If it needs longer, your user can raise \
                 `timeout` in [remotes.{name}]",
                timeout.as_secs()
            ))),
        }
    }

    fn command(&self, git: &Git) -> io::Result<Command> {
        let mut command =
            Command::from(sharedos_exec::command_at(&self.options.helper.canonicalize()?)?);
        let owners = git.programs.command_with_variables("git")?;
        for (name, value) in owners.get_envs() {
            let starts_with = |start: &&str| name.as_encoded_bytes().starts_with(start.as_bytes());
            if !starts_with(&"GIT_") || VARIABLES.iter().any(starts_with) {
                command.envs(value.map(|value| (name, value)));
            }
        }
        command.envs(NO_PROMPTS).envs(git.variables());
        // Unlike an argument, a variable is not shown to the machine's other users.
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, setting) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), &setting.key);
            command.env(format!("GIT_CONFIG_VALUE_{number}"), silenced(setting));
        }
        command.arg(tether::STAGE).arg(git.programs.find("git").ok_or(io::ErrorKind::NotFound)?);
        Ok(command)
    }

    fn explain(&self, complaints: &str) -> Failure {
        let Remote { name, url, .. } = self.remote;
        let mentions = |words: &[&str]| words.iter().any(|word| complaints.contains(word));
        let failed = format!("git has failed outside the sandbox:\n{complaints}");
        if mentions(&["(stale info)"]) {
            return Failure::Rejected(format!(
                "{name} has moved since the push was judged, so nothing was pushed. Fetch, and push again."
            ));
        }
        if mentions(&["[remote rejected]"]) {
            return Failure::Rejected(format!("{failed}\n{name} itself has refused the push."));
        }
        let about_logins = match mentions(&FAILED_LOGINS) {
            true => {
                "Git cannot ask for a password or a passphrase here, or whether to trust a host, so a \
                     key must be loaded with `ssh-add`, or a credential helper be set. "
            }
            false => "",
        };
        Failure::new(format!(
            "{failed}\n{about_logins}Your user can try `git ls-remote {url}` outside the sandbox."
        ))
    }
}

/// The setting's value, in which a credential helper has no standard error. It could quote what it knows.
fn silenced(GitSetting { key, value, .. }: &GitSetting) -> String {
    let is_a_helper =
        key.starts_with("credential.") && key.ends_with(".helper") && !value.is_empty();
    match value.strip_prefix('!') {
        _ if !is_a_helper => value.clone(),
        Some(script) => format!("!exec 2>/dev/null; {script}"),
        None if value.starts_with('/') => format!("!exec 2>/dev/null; {value}"),
        None => format!("!exec 2>/dev/null; git credential-{value}"),
    }
}

impl Transcript<'_> {
    async fn add(&mut self, bytes: impl Iterator<Item = u8>) {
        for byte in bytes {
            if byte == b'\n' || byte == b'\r' {
                let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
                self.sort(&without_url_credentials(&line), byte.into()).await;
            } else if self.line.len() < MAX_LINE_BYTES {
                self.line.push(byte);
            }
        }
    }

    /// A client that has left does not stop a push that has begun.
    async fn sort(&mut self, line: &str, end: char) {
        let of_remote = line.strip_prefix("remote: ");
        let said = of_remote.unwrap_or(line);
        if is_progress(said) {
            if self.began.elapsed() > A_MOMENT && (end == '\n' || self.voice.is_on_terminal) {
                drop(self.voice.print(&format!("{said}{end}")).await);
            }
        } else if of_remote.is_some() {
            drop(self.voice.print(&format!("{}\n", said.trim_end())).await);
        } else if (COMPLAINTS.iter().any(|start| line.starts_with(start))
            || line.contains(": Permission denied ("))
            && self.complaints.len() < MAX_COMPLAINTS
        {
            self.complaints.push(line.to_owned());
        }
    }
}

fn is_progress(line: &str) -> bool {
    let (title, _) = line.split_once(": ").unwrap_or_default();
    let doings = ["Enumerating", "Counting", "Compressing", "Receiving", "Unpacking", "Writing"];
    title.strip_suffix(" objects").is_some_and(|doing| doings.contains(&doing))
        || title == "Resolving deltas"
        || (line.starts_with("Total ") && line.contains("(delta "))
}
