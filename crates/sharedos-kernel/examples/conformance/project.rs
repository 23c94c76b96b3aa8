//! The folder of a scenario's world, in which `shell.run` runs its commands.

use std::fs;
use std::path::Path;

use sharedos_conformance::{Declaration, Scenario, Status, Step};
use sharedos_files::Files;
use sharedos_ports::{PortError, Tool};
use sharedos_sandbox::{Sandbox, SandboxOptions, diagnose};
use tempfile::TempDir;

const FILES: [&str; 4] = ["open/memo", "open/draft", "open/frozen/plan", "closed/ledger"];

/// It is removed when it is dropped.
pub(crate) struct Project {
    pub(crate) shell: Tool,
    _folder: TempDir,
}

impl Project {
    pub(crate) fn is_needed_by(scenario: &Scenario) -> bool {
        let runs_a_command =
            |step: &Step| matches!(step, Step::Call(call) if call.tool == "shell.run");
        scenario.steps.iter().any(runs_a_command)
    }

    pub(crate) fn new(helper: &Path) -> Result<Self, PortError> {
        let folder = tempfile::tempdir()?;
        let root = folder.path().canonicalize()?.join("project");
        for name in FILES {
            let file = root.join(name);
            fs::create_dir_all(file.parent().unwrap_or(&root))?;
            fs::write(file, format!("text of {name}"))?;
        }

        let mut options = SandboxOptions::new(root.with_file_name("homes"));
        options.helper = helper.to_owned();
        options.project = Some((root.clone(), Files::open(&root)?));
        Ok(Self { shell: Sandbox::new(options).tool()?, _folder: folder })
    }
}

/// The excuse from the row that runs commands, unless they can be confined here.
pub(crate) async fn excuse(helper: Option<&Path>) -> Option<Declaration> {
    let reason = match helper {
        None => "The adapter was given no helper for a sandbox.".to_owned(),
        Some(helper) => {
            let problem = diagnose(helper).await.into_iter().find_map(|it| it.problem)?;
            format!("This machine cannot confine a process: {problem}.")
        }
    };
    let row = "confined-tool-process".to_owned();
    Some(Declaration { row, status: Status::NotImplemented, reason })
}
