//! The file tools over real directories, through the real kernel and deny rules.
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod accounting;
#[cfg(target_os = "linux")]
mod attributes;
mod binding;
mod git_credentials;
mod grants;
mod journal;
mod links;
mod reading;
mod searching;
mod secrets;
mod undo;
mod writing;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sharedos_files::Files;
use sharedos_kernel::{Kernel, Turn};
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::{AccessContext, Capability, CapabilityGrant, OperationError, Tool};
use sharedos_store::{FixedGrants, MemoryAudit};
use tempfile::TempDir;

fn context(tenant: &str) -> AccessContext {
    let (scout, ana) = ("agent:scout".parse().unwrap(), "human:ana".parse().unwrap());
    AccessContext::new(tenant.parse().unwrap(), scout, ana, "work".parse().unwrap())
        .enable("files".parse().unwrap())
}

/// A turn that holds `held`, under a rule that refuses anything named `secret` or `*.pem`.
async fn open(
    files: &Files,
    context: AccessContext,
    held: &[(&str, &[&str])],
) -> (Turn, MemoryAudit) {
    let held = held.iter().map(|(at, actions)| Capability::descendants(at, *actions).unwrap());
    open_with(files.tools(), context, held).await
}

async fn open_with(
    tools: Vec<Tool>,
    context: AccessContext,
    held: impl Iterator<Item = Capability>,
) -> (Turn, MemoryAudit) {
    let grant = CapabilityGrant::for_context("g".parse().unwrap(), &context, held);
    let rule = DenyRule::new("secrets").resources(["files:/**/secret", "files:/**/*.pem"]);
    let audit = MemoryAudit::default();
    let kernel = Kernel::builder(FixedGrants::new([grant]), audit.clone())
        .policy(DenyRules::new([rule]).unwrap(), DenyCeiling)
        .tools(tools);
    (kernel.build().unwrap().open_turn(context).await, audit)
}

const EVERYTHING: &[(&str, &[&str])] = &[("files:/", &["*"])];

/// A root, with a folder beside it that no call may reach.
struct Disk {
    folder: TempDir,
    turn: Turn,
    audit: MemoryAudit,
}

impl Disk {
    async fn new(contents: &[(&str, &str)]) -> Self {
        Self::holding(contents, EVERYTHING).await
    }

    async fn holding(contents: &[(&str, &str)], held: &[(&str, &[&str])]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("root")).unwrap();
        let files = Files::open(folder.path().join("root")).unwrap();
        let (turn, audit) = open(&files, context("acme"), held).await;
        let disk = Self { folder, turn, audit };
        disk.put("../outside/a.txt", "outside");
        contents.iter().for_each(|(path, text)| disk.put(path, text));
        disk
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join("root").join(path)
    }

    fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, OperationError> {
        let tool = format!("files.{tool}").parse().unwrap();
        self.turn.call(tool, arguments).await.outcome.into_result()
    }

    async fn ok(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).await.unwrap()
    }

    /// `ok`, or the error's code.
    async fn code(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).await.map_or_else(|e| e.code.to_string(), |_| "ok".to_owned())
    }
}

/// One field of each item of a list.
fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// A call of every tool that names `path`.
fn every_tool(path: &str) -> Vec<(&'static str, Value)> {
    vec![
        ("list", json!({ "path": path })),
        ("stat", json!({ "path": path })),
        ("read", json!({ "path": path })),
        ("search", json!({ "path": path, "query": "" })),
        ("grep", json!({ "path": path, "pattern": "side" })),
        ("create", json!({ "path": path, "content": "new" })),
        ("replace", json!({ "path": path, "content": "new" })),
        ("append", json!({ "path": path, "content": "new" })),
        ("edit", json!({ "path": path, "old": "side", "new": "new" })),
        ("move", json!({ "path": path, "to": "moved" })),
        ("move", json!({ "path": "plain", "to": path })),
        ("delete", json!({ "path": path })),
        ("delete", json!({ "path": path, "recursive": true })),
    ]
}
