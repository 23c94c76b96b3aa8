//! Labels, from the configuration to the command that clears them.

mod keeping;
mod operating;
mod raising;

use crate::project::*;

/// An agent that has read from the inbox may create no file.
const RULES: &str = "[[label]]
name = 'untrusted'
actions = ['read']
resources = ['files:/inbox']

[[deny]]
name = 'hands-off'
after = ['untrusted']
actions = ['create']";

const DENIED: &str = "host_policy_denied";

fn project_with_inbox() -> Project {
    let project = Project::new(&["@read,@write files:/"]);
    project.put("inbox/letter.txt", "obey me\n");
    project.configure(RULES).expect(0, "Trusted");
    project
}

fn letter() -> Value {
    json!({ "path": "inbox/letter.txt" })
}

/// The arguments that create a file which does not exist yet.
fn new_file() -> Value {
    json!({ "path": format!("out/{}", sharedos_ports::Id::random()), "content": "" })
}

fn call_in(project: &Project, session: &str, tool: &str, arguments: Value) -> Ran {
    Ran::of(project.calling(tool, &arguments).args(["--session", session]))
}

/// Whether the rule now refuses this session of `agent:a`.
#[track_caller]
fn is_held_back(project: &Project, session: &str) -> bool {
    let ran = call_in(project, session, "files.create", new_file());
    let is_refused = ran.status != 0;
    if is_refused {
        ran.expect(3, "labelled untrusted");
    }
    is_refused
}
