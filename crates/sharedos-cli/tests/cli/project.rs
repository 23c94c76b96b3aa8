//! A folder in which `sharedos init` has been run.

pub(crate) use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(crate) use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_sharedos");

pub(crate) struct Project(TempDir);

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), out, err }
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn expect(self, status: i32, text: &str) -> Self {
        assert!(
            self.status == status && (self.out.contains(text) || self.err.contains(text)),
            "{self:#?}"
        );
        self
    }
}

impl Project {
    pub(crate) fn empty() -> Self {
        let project = Self(TempDir::new().unwrap());
        project.put("README.md", "hello\n");
        project
    }

    pub(crate) fn new(grants: &[&str]) -> Self {
        let project = Self::empty();
        project.ok("init");
        grants.iter().for_each(|grant| drop(project.ok(&format!("grant agent:a {grant}"))));
        project
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("project").join(path)
    }

    pub(crate) fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    pub(crate) fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Adds to the configuration, and trusts it.
    #[track_caller]
    pub(crate) fn configure(&self, more: &str) -> Ran {
        self.put("sharedos.toml", format!("{}\n{more}\n", self.text("sharedos.toml")));
        self.run("trust --yes")
    }

    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .current_dir(self.path(""))
            .env("XDG_STATE_HOME", self.0.path().join("state"))
            .env("PATH", path);
        command
            .env_remove("SHAREDOS_CONFIG")
            .env_remove("SHAREDOS_STORE")
            .env_remove("RUST_LOG")
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        self.run(line).expect(0, "").out
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    pub(crate) fn calling(&self, tool: &str, arguments: &Value) -> Command {
        let mut command = self.command("call --as agent:a");
        command.args([tool, &arguments.to_string()]);
        command
    }

    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Ran {
        Ran::of(&mut self.calling(tool, &arguments))
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.ok("audit --json").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn pending(&self) -> String {
        self.json("requests")[0]["id"].as_str().unwrap().to_owned()
    }

    /// The project, opened as a library.
    #[allow(dead_code, reason = "the sandbox's tests use only the command")]
    pub(crate) async fn host(&self) -> sharedos_host::Host {
        let project = sharedos_host::Project::at(self.path("sharedos.toml")).unwrap();
        project.state_folder(self.path("../state/sharedos")).unwrap().open().await.unwrap()
    }

    /// The SQLite file of a trusted configuration.
    pub(crate) fn store(&self) -> PathBuf {
        self.json("trust")["store"].as_str().unwrap().into()
    }

    /// Changes the store behind the binary's back.
    pub(crate) fn tamper(&self, sql: &'static str) {
        let store = rusqlite::Connection::open(self.store()).unwrap();
        store.execute_batch(sql).unwrap();
    }
}

/// A process that is killed when the test ends.
pub(crate) struct Running(pub(crate) std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}
