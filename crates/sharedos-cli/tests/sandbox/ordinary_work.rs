//! The programs of a day's work, unharmed.

use std::path::Path;

use crate::git::{outside, repository};
use crate::project::*;
use crate::shell::*;

#[test]
fn tests_are_run_and_the_fix_is_committed() {
    let project = repository();
    project.put("package.json", r#"{ "scripts": { "test": "node --test" } }"#);
    project.put("sum.test.js", "require('node:assert').equal(require('./sum')(2, 3), 5)");
    project.put("sum.js", "module.exports = (a, b) => a");
    outside(&project, "git add .; git commit -m Break");
    let test_and_commit =
        || Ran::of(&mut confined(&project, &["sh", "-c", "npm test && git commit -am Fix"]));

    project.put("sum.js", "module.exports = (a, b) => a - b");
    test_and_commit().expect(1, "ERR_ASSERTION");
    project.put("sum.js", "module.exports = (a, b) => a + b");
    let ran = test_and_commit().expect(0, "1 file changed");
    assert_eq!(outside(&project, "git log --format=%s; git status -s"), "Fix\nBreak\nfirst\n");
    let ran = ran.expect(0, "changed the repository.");
    assert_eq!(ran.err.lines().count(), 1, "ordinary work is refused nothing: {ran:#?}");
}

#[test]
fn cargo_builds_a_crate_and_builds_it_again_only_after_an_edit() {
    let project = Project::new(CODER);
    project.put("Cargo.toml", "[package]\nname = 'tiny'\nversion = '0.1.0'\nedition = '2021'");
    project.put("src/main.rs", r#"fn main() { println!("one") }"#);
    let shell = Shell::start(&project);
    shell.run("cargo build --offline").expect(0, "Compiling tiny");
    assert_eq!(shell.ok("target/debug/tiny; stat -c %h target/debug/tiny"), "one\n2\n");
    shell.run("cargo build --offline --verbose").expect(0, "Fresh tiny");
    assert_eq!(shell.ok("sed -i s/one/two/ src/main.rs; cargo run --offline -q"), "two\n");
}

/// A project that depends on a tarball, whose package has a program.
pub(crate) fn with_a_dependency() -> Project {
    let project = Project::new(CODER);
    let manifest = json!({ "name": "greet", "version": "1.0.0", "bin": "cli.js" });
    project.put("../package/package.json", manifest.to_string());
    project.put("../package/index.js", "module.exports = 'greetings'");
    project.put("../package/cli.js", "#!/usr/bin/env node\nconsole.log(require('.'))");
    outside(&project, "tar -czf greet.tgz -C .. package");
    let manifest = json!({ "dependencies": { "greet": "file:greet.tgz" } });
    project.put("package.json", manifest.to_string());
    project
}

fn has_the_dependency(project: &Project, shell: &Shell) {
    let use_it = "node_modules/.bin/greet; node -p 'require(`greet`)'";
    assert_eq!(shell.ok(use_it), "greetings\ngreetings\n");
    assert_eq!(outside(project, use_it), "greetings\ngreetings\n");
}

#[test]
fn npm_installs() {
    let project = with_a_dependency();
    let shell = Shell::start(&project);
    for command in ["install", "ci"] {
        shell.run(&format!("npm {command} --offline --no-audit")).expect(0, "added 1 package");
        has_the_dependency(&project, &shell);
    }
}

#[test]
fn pnpm_installs() {
    let package =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/node_modules/pnpm");
    let package = package.canonicalize().expect("`cargo xtask test` installs pnpm");
    let project = with_a_dependency();
    project.configure(&format!("[sandbox]\nread = [{package:?}]")).expect(0, "Trusted");
    let shell = Shell::start(&project);
    let install = format!("node {:?} install --offline", package.join("bin/pnpm.cjs"));
    shell.run(&install).expect(0, "+ greet");
    has_the_dependency(&project, &shell);

    shell.ok(&format!("rm -r node_modules; {install} --frozen-lockfile"));
    has_the_dependency(&project, &shell);
}

#[test]
fn python_makes_an_environment_and_installs_a_wheel_into_it() {
    let project = Project::new(CODER);
    project.put("../wheel/greet.py", "def main():\n    print('greetings')\n");
    for (file, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\ngreet = greet:main\n"),
        ("RECORD", ""),
    ] {
        project.put(&format!("../wheel/greet-1.0.dist-info/{file}"), text);
    }
    outside(&project, "python3 -m zipfile -c greet-1.0-py3-none-any.whl ../wheel/*");

    let shell = Shell::start(&project);
    shell.ok("python3 -m venv .venv");
    shell.run(".venv/bin/pip install --no-index *.whl").expect(0, "Successfully installed");
    assert_eq!(shell.ok(".venv/bin/greet"), "greetings\n");
    assert_eq!(outside(&project, ".venv/bin/greet"), "greetings\n");
}

#[test]
fn asyncio_runs_a_test_server_on_the_sandboxs_loopback() {
    let project = Project::new(CODER);
    project.put("serve.py", include_str!("programs/serve.py"));
    assert_eq!(Shell::start(&project).ok("python3 serve.py"), "served\n");
}

#[test]
fn sqlite_loses_no_write_of_two_processes_in_either_journal_mode() {
    let project = Project::new(CODER);
    project.put("count.py", include_str!("programs/count.py"));
    let shell = Shell::start(&project);
    for mode in ["delete", "wal"] {
        assert_eq!(shell.ok(&format!("python3 count.py {mode}")), format!("{mode}\n"));
        let database = rusqlite::Connection::open(project.path(&format!("{mode}.db"))).unwrap();
        let count = database.query_row("SELECT value FROM counter", [], |row| row.get(0));
        assert_eq!(count, Ok(20));
    }
}

#[test]
fn an_editor_saves_by_rename() {
    let project = Project::new(CODER);
    let shell = Shell::start(&project);
    shell.ok("chmod 640 README.md; sed -i s/hello/edited/ README.md");
    assert_eq!(outside(&project, "cat README.md; stat -c %a README.md"), "edited\n640\n");

    // As Vim does it: the old file is kept under another name until the new one is safe.
    shell.ok("mv README.md README.md~; echo again > README.md; sync README.md; rm README.md~");
    assert_eq!(outside(&project, "cat README.md; ls -A"), "again\nREADME.md\nsharedos.toml\n");
}

#[test]
fn an_archive_that_someone_else_made_unpacks() {
    let project = Project::new(CODER);
    let shell = Shell::start(&project);
    shell.ok("tar cf a.tar --owner=4321 --group=4321 README.md; mkdir out; tar xf a.tar -C out");
    assert_eq!(project.text("out/README.md"), "hello\n");
}

#[test]
fn files_of_another_group_can_be_changed() {
    let project = Project::new(CODER);
    project.put("team/f", "a\n");
    let regroup = "for group in $(id -G) 4321; do chgrp -R $group team || true; done
        test $(stat -c %g team) != $(id -g)";
    let regrouped = Ran::of(project.program("sh").args(["-c", regroup]));
    assert_eq!(regrouped.status, 0, "this test needs root, or a user with a second group");
    Shell::start(&project).ok("cd team; echo b >>f; cp -p f g; rm f");
    assert_eq!(project.text("team/g"), "a\nb\n");
}
