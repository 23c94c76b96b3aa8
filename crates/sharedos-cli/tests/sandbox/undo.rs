//! Real work in the sandbox, and the way back.

use std::time::Duration;

use xtask::eventually;

use crate::git::{outside, repository};
use crate::project::*;
use crate::shell::*;

/// All that a user can tell of the files and of the repository, but for the reflog and spare objects.
const SURVEY: &str = r#"git fsck --no-dangling 2>&1
    git status --porcelain=v2 --branch --ignored --untracked-files=all
    git for-each-ref; git stash list; git ls-files --stage
    find . -name .git -prune -o -printf '%p %y %m %l\n' | sort
    find . -name .git -prune -o -type f -exec cksum {} + | sort"#;

/// A repository with two branches, a stash, and work of each kind that is in no commit.
fn at_work() -> Project {
    let project = repository();
    outside(
        &project,
        r"mkdir -p src/deep; for n in $(seq 20); do seq $n 40 >src/deep/$n.txt; done
        echo 'echo hi' >src/run.sh; chmod +x src/run.sh; ln -s deep/1.txt src/link
        echo '*.db' >>.gitignore; git add .; git commit -qm second; git tag v1
        git switch -qc side HEAD~; echo side >side; git add .; git commit -qm side; git switch -q main
        echo stashed >>README.md; git stash -q
        echo staged >>src/deep/2.txt; git add src; echo edited >>src/deep/3.txt
        echo notes >NOTES.md; head -c 3000000 /dev/urandom >local.db",
    );
    project
}

fn run(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-ec", script]))
}

fn undo(project: &Project) -> Ran {
    Ran::of(project.command("undo --yes").env("GIT_CONFIG_GLOBAL", project.path("../gitconfig")))
}

/// The agent does `work`, the owner does something `harmless`, and the undo brings all back.
#[track_caller]
fn goes_back(work: &str, harmless: &str) {
    let project = at_work();
    let before = outside(&project, SURVEY);
    run(&project, work).expect(0, "sharedos undo");
    outside(&project, harmless);
    undo(&project).expect(0, "");
    assert_eq!(outside(&project, SURVEY), before, "after {work}");
}

#[test]
fn the_worst_that_the_defaults_allow_is_undone() {
    let project = at_work();
    let before = outside(&project, SURVEY);
    let ran = run(&project, "git reset -q --hard; git clean -xfdq || true; rm -rf src .git");
    let ran = ran.expect(1, "changed 24 files. Review with `sharedos diff`, or take it back with");
    ran.expect(1, "since the repository cannot do without it");
    assert!(!project.path("local.db").exists() && !project.path("src").exists());

    undo(&project).expect(0, "");
    assert_eq!(outside(&project, SURVEY), before);
}

#[test]
fn a_commit_is_undone_and_stays_in_the_reflog() {
    let project = at_work();
    let before = outside(&project, SURVEY);
    run(&project, "echo new >new; git add .; git commit -qm 'by the agent'").expect(0, "");
    assert!(project.ok("diff --stat").contains("by the agent"));
    undo(&project).expect(0, "");
    assert_eq!(outside(&project, SURVEY), before);
    assert!(outside(&project, "git log -g --format=%s main").contains("by the agent"));
}

const COMMIT: &str = "git switch -qc topic; git add .; git commit -qm agent; git tag -d v1";

#[test]
fn the_owners_status_packing_and_fetch_are_not_in_the_way() {
    goes_back(COMMIT, "git status");
    goes_back(COMMIT, "git pack-refs --all");
    goes_back(COMMIT, "git fetch -q . side; git gc -q");
}

#[test]
fn a_rebase_is_undone() {
    goes_back("git commit -qam agent; git rebase -q --apply side", "git status");
}

#[test]
fn stashes_that_were_made_or_dropped_are_undone() {
    goes_back("git stash -qu", "git status");
    goes_back("git stash clear", "git status");
}

#[test]
fn a_gc_that_has_pruned_commits_is_undone() {
    goes_back(
        "git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now",
        "",
    );
}

#[test]
fn a_formatter_over_the_whole_tree_is_undone() {
    goes_back("find src -type f | xargs sed -i 's/1/one/'; chmod -x src/run.sh", "git status");
}

#[test]
fn each_way_of_writing_is_undone() {
    goes_back(
        "exec 3<>README.md; truncate -s 5 src/deep/4.txt; echo more >>local.db; echo late >&3
        printf x | dd of=local.db bs=1 seek=9 conv=notrunc; rm src/link; mv src/deep src/link",
        "",
    );
}

#[test]
fn a_branch_that_the_owner_has_moved_stays_with_its_tracked_files() {
    let project = at_work();
    run(&project, "echo agent >>README.md; git commit -qam agent; rm NOTES.md").expect(0, "");
    outside(&project, "git commit -q --allow-empty -m owner");
    undo(&project).expect(0, "--force");
    assert_eq!(
        outside(&project, "git log -2 --format=%s; git status -s"),
        "owner\nagent\n?? NOTES.md\n"
    );
}

#[test]
fn an_install_goes_back_but_for_its_cache_and_a_tracked_folder_is_no_cache() {
    let project = at_work();
    outside(&project, "mkdir src/target; echo own >src/target/mod.rs; git add src/target");
    let before = outside(&project, SURVEY);
    let install =
        "mkdir -p node_modules/a; echo a >node_modules/a/index.js; echo {} >package-lock.json
        git rm -qrf --cached src/target; rm -r src/target; mv src node_modules/src; rm -r node_modules/src";
    run(&project, install).expect(0, "");
    assert!(project.ok("log --long").contains("delete files:/src/target/mod.rs"));

    undo(&project).expect(0, "node_modules");
    outside(&project, "rm node_modules/a/index.js; rmdir node_modules/a node_modules");
    assert_eq!(outside(&project, SURVEY), before);
}

#[test]
fn the_log_and_the_last_line_give_the_id_that_diff_takes() {
    let project = at_work();
    let said = run(&project, "rm NOTES.md").err;
    let id = said.split_once("The run ").unwrap().1.split(' ').next().unwrap();
    run(&project, "echo other >other; sed -i s/absent/word/ README.md")
        .expect(0, "changed 1 file.");
    assert!(project.ok("log").contains(&format!("id {id}")));
    assert!(project.ok(&format!("diff {id}")).contains("-notes"));
    assert!(!run(&project, "cat README.md").err.contains("changed"));
}

#[test]
fn what_a_killed_supervisor_had_changed_is_undone() {
    for round in 0..6 {
        let project = at_work();
        let before = outside(&project, SURVEY);
        let mut shell = Shell::start(&project);
        shell.0.say(
            "rm NOTES.md; for n in $(seq 1000); do sed -i s/1/11/ src/deep/1?.txt; : >local.db
            echo $n >>README.md; mv src moved; mv moved src; done",
        );
        eventually!(!project.path("NOTES.md").exists());
        std::thread::sleep(Duration::from_millis(round * 37));
        shell.0.supervisor.0.kill().unwrap();
        shell.0.exit_code();
        undo(&project).expect(0, "");
        assert_eq!(outside(&project, SURVEY), before, "in round {round}");
    }
}

#[test]
fn what_cannot_be_kept_needs_discard_by_name() {
    let project = at_work();
    project.configure("[undo]\nspace = '1MiB'");
    project.ok("grant agent:a * files:/");
    project.ok("grant agent:a request sharedos:/escalation");
    run(&project, "rm NOTES.md").expect(0, "");
    run(&project, "rm local.db").expect(1, "Permission denied").expect(1, "sharedos approve");
    assert!(project.path("local.db").exists());
    assert!(project.ok("requests").contains("discard"));

    project.ok("grant agent:a discard files:/local.db");
    run(&project, "rm local.db").expect(0, "");
}

#[test]
fn a_command_tells_the_agent_what_it_has_changed() {
    let project = at_work();
    let ran = project.call("shell.run", json!({ "command": "rm NOTES.md; echo >new" }));
    let changed = &serde_json::from_str::<Value>(&ran.out).unwrap()["changed"];
    assert_eq!((&changed["deleted"], &changed["created"]), (&json!(1), &json!(1)), "{ran:?}");
    assert_eq!(changed["paths"], json!(["NOTES.md", "new"]));
}

#[test]
fn an_undo_runs_no_hook_or_filter_though_the_owners_git_does() {
    let project = at_work();
    run(&project, COMMIT).expect(0, "");
    outside(
        &project,
        r#"for hook in reference-transaction post-index-change; do
            echo "touch $PWD/../ran" >.git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        git config filter.spy.clean "touch $PWD/../ran; cat"; echo '* filter=spy' >.git/info/attributes"#,
    );
    project.ok("diff");
    undo(&project).expect(0, "");
    assert!(!project.path("../ran").exists());
    outside(&project, "git branch other; test -e ../ran");
}

#[test]
#[cfg(feature = "peers")]
fn a_write_through_a_map_is_undone() {
    let write =
        "f = open('local.db', 'r+b'); m = __import__('mmap').mmap(f.fileno(), 0); m[:4] = b'gone'";
    goes_back(&format!("python3 -c \"{write}\""), "");
}

#[test]
#[cfg(feature = "peers")]
fn on_a_full_disk_nothing_is_lost_and_the_next_undo_finishes() {
    let project = Project::new(CODER);
    project.put("../large", vec![b'x'; 600 << 10]);
    fs::create_dir(project.path("disk")).unwrap();
    let script = r#"mount -t tmpfs -o size=1m none disk; cp ../large README.md disk
        setpriv --ambient-caps=-all sharedos run --as agent:a -- rm disk/large disk/README.md
        head -c 700k /dev/zero >disk/filler
        sharedos undo --yes && exit 1
        test ! -e disk/large; rm disk/filler
        sharedos undo --yes; cmp ../large disk/large; cmp README.md disk/README.md"#;
    let namespace = ["--user", "--map-current-user", "--keep-caps", "--mount"];
    Ran::of(project.program("unshare").args(namespace).args(["sh", "-ec", script]))
        .expect(0, "ran out of space");
}

#[test]
fn a_large_pack_with_a_second_name_is_copied_once() {
    let project = at_work();
    outside(&project, "git add -f local.db; git gc -q; cp -rl .git/objects/pack ../packs");
    let before = outside(&project, SURVEY);
    run(&project, "rm -f .git/objects/pack/*").expect(0, "");
    let kept = outside(&project, "find ../state -path '*/kept/*' -size +1M");
    assert_eq!(kept.lines().count(), 1, "{kept}");
    undo(&project).expect(0, "");
    assert_eq!(outside(&project, SURVEY), before);
}

#[test]
fn what_is_moved_among_gits_refs_or_into_a_direct_folder_is_kept() {
    goes_back("mv NOTES.md local.db .git/refs; rm .git/refs/local.db", "");

    let project = at_work();
    fs::create_dir(project.path("build")).unwrap();
    project.configure("[sandbox]\ndirect = ['build']").expect(0, "");
    project.call("files.move", json!({ "path": "NOTES.md", "to": "build/notes" })).expect(0, "");
    run(&project, "rm build/notes").expect(0, "");
    undo(&project).expect(0, "");
    assert_eq!(project.text("NOTES.md"), "notes\n");
}

#[test]
fn a_reflog_that_was_wiped_comes_back() {
    let project = at_work();
    let before = outside(&project, "git reflog");
    run(&project, "git reflog expire --expire=now --all").expect(0, "");
    assert_eq!(outside(&project, "git reflog"), "");
    undo(&project).expect(0, "");
    assert_eq!(outside(&project, "git reflog"), before);
}

#[test]
fn a_gc_does_not_use_up_the_space() {
    let project = at_work();
    outside(&project, "git add -f local.db; git commit -qm large");
    project.put("other.db", vec![b'x'; 3 << 20]);
    project.configure("[undo]\nspace = '4MiB'").expect(0, "");
    run(&project, "git gc -q").expect(0, "");
    run(&project, "rm other.db").expect(0, "");
    run(&project, "rm local.db").expect(1, "discard");
}
