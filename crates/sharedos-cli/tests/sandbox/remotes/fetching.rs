//! What a fetch brings, and what it withholds.

use super::*;

const SECRET: &str = "DATABASE_PASSWORD=k8Jq2vXw9Lp4Zr7T";

#[test]
fn a_fetch_follows_the_remotes_branches_and_tags() {
    let forge = Forge::over_ssh();
    forge.colleague("commit src/b; git tag -am First v1; git push -q origin main main:a v1");
    let first = forge.inside("git pull -q --ff-only; git describe; git remote get-url origin");
    first
        .expect(0, &format!("v1\n{}", forge.url))
        .expect(0, "from the objects that are on the disk");

    forge.colleague("git push -q origin :a; git push -q origin main:a/b");
    let ran = forge.inside("git fetch -q --prune; git branch -r --format='%(refname:lstrip=3)'");
    assert_eq!((ran.out.as_str(), ran.err.contains("mirror")), ("HEAD\na/b\nmain\n", false));
    forge.inside("git ls-remote --symref origin").expect(0, "ref: refs/heads/main\tHEAD");
    forge
        .inside("git worktree add -q tree; cd tree; git ls-remote origin")
        .expect(0, "refs/tags/v1");
}

#[test]
fn the_mirror_starts_from_the_objects_on_the_disk() {
    let forge = Forge::over_https();
    // The remote can no longer send this file, so only the project can have given it to the mirror.
    forge.outside(r#"rm "$FORGE/site.git/objects/$(git rev-parse HEAD:src/a | sed 's|..|&/|')""#);
    forge.inside("git fetch").expect(0, "");
    assert_eq!(
        forge.outside("git -C ../state/sharedos/mirrors/*/*/mirror.git show main:src/a"),
        "src/a\n"
    );
    assert_eq!(
        forge.outside(
            "find ../state/sharedos/mirrors/*/*/mirror.git -name alternates -o -type f -links +1"
        ),
        ""
    );
}

#[test]
fn a_forged_object_does_not_reach_the_mirror() {
    let forge = Forge::over_https();
    forge.outside(
        r#"file() { echo ".git/objects/$(echo $1 | sed 's|..|&/|')"; }
           mv .git/objects/pack ../pack; cat ../pack/*.pack | git unpack-objects -q
           cp -f $(file $(echo forged | git hash-object -w --stdin)) $(file $(git rev-parse HEAD:src/a))"#,
    );
    forge.inside("git ls-remote origin").expect(0, "all is downloaded");
    assert_eq!(
        forge.outside("git -C ../state/sharedos/mirrors/*/*/mirror.git show main:src/a"),
        "src/a\n"
    );
}

#[test]
fn a_ref_that_brings_a_secret_is_withheld_until_the_owner_lets_it_in() {
    let forge = Forge::over_https();
    forge.colleague(&format!(
        "git switch -qc leaky; commit .env {SECRET}; git rm -q .env; git commit -qm Oops
         git switch -q main; commit .env.local DEBUG=1; git push -q origin main leaky"
    ));
    let leaky = forge.remote_id("leaky");
    let ran = forge.inside("git fetch -q; git show origin/main:.env.local; git ls-remote origin");
    let ran = ran.expect(0, "refs/heads/leaky is withheld").expect(0, "DEBUG=1");
    assert!(!ran.out.contains(leaky.trim()));
    for wanted in [leaky.trim(), "leaky"] {
        forge.refuses(&format!("git fetch origin {wanted}"), "is withheld");
    }
    forge.refuses(&format!("git cat-file -t {leaky}"), "fatal");

    // No push can build on it, since the mirror does not have it.
    forge
        .outside(&format!("! git -C ../state/sharedos/mirrors/*/*/mirror.git cat-file -e {leaky}"));

    forge.outside("git fetch -q");
    forge.sharedos("doctor --accept-git").expect(0, "");
    forge.inside("git ls-remote origin").expect(0, leaky.trim());
}

#[test]
fn a_fetch_needs_to_read_the_repository() {
    let forge = Forge::over_https();
    // Git does not route another repository's remotes, but a program can start the helper itself.
    let clone = format!(
        "cd /tmp; git init -q c; cd c; git remote add origin {}; git -c remote.origin.vcs=sharedos fetch",
        forge.url
    );
    forge.inside(&clone).expect(0, "origin/main");
    forge.outside(&format!("commit .env {SECRET}"));
    forge.refuses(&clone, "read on files:/.git/objects is refused (git_closed)");
    forge.edit(r#"except_tools = ["shell.run", "shell.server"]"#, "");
    forge.refuses(&clone, "The rule git forbids");
}

#[test]
fn a_partial_clone_fetches_what_it_lacks() {
    let forge = Forge::serving_https();
    forge.outside("remote config uploadpack.allowFilter true");
    forge.colleague("git switch -qc other; commit src/b lazy; git push -q origin other");
    let forge = forge.clone_with("--filter=blob:none").connected();
    forge.inside("git show origin/other:src/b").expect(0, "lazy");
}
