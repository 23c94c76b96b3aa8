//! Starting a confined command, beside another sandbox.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::binary::{GIT, Project, output};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, in_turns};
use crate::{Result, tree};

const GLOBS: [&str; 3] = ["**/.env", "**/*.pem", "**/*.key"];

pub fn measure(report: &mut Report) -> Result {
    let (small, large) = (project_of(20)?, project_of(20_000)?);
    start(report, &small, &large)
}

/// A repository under the rules that `init` writes, which cover all of [`GLOBS`] and more.
fn project_of(file_count: usize) -> Result<Project> {
    let project = Project::for_commands("")?;
    tree::write(&project.root(), file_count)?;
    fs::write(project.root().join(".gitignore"), "target\n.env\n")?;
    fs::write(project.root().join("code/.env"), "secret")?;
    project
        .natively(&format!("git init -q && git add code .gitignore && {GIT} commit -qm Start"))?;
    Ok(project)
}

fn start(report: &mut Report, small: &Project, large: &Project) -> Result {
    let settings = large.root().with_file_name("srt.json");
    let filesystem = json!({ "denyRead": GLOBS, "allowWrite": ["."], "denyWrite": [] });
    let network = json!({ "allowedDomains": [], "deniedDomains": [] });
    fs::write(&settings, json!({ "filesystem": filesystem, "network": network }).to_string())?;
    let theirs = |words: &str| {
        let mut srt = Command::new(std::env::var("SRT")?);
        output(
            srt.arg("--settings").arg(&settings).args(words.split(' ')).current_dir(large.root()),
        )
    };
    let ours =
        |project: &Project, words: &str| project.run(&format!("run --as agent:a -- {words}"));

    let shows_the_secret = |read: Result<String>| read.is_ok_and(|text| text.contains("secret"));
    if shows_the_secret(theirs("cat code/.env")) || shows_the_secret(ours(large, "cat code/.env")) {
        return Err("a sandbox showed a file that its rules refuse".into());
    }
    let [on_small, on_large, srt] = in_turns(
        15,
        [&mut || ours(small, "true"), &mut || ours(large, "true"), &mut || theirs("true")],
    )?;
    report.figure("sharedos run, `true`, 20 files", on_small, "ms");
    report.figure("sharedos run, `true`, 20,000 files", on_large, "ms");
    report.figure("sandbox-runtime, `true`, 20,000 files", srt, "ms");
    report.ratio("sandbox_start_vs_srt", srt / on_large, AtLeast(18.0));
    report.ratio("sandbox_start_growth", on_large / on_small, AtMost(1.3));
    Ok(())
}
