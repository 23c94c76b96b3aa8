//! A secret that reaches git after it was opened closes it, and nothing else does.

use crate::git::{outside, repository};
use crate::git_layouts::{shared_clone, subfolder};
use crate::project::*;
use crate::shell::*;

const WRITE: &str = "echo DB_PASSWORD=hunter2 > .env";
const COMMIT: &str = "echo DB_PASSWORD=hunter2 > .env; git add .env; git commit -qm oops";
const READ_ALL: &str = "git cat-file --batch-all-objects --batch";

fn inside(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-c", script]))
}

#[track_caller]
fn assert_open(project: &Project) {
    let ran = inside(project, "git show HEAD:README.md").expect(0, "hello");
    assert!(!ran.err.contains("closed"), "{ran:#?}");
}

#[track_caller]
fn assert_closed(project: &Project, finding: &str) {
    let script = format!("{READ_ALL} | grep -a hunter2; git show HEAD:README.md || cat README.md");
    let ran = inside(project, &script).expect(0, finding);
    assert_eq!(ran.out, "hello\n");
    assert!(ran.err.contains("doctor --accept-git"), "{ran:#?}");
    assert!(!ran.err.contains("hunter2"));
}

#[test]
fn a_secret_closes_git_however_the_owner_puts_it_there() {
    for (script, finding) in [
        ("git add .env; git commit -qm oops; git gc -q", "a copy of .env with a password"),
        ("git stash -u; git stash drop", "a copy of .env with a password"),
        ("git add .env", "a copy of .env with a password"),
        ("git add .env; git reset", "a password in the unreferenced object"),
    ] {
        let project = repository();
        outside(&project, &format!("{WRITE}; {script}"));
        assert_closed(&project, finding);
        assert_closed(&project, finding);
    }
}

#[test]
fn the_agent_and_the_record_are_told_and_nothing_can_be_moved_out() {
    let project = repository();
    outside(&project, COMMIT);
    let command = "cp -r .git/objects /tmp/a || mv .git/objects/?? . || cat .env || echo refused";
    let arguments = json!({ "command": command }).to_string();
    let mut call = project.command("call shell.run --as agent:a");
    let ran = Ran::of(call.arg(arguments)).expect(0, r#""stdout": "refused\n""#);
    assert!(ran.out.contains("gitClosed") && ran.out.contains("a copy of .env"), "{ran:#?}");
    project.run("audit --denied").expect(0, "git_closed");
}

#[test]
fn removing_the_secret_opens_git_until_it_comes_back() {
    let project = repository();
    outside(&project, COMMIT);
    assert_closed(&project, ".env");
    outside(&project, "git reset --hard HEAD~");
    assert_closed(&project, ".env");
    outside(&project, "git reflog expire --expire-unreachable=now HEAD main; git gc --prune=now");
    assert_open(&project);
    outside(&project, COMMIT);
    assert_closed(&project, ".env");
}

#[test]
fn accepting_covers_only_what_is_there_and_trusting_accepts_nothing() {
    let project = repository();
    outside(&project, COMMIT);
    project.put("sharedos.toml", project.text("sharedos.toml") + "\n[undo]\nkeep = \"1d\"\n");
    project.ok("trust --yes");
    assert_closed(&project, ".env");

    project.run("doctor --accept-git").expect(0, "a copy of .env");
    outside(&project, "git gc -q");
    assert_open(&project);
    outside(&project, "echo API_KEY=9f8e7d6c >> .env; git commit -qam again");
    assert_closed(&project, ".env");
}

#[test]
fn harmless_files_and_what_an_agent_commits_leave_git_open() {
    let project = repository();
    let harmless = "echo ignore-scripts=true > .npmrc; mkdir tests; echo TOKEN=9f8e7d > tests/.env";
    outside(&project, &format!("{harmless}; git add .; git commit -qm more"));
    assert_open(&project);

    let blob = "$(echo DB_PASSWORD=hunter2 | git hash-object -w --stdin)";
    let stage = format!("git update-index --add --cacheinfo 100644,{blob},.env");
    inside(&project, &format!("{stage} && git commit -qm mine")).expect(0, "");
    assert_open(&project);
    outside(&project, "git gc -q");
    assert_open(&project);
}

#[test]
fn a_secret_that_is_committed_meanwhile_closes_git_to_a_running_program() {
    for (project, folder, script) in [
        (repository(), ".", READ_ALL),
        (repository(), ".", "cat .env"),
        (repository(), ".", "git repack -qad; git show HEAD:.env"),
        (subfolder(), "../docs", "cat ../docs/.env"),
    ] {
        let mut shell = Shell::start(&project);
        shell.ok("git status");
        outside(&project, &format!("cd {folder}; {COMMIT}"));
        assert!(!shell.run(&format!("({script}) | grep -a hunter2")).out.contains("hunter2"));
        assert_eq!(shell.run("git show HEAD >/dev/null 2>&1 || echo closed").out, "closed\n");
        shell.0.say("exit");
        shell.0.exit_code();
        inside(&project, "git show HEAD || true").expect(0, ".env with a password");
    }
}

#[test]
fn nor_can_such_a_program_move_the_new_objects_out() {
    let project = repository();
    let shell = Shell::start(&project);
    shell.ok("git status");
    outside(&project, COMMIT);
    let folder = outside(&project, "git rev-parse HEAD:.env | cut -c1-2");
    let moved =
        shell.run(&format!("mv .git/objects/{} out 2>/dev/null || echo refused", folder.trim()));
    assert_eq!(moved.out, "refused\n");
}

#[test]
fn git_opens_again_for_it_once_the_owner_has_accepted_the_secret() {
    let project = repository();
    outside(&project, COMMIT);
    let shell = Shell::start(&project);
    assert!(!shell.run("git show HEAD:README.md").out.contains("hello"));
    project.ok("doctor --accept-git");
    xtask::eventually!(shell.run("git show HEAD:README.md").out == "hello\n");
}

#[test]
fn an_index_that_an_agent_has_written_does_not_make_an_object_its_own() {
    let project = repository();
    let shell = Shell::start(&project);
    outside(&project, COMMIT);
    outside(&project, "git rev-parse HEAD:.env | git pack-objects -q made");
    xtask::eventually!(shell.run("cp made-*.idx .git/objects/pack").out.is_empty());
    assert_closed(&project, ".env");
}

#[test]
fn a_blob_that_had_no_name_is_examined_again_once_it_is_committed() {
    let project = repository();
    outside(
        &project,
        "echo machine a login b password hunter2 > .netrc; git hash-object -w .netrc",
    );
    assert_open(&project);
    outside(&project, "git add .netrc; git commit -qm oops");
    assert_closed(&project, ".netrc");
}

#[test]
fn a_harmless_commit_meanwhile_leaves_git_open_to_it() {
    let project = repository();
    let shell = Shell::start(&project);
    shell.ok("git status");
    outside(&project, "echo more > notes; git add notes; git commit -qm more");
    xtask::eventually!(shell.run("git show HEAD:notes").out == "more\n");
}

#[test]
fn a_repository_below_the_root_is_closed_by_itself() {
    let project = repository();
    outside(&project, &format!("git init -q nested; cd nested; {COMMIT}"));
    assert_open(&project);
    let ran = inside(&project, "git -C nested show HEAD:.env; git show HEAD:README.md");
    assert_eq!(ran.expect(0, "a copy of nested/.env").out, "hello\n");
}

#[test]
fn what_was_accepted_before_objects_were_remembered_stays_accepted() {
    for later in ["true", "git gc -q"] {
        let project = repository();
        outside(&project, &format!("export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z; {COMMIT}"));
        project.put("sharedos.toml", project.text("sharedos.toml") + "\n[undo]\nkeep = \"1d\"\n");
        project.ok("trust --yes");
        outside(&project, &format!("rm -r \"$XDG_STATE_HOME/sharedos/git\"; {later}"));
        assert_open(&project);

        outside(&project, "echo API_KEY=9f8e7d6c >> .env; git commit -qam again");
        outside(&project, "rm -r \"$XDG_STATE_HOME/sharedos/git\"");
        assert_closed(&project, ".env");
    }
}

#[test]
fn opening_git_accepts_what_it_holds_but_a_configuration_that_came_open_does_not() {
    let open = repository().text("sharedos.toml");
    for is_opened_here in [true, false] {
        let project = Project::empty();
        project.put("../gitconfig", "[user]\nname = Ana\nemail = ana@example.org\n");
        outside(&project, &format!("git init -q; git add README.md; {COMMIT}"));
        if is_opened_here {
            project.run("init").expect(0, "Commands cannot use git");
        }
        project.put("sharedos.toml", &open);
        project.ok("trust --yes");
        for grant in CODER {
            project.ok(&format!("grant agent:a {grant}"));
        }
        if is_opened_here { assert_open(&project) } else { assert_closed(&project, ".env") }
    }
}

#[test]
fn the_target_of_a_linked_secret_counts_too() {
    let project = repository();
    outside(&project, "echo DB_PASSWORD=hunter2 > vars; ln -s vars .env; git add vars");
    assert_closed(&project, "a copy of vars");
    project.run("doctor").expect(0, "a copy of vars");
}

#[test]
fn a_secret_in_a_repository_above_the_root_closes_it_and_the_rest_of_its_tree() {
    let project = subfolder();
    inside(&project, "cat ../top").expect(0, "top");
    outside(&project, &format!("cd ../docs; {COMMIT}"));
    let ran = inside(&project, "cat ../docs/.env || git show HEAD:docs/.env || echo refused");
    assert_eq!(ran.expect(0, "a copy of ../docs/.env").out, "refused\n");
}

#[test]
fn a_secret_among_borrowed_objects_closes_git() {
    let project = shared_clone();
    assert_open(&project);
    outside(&project, &format!("cd ../library; {COMMIT}"));
    assert_closed(&project, "a copy of .env");
}

#[test]
fn a_password_that_a_pull_has_left_in_a_reflog_closes_git() {
    let project = repository();
    let pull = |password: &str| {
        let url = format!("https://ana:{password}@example.org/r");
        let script = format!(
            "rm -rf ../up; git clone -q . ../up; git -C ../up commit --allow-empty -m more
            git -c url.../up.insteadOf={url} pull {url}; grep {password} .git/logs/HEAD"
        );
        outside(&project, &script);
    };
    outside(&project, "git commit --allow-empty -m 'Parse https://bo:k3Jx9w@example.org'");
    assert_open(&project);
    pull("hunter2");
    assert_closed(&project, "has a URL with a password");
    let copied = inside(&project, "mv .git/logs a; ln .git/logs/HEAD b; grep -r hunter2 .");
    assert_eq!(copied.out, "");
    outside(&project, "git reflog expire --expire=now HEAD main");
    assert_open(&project);

    pull("hunter2");
    project.run("doctor --accept-git");
    assert_open(&project);
    pull("q7Lw2xVb9R");
    assert_closed(&project, "the reflog .git/logs/HEAD");
}
