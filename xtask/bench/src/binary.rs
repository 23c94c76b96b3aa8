//! Driving the real binary.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use xtask::postgres::Cluster;

use crate::{Result, scratch};

pub const GIT: &str = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0";

/// A folder with the configuration that `sharedos init` writes, and `more`.
pub struct Project {
    folder: TempDir,
    /// A path or a URL.
    pub store: String,
    _cluster: Option<Cluster>,
}

impl Project {
    pub fn new(more: &str) -> Result<Self> {
        Self::on(None, more)
    }

    /// As [`new`](Self::new), where `agent:a` may run commands and do anything to the files.
    pub fn for_commands(more: &str) -> Result<Self> {
        let project = Self::new(more)?;
        project.run("grant agent:a run shell:/")?;
        project.run("grant agent:a @read,@write files:/").map(|_| project)
    }

    /// Without a cluster, the store is SQLite.
    fn on(cluster: Option<Cluster>, more: &str) -> Result<Self> {
        let folder = scratch()?;
        let file = folder.path().join("store/state.db").display().to_string();
        let store = cluster.as_ref().map_or(file, Cluster::url);
        let project = Self { folder, store, _cluster: cluster };
        std::fs::create_dir(project.root())?;
        project.run("init")?;
        let path = project.root().join("sharedos.toml");
        writeln!(std::fs::File::options().append(true).open(path)?, "{more}")?;
        project.run("trust --yes").map(|_| project)
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("project")
    }

    pub fn command(&self, words: &str) -> Result<Command> {
        let mut command = Command::new(std::env::var("SHAREDOS")?);
        command.args(words.split(' ')).current_dir(self.root());
        command.env("XDG_STATE_HOME", self.folder.path()).env("SHAREDOS_STORE", &self.store);
        command.env_remove("SHAREDOS_CONFIG");
        Ok(command)
    }

    pub fn run(&self, words: &str) -> Result<String> {
        output(&mut self.command(words)?)
    }

    /// Runs a shell's `command` in a sandbox of its own, as `agent:a`.
    pub fn confined(&self, command: &str) -> Result<String> {
        output(self.command("run --as agent:a -- sh -ec")?.arg(command))
    }

    /// Runs a shell's `command` in the root, with no sandbox.
    pub fn natively(&self, command: &str) -> Result<String> {
        let mut shell = Command::new("sh");
        // A sandbox has neither, and with either a clean build would not be one.
        shell.env_remove("CARGO_TARGET_DIR").env_remove("RUSTC_WRAPPER");
        output(shell.args(["-ec", command]).current_dir(self.root()))
    }
}

/// A kind of database.
pub struct Database {
    pub name: &'static str,
    pub is_postgres: bool,
}

impl Database {
    /// As [`Project::new`], with an empty store of this kind.
    pub fn project(&self, more: &str) -> Result<Project> {
        Project::on(self.is_postgres.then(Cluster::new).transpose()?, more)
    }
}

pub const DATABASES: [Database; 2] = [
    Database { name: "SQLite", is_postgres: false },
    Database { name: "PostgreSQL", is_postgres: true },
];

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(String::from_utf8(output.stderr)?.into()),
    }
}

/// A process that ends when it is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// An MCP client of a child process.
pub struct Client {
    pub process: Running,
    answers: BufReader<ChildStdout>,
    last_id: u64,
}

impl Client {
    pub fn new(mut command: Command) -> Result<Self> {
        let mut process = Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let answers = BufReader::new(process.0.stdout.take().ok_or("no pipe")?);
        let mut client = Self { process, answers, last_id: 0 };
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
        client.request("initialize", hello)?;
        client.write(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        client.request("tools/list", json!({})).map(|_| client)
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Result<Value> {
        self.request("tools/call", json!({ "name": name, "arguments": arguments }))
    }

    fn write(&mut self, message: &Value) -> Result {
        Ok(self
            .process
            .0
            .stdin
            .as_ref()
            .ok_or("no pipe")?
            .write_all(format!("{message}\n").as_bytes())?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        self.write(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        )?;
        for line in (&mut self.answers).lines() {
            let mut answer: Value = serde_json::from_str(&line?)?;
            if answer["id"] == self.last_id {
                let succeeded = answer["result"].is_object() && answer["result"]["isError"] != true;
                return succeeded
                    .then(|| answer["result"].take())
                    .ok_or_else(|| answer.to_string().into());
            }
        }
        Err("the server has gone".into())
    }
}
