//! Confined commands, beside the same commands run natively and under another sandbox.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::binary::{Client, Project, output};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, in_turns};
use crate::{Result, tree};

const GLOBS: [&str; 3] = ["**/.env", "**/*.pem", "**/*.key"];

pub fn measure(report: &mut Report) -> Result {
    let (small, large) = (project_of(20)?, project_of(20_000)?);
    start(report, &small, &large)?;
    warm_view(report, &large)?;
    build(report, &large)
}

/// A repository under the rules that `init` writes, which cover all of [`GLOBS`] and more.
fn project_of(file_count: usize) -> Result<Project> {
    let project = Project::new("")?;
    project.run("grant agent:a run shell:/")?;
    project.run("grant agent:a @read,@write files:/")?;
    tree::write(&project.root(), file_count)?;
    fs::write(project.root().join(".gitignore"), "target\n.env\n")?;
    fs::write(project.root().join("code/.env"), "secret")?;
    let git = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0";
    project
        .natively(&format!("git init -q && git add code .gitignore && {git} commit -qm Start"))?;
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

/// Each command is a call of `shell.run` on one gateway, so its time includes starting a sandbox.
fn warm_view(report: &mut Report, project: &Project) -> Result {
    let mut client = Client::new(project.command("mcp --as agent:a")?)?;
    fs::write(project.root().join("code/crate0/module0/file1.rs"), "changed")?;
    for (key, command, target) in [
        ("sandbox_git_status", "git status --short code", 2.0),
        ("sandbox_grep", "grep -rl needle code | sort", 4.0),
    ] {
        let mut confined = || {
            let result = client.call("shell_run", json!({ "command": command }))?;
            Ok(result["structuredContent"]["stdout"].as_str().ok_or("no output")?.to_owned())
        };
        let [confined, native] = in_turns(9, [&mut confined, &mut || project.natively(command)])?;
        report.figure(format!("`{command}`, confined"), confined, "ms");
        report.figure(format!("`{command}`, native"), native, "ms");
        report.ratio(key, confined / native, AtMost(target));
    }
    Ok(())
}

/// A clean build and test of a crate of 40 modules, with `target` in the view like all else.
fn build(report: &mut Report, project: &Project) -> Result {
    let source = project.root().join("src");
    fs::create_dir(&source)?;
    let manifest = "[package]\nname = \"built\"\nedition = \"2021\"\n[workspace]\n";
    fs::write(project.root().join("Cargo.toml"), manifest)?;
    let modules: String = (0..40).map(|n| format!("pub mod module{n};\n")).collect();
    fs::write(source.join("lib.rs"), modules)?;
    for n in 0..40 {
        let functions: String = (0..10).map(function_with_test).collect();
        fs::write(source.join(format!("module{n}.rs")), functions)?;
    }

    let command = "rm -rf target && cargo test --offline --quiet >/dev/null";
    let mut confined = || output(project.command("run --as agent:a -- sh -c")?.arg(command));
    let [confined, native] = in_turns(3, [&mut confined, &mut || project.natively(command)])?;
    report.figure("A clean `cargo test`, confined", confined, "ms");
    report.figure("A clean `cargo test`, native", native, "ms");
    report.ratio("sandbox_build", confined / native, AtMost(1.15));
    Ok(())
}

fn function_with_test(n: usize) -> String {
    format!(
        "pub fn shift{n}(items: &[usize]) -> Vec<usize> {{ items.iter().map(|it| it + {n}).collect() }}
        #[test]
        fn shifts{n}() {{ assert_eq!(shift{n}(&[0]), [{n}]); }}\n"
    )
}
