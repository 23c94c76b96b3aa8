//! A project's folder, with a state folder beside it.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use sharedos_host::{Acting, Error, Project, Result, Trusted};
use sharedos_ports::Outcome;
use tempfile::TempDir;

/// A standing grant that lets `agent:a` read every file.
pub(crate) const READ: &str =
    "[[grant]]\nto = 'agent:a'\nactions = '@read'\nresources = 'files:/'\n";

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.put("README.md", "hello");
        folder
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("project").join(path)
    }

    pub(crate) fn put(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub(crate) fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn project_at(&self, file: &str) -> Project {
        Project::at(self.path(file)).unwrap().state_folder(self.0.path().join("state")).unwrap()
    }

    pub(crate) fn project(&self) -> Project {
        self.project_at("sharedos.toml")
    }

    /// Writes a configuration with `tables`, and trusts it.
    pub(crate) async fn configure(&self, tables: &str) -> Result<Trusted> {
        self.put("sharedos.toml", &format!("files.root = '.'\n{tables}"));
        trust(&self.project()).await
    }

    /// Runs `script` in the project, with none of this user's git settings.
    #[cfg(feature = "peers")]
    #[track_caller]
    #[allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]
    pub(crate) fn sh(&self, script: &str) {
        let mut shell = std::process::Command::new("sh");
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{role}_NAME"), "Ana")
                .env(format!("GIT_{role}_EMAIL"), "a@a.test");
        }
        let output = shell.current_dir(self.path("")).args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

pub(crate) async fn trust(project: &Project) -> Result<Trusted> {
    project.trust(async |_| Ok::<_, Error>(())).await
}

/// Whether `agent:a` may read `path`, which must then hold `text`.
pub(crate) async fn reads(project: &Project, path: &str, text: &str) -> bool {
    let host = project.open().await.unwrap();
    let acting = Acting::new("agent:a".parse().unwrap(), "general".parse().unwrap());
    let result = host.call(&acting, "files.read".parse().unwrap(), json!({ "path": path })).await;
    host.close().await;
    match result.unwrap().outcome {
        Outcome::Succeeded { output } if json!(output).to_string().contains(text) => true,
        Outcome::Denied { error } if !error.code.is_infrastructure() => false,
        other => panic!("{other:?}"),
    }
}
