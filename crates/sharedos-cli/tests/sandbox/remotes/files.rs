//! The rules on files, as they bear on a push.

use super::*;

/// Makes a commit on `HEAD` with a blob at a path, and touches no file.
const PLANT: &str = r#"
plant() {
    export GIT_INDEX_FILE=/tmp/index; git read-tree HEAD
    git update-index --add --cacheinfo "$1,$(printf planted | git hash-object -w --stdin),$2"
    git commit-tree -p HEAD -m Planted $(git write-tree); unset GIT_INDEX_FILE
}
"#;

fn with_free_branches() -> Forge {
    let forge = Forge::over_https();
    forge.grant(FREE_BRANCHES);
    forge
}

fn push_planted(mode: &str, path: &str) -> String {
    format!(
        "{PLANT}export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
         git push origin $(plant {mode} {path}):refs/heads/agent/x"
    )
}

#[test]
fn a_protected_file_that_comes_by_plumbing_is_asked_about() {
    for (mode, path, rule) in [
        ("100644", WORKFLOW, "automation"),
        ("100644", ".claude/settings.json", "agent-settings"),
        ("120000", ".claude", "agent-settings"),
    ] {
        let forge = with_free_branches();
        let push = push_planted(mode, path);
        forge.refuses(&push, &format!("The rule {rule} asks"));
        let shown =
            forge.sharedos("requests").expect(0, &format!("files:/{path}")).expect(0, "+planted");
        assert!(!shown.out.contains("warning"), "{shown:#?}");
        forge.approve();
        forge.inside(&push).expect(0, "[new branch]");
    }
    with_free_branches().inside(&push_planted("100644", "src/ci.yml")).expect(0, "[new branch]");
}

#[test]
fn a_rule_that_does_not_draft_refuses_outright() {
    let forge = with_free_branches();
    forge
        .project
        .configure("[[deny]]\nname = 'frozen'\ntools = 'remotes.push'\nresources = 'files:/src/a'")
        .expect(0, "");
    forge.refuses(
        "git rm -q src/a; git commit -qm Remove; git push origin HEAD:agent/x",
        "The rule frozen forbids",
    );
    assert_eq!(forge.project.json("requests"), json!([]));
}

#[test]
fn a_workflow_from_another_branch_is_asked_about_and_the_default_branchs_is_not() {
    let forge = with_free_branches();
    forge.pushes("git switch -qc agent/x; commit src/b; git push -u origin agent/x", "agent/x");
    forge.colleague(&format!(
        "commit {WORKFLOW} theirs; git switch -qc other; commit .github/workflows/other.yml
         git push -q origin main other"
    ));
    forge.pushes("git fetch -q; git merge -q --no-edit origin/main; git push", "agent/x");
    assert!(forge.project.text(WORKFLOW).contains("theirs"));
    assert_eq!(forge.project.json("requests"), json!([]));

    let asked = "files:/.github/workflows/other.yml is refused";
    forge.refuses("git push origin origin/other:refs/heads/agent/y", asked);
    forge.refuses("git merge -q --no-edit origin/other; git push", asked);
    assert!(!forge.project.path(".github/workflows/other.yml").exists());
    // An older version is none of the default branch's.
    forge.refuses(
        "git push origin main:refs/heads/agent/old",
        &format!("files:/{WORKFLOW} is refused"),
    );
}

#[test]
fn a_new_pointer_of_git_lfs_refuses_the_push() {
    let forge = with_free_branches();
    forge.outside("git lfs install --skip-repo; git lfs install --local; git lfs track '*.bin'");
    forge.pushes("git add .gitattributes; commit src/b; git push origin HEAD:agent/x", "agent/x");
    forge.refuses(
        "commit big.bin; git push --no-verify origin HEAD:agent/x",
        "\"big.bin\" is new in Git LFS",
    );
}

#[test]
fn a_root_that_is_a_subfolder_pushes_nothing_outside_it() {
    let forge = Forge::serving_https().clone_with("");
    let in_src = |line: &str| {
        Ran::of(
            forge.as_the_owner(forge.project.command(line)).current_dir(forge.project.path("src")),
        )
    };
    in_src("connect claude --as agent:a --yes").expect(0, "[remotes.origin]");
    in_src(&format!("grant agent:a {FREE_BRANCHES}")).expect(0, "");
    let run =
        |script: &str| in_src(&format!("run -- sh -ec {}", shlex::try_quote(script).unwrap()));
    run(&format!("cd ..; {}", push_planted("100644", "beside"))).expect(1, "outside the root");
    run(&format!("{HELPERS}commit b; git push origin HEAD:agent/x")).expect(0, "[new branch]");
}

#[test]
fn a_large_diff_on_another_ref_does_not_hide_a_protected_file() {
    let forge = with_free_branches();
    let script = format!(
        "{PLANT}planted=$(plant 100644 {WORKFLOW}); seq 100000 > z; commit z
         git push origin HEAD:agent/a $planted:refs/heads/agent/b"
    );
    forge.refuses(&script, "automation");
    forge.sharedos("requests").expect(0, "=== refs/heads/agent/b").expect(0, "+planted");
}
