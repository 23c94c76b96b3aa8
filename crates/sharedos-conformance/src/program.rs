//! Both ends of the JSON Lines protocol.

use std::io::{BufRead, Write};
use std::process::Stdio;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use sharedos_ports::{PortError, async_trait, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::{Declaration, Implementation, Observation, Scenario};

/// One line to a program, which answers with one line that holds an array.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Request {
    /// Answer with declarations.
    Declare {},
    /// Answer with an observation for each step.
    Play(Box<Scenario>),
}

/// A program in any language. It is started afresh for each request, so no row affects the next.
#[derive(Debug)]
pub struct Program {
    name: String,
    arguments: Vec<String>,
}

impl Program {
    /// Splits `command` into words as a shell would. No shell runs it.
    pub fn new(command: &str) -> Result<Self, PortError> {
        let mut words =
            shlex::split(command).ok_or("the command has an unclosed quote")?.into_iter();
        Ok(Self { name: words.next().ok_or("the command is empty")?, arguments: words.collect() })
    }

    async fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T, PortError> {
        #[expect(clippy::disallowed_methods, reason = "the runner has no project and no agent")]
        let mut command = Command::new(&self.name);
        command
            .args(&self.arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let mut child =
            command.spawn().map_err(|error| format!("{} did not start: {error}", self.name))?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
        // A program that has stopped reading is judged by what it printed.
        drop(input.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes()).await);
        drop(input);

        let mut line = Vec::new();
        if BufReader::new(output.take(MAX_MESSAGE_BYTES as u64))
            .read_until(b'\n', &mut line)
            .await?
            == 0
        {
            return Err(
                format!("the program ended without an answer ({})", child.wait().await?).into()
            );
        }
        Ok(json::parse(&line).map_err(|error| format!("the answer does not parse: {error}"))?)
    }
}

#[async_trait]
impl Implementation for Program {
    async fn declarations(&self) -> Result<Vec<Declaration>, PortError> {
        self.ask(&Request::Declare {}).await
    }

    async fn play(&self, scenario: Scenario) -> Result<Vec<Observation>, PortError> {
        self.ask(&Request::Play(Box::new(scenario))).await
    }
}

/// Answers requests on standard input until it ends.
pub(crate) async fn serve(implementation: &dyn Implementation) -> Result<(), PortError> {
    for line in std::io::stdin().lock().lines() {
        let answer = match json::parse(line?.as_bytes())? {
            Request::Declare {} => serde_json::to_string(&implementation.declarations().await?),
            Request::Play(scenario) => {
                serde_json::to_string(&implementation.play(*scenario).await?)
            }
        };
        writeln!(std::io::stdout(), "{}", answer?)?;
    }
    Ok(())
}
