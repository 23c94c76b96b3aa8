//! Git takes what `diff` prints.

use super::*;

/// Runs `script` in the project, with none of this user's git settings.
#[track_caller]
fn sh(project: &Project, script: &str) -> String {
    let mut shell = project.program("sh");
    shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    Ran::of(shell.args(["-ec", script])).expect(0, "").out
}

/// The names, modes and contents in the project, as git sees them.
fn tree(project: &Project) -> String {
    let git = "git --git-dir=../trees --work-tree=.";
    sh(project, &format!("git init -q --bare ../trees; {git} add -A; {git} write-tree"))
}

#[track_caller]
fn assert_applies_both_ways(project: &Project, change: impl FnOnce()) {
    let before = tree(project);
    change();
    let after = tree(project);
    assert_ne!(before, after);
    sh(project, "sharedos diff --since 1h > ../patch; git apply -R --whitespace=nowarn ../patch");
    assert_eq!(tree(project), before);
    sh(project, "git apply --whitespace=nowarn ../patch");
    assert_eq!(tree(project), after);
}

#[test]
fn the_patch_of_the_file_tools_applies_both_ways() {
    let project = project();
    let mut random = fastrand::Rng::with_seed(7);
    project.put("gone/binary", Vec::from_iter((0..5000).map(|_| random.u8(..))));
    project.put("gone/empty", "");
    project.put("gone/latin-1", b"caf\xe9\r\nlone\rreturn");
    project.put("moved", "content\n");
    project.put("was-a-file", "text\n");
    let mut text = || String::from_iter((0..40).map(|_| format!("{}\n", random.u8(..4))));
    let shuffled = Vec::from_iter((0..8).map(|number| format!("shuffled-{number}")));
    shuffled.iter().for_each(|path| project.put(path, text()));

    assert_applies_both_ways(&project, || {
        shuffled.iter().for_each(|path| write(&project, path, &text()));
        delete(&project, "gone");
        delete(&project, "was-a-file");
        write(&project, "was-a-file/inner", "");
        write(&project, "README.md", "hello");
        write(&project, "with space/caf\u{e9}", "\u{1b}[31m\n--- a/x\n");
        write(&project, "quo\"te \u{202e}", "diff --git a/x b/x\n");
        project.call("files.move", json!({ "path": "moved", "to": "there" })).expect(0, "");
    });
}

#[cfg(feature = "confinement")]
#[test]
fn the_patch_of_a_command_applies_with_its_modes_and_links() {
    let project = Project::new(&["@read,@write files:/", "run shell:/"]);
    let files = "echo a > to-link; echo b > tool; echo c > private; printf 'a\\0' > binary";
    sh(&project, &format!("{files}; ln -s a link"));
    let script = "chmod +x README.md tool binary; chmod 600 private; echo more | tee -a tool binary
        ln -sf b link; ln -sf b to-link; ln -s b new";
    assert_applies_both_ways(&project, || {
        Ran::of(project.command("run --as agent:a -- sh -ec").arg(script)).expect(0, "");
    });
    assert!(project.text("../patch").contains("The mode of private went from"));

    // Some versions of git bring a deleted link back as a file, so this goes forwards only.
    project.ok("run --as agent:a -- sh -ec 'rm link new; echo text > link'");
    let after = tree(&project);
    sh(&project, "sharedos diff > ../patch; sharedos undo --yes; git apply ../patch");
    assert_eq!(tree(&project), after);
}

#[cfg(feature = "confinement")]
#[test]
fn commits_are_named_and_their_branch_goes_back() {
    let project = Project::empty();
    let commit = "git -c user.name=Ana -c user.email=a@a.test commit -q";
    let long_ago = "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z";
    sh(&project, &format!("git init -qb main; git add .; {long_ago} {commit} -m first"));
    project.ok("init");
    project.ok("grant agent:a @read,@write files:/");
    project.ok("grant agent:a run shell:/");
    let first = sh(&project, "git rev-parse HEAD");
    project.put("message", "Mend \u{1b}[2J it");
    let script = format!("echo more >> README.md; {commit} -aF message; git branch side");
    Ran::of(project.command("run --as agent:a -- sh -ec").arg(script)).expect(0, "");

    let diff = project.ok("diff");
    assert!(diff.contains(&format!("Moved refs/heads/main from {}", &first[..10])), "{diff}");
    assert_eq!(diff.matches("Mend \\u{1b}[2J it\n").count(), 2, "{diff}");
    assert!(!diff.contains("first"), "{diff}");
    let commits = &project.json("diff")["refs"][0]["commits"]["listed"];
    assert_eq!(commits[0]["id"], sh(&project, "git rev-parse HEAD").trim());

    project.run("undo --yes").expect(0, "move     refs/heads/main from");
    assert_eq!(sh(&project, "git rev-parse HEAD"), first);
    let inside = "run --as agent:a -- sharedos undo --yes";
    project.run(inside).expect(2, "only `sharedos mcp` works");
    assert_eq!(project.text("README.md"), "hello\n");
}
