//! Reviewing and undoing changes.

mod diff;
#[cfg(feature = "peers")]
mod patches;
#[cfg(target_os = "linux")]
mod terminal;
mod undo;

use crate::project::*;

fn project() -> Project {
    Project::new(&["@read,@write files:/"])
}

#[track_caller]
fn write(project: &Project, path: &str, content: &str) {
    let tool = if project.path(path).exists() { "files.replace" } else { "files.create" };
    project.call(tool, json!({ "path": path, "content": content })).expect(0, "");
}

#[track_caller]
fn delete(project: &Project, path: &str) {
    project.call("files.delete", json!({ "path": path, "recursive": true })).expect(0, "");
}

/// The id of the latest entry that changed a file.
fn latest(project: &Project) -> String {
    project.json("diff")["entries"][0]["id"].as_str().unwrap().to_owned()
}
