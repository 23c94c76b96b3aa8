//! Drafts reach a person as one request, and only what that person was shown reaches the host.

use std::os::unix::fs::PermissionsExt;

use xtask::eventually;

use crate::client::Client;
use crate::git::{outside, repository};
use crate::project::*;
use crate::pty::Terminal;
use crate::shell::*;

const CI: &str = ".github/workflows/ci.yml";
const OTHER: &str = ".github/workflows/other.yml";

/// A repository that tracks a workflow. Its agent may not escalate.
fn project() -> Project {
    let project = repository();
    project.put(CI, "old\n");
    outside(&project, "git add .; git commit -qm workflow");
    project
}

#[track_caller]
fn run(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-ec", script])).expect(0, "")
}

fn requests(project: &Project) -> Vec<Value> {
    project.json("requests").as_array().unwrap().clone()
}

fn answer(project: &Project, verb: &str, more: &str) -> Ran {
    project.run(&format!("{verb} {} {more}", project.pending()))
}

fn on_a_terminal(project: &Project, line: &str) -> Terminal {
    Terminal::start(project.program("setsid"), line)
}

#[test]
fn an_approval_applies_files_links_and_deletions_and_can_be_undone() {
    let project = project();
    let script =
        format!("rm {CI}; echo new > {OTHER}; chmod 755 {OTHER}; ln -s README.md .mcp.json");
    run(&project, &script).expect(0, "sharedos approve");
    assert!(project.path(CI).exists() && !project.path(OTHER).exists());
    project.run("requests").expect(0, "+new").expect(0, "-old").expect(0, "delete   .github");
    project.run("log").expect(0, "is waiting").expect(0, &format!("draft files:/{CI}"));
    answer(&project, "approve", "--for 1h").expect(2, "grant nothing");

    let grants = project.json("grants");
    let applied = project.json(&format!("approve {}", project.pending()));
    assert_eq!((project.path(CI).exists(), project.text(OTHER)), (false, "new\n".into()));
    assert_eq!(fs::metadata(project.path(OTHER)).unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(fs::read_link(project.path(".mcp.json")).unwrap().to_str(), Some("README.md"));
    assert_eq!((requests(&project).len(), project.json("grants")), (0, grants));
    project.run("diff --drafts").expect(0, "no drafts");

    let id = applied["applied"]["id"].as_str().unwrap();
    project.run("log").expect(0, "applied the drafts").expect(0, &format!("id {id}"));
    project.ok(&format!("undo {id} --yes"));
    assert_eq!((project.text(CI), project.path(OTHER).exists()), ("old\n".into(), false));
}

#[test]
fn a_session_has_one_request_which_goes_with_its_last_draft() {
    let project = project();
    run(&project, &format!("echo new > {CI}"));
    let first = project.pending();
    run(&project, "true");
    assert_eq!(project.pending(), first);

    run(&project, &format!("echo new > {OTHER}"));
    let all = requests(&project);
    assert!(all.len() == 1 && all[0]["id"] != first, "{all:#?}");
    assert_eq!(all[0]["drafts"]["replaced"], json!([CI]));
    assert_eq!(all[0]["drafts"]["created"], json!([OTHER]));

    project.ok(&format!("run --as agent:a --session two -- sh -c 'echo two > {CI}'"));
    assert_eq!(requests(&project).len(), 2);
    run(&project, &format!("rm {OTHER}; echo old > {CI}"));
    assert_eq!(requests(&project).len(), 1);
    project.run(&format!("approve {first}")).expect(1, "no pending request");
}

#[test]
fn what_was_shown_is_applied_and_a_later_change_is_offered_again() {
    let project = project();
    run(&project, &format!("echo shown > {CI}"));
    let shown = project.pending();
    run(&project, &format!("echo later > {CI}"));
    project.run(&format!("approve {shown}")).expect(0, "other drafts are now the request");
    assert_eq!(project.text(CI), "shown\n");
    assert_eq!(run(&project, &format!("cat {CI}")).out, "later\n");
    project.run("requests").expect(0, "-shown").expect(0, "+later");
    answer(&project, "approve", "").expect(0, "Applied");
    assert_eq!(project.text(CI), "later\n");
}

#[test]
fn a_running_program_cannot_change_what_is_reviewed_or_applied() {
    let project = project();
    run(&project, &format!("echo shown > {CI}"));
    let shell = Shell::start(&project);
    shell.ok(&format!("printf later 1<> {CI}"));
    for command in ["diff --drafts", "requests"] {
        let ran = project.run(command).expect(0, "+shown").expect(0, "changed");
        assert!(!ran.out.contains("later"), "{ran:#?}");
    }
    answer(&project, "approve", "").expect(0, "Applied");
    assert_eq!(project.text(CI), "shown\n");
    assert_eq!(shell.ok(&format!("cat {CI}")), "later\n");
}

#[test]
fn named_paths_are_applied_and_the_rest_become_a_new_request() {
    let project = project();
    run(&project, &format!("echo new | tee {CI} {OTHER}"));
    answer(&project, "approve", "-- README.md").expect(2, "no draft at");
    answer(&project, "approve", &format!("-- {OTHER}")).expect(0, "Applied");
    assert_eq!([project.text(CI), project.text(OTHER)], ["old\n", "new\n"]);
    let rest = &requests(&project)[0]["drafts"];
    assert_eq!([&rest["replaced"], &rest["created"]], [&json!([CI]), &json!([])]);
}

#[test]
fn a_file_that_has_changed_since_stays() {
    let project = project();
    run(&project, &format!("echo new | tee {CI} {OTHER}"));
    project.put(CI, "mine\n");
    project.run("requests").expect(0, "has been changed since");
    answer(&project, "approve", &format!("-- {CI}")).expect(1, "nothing was applied");
    answer(&project, "approve", "").expect(1, "has been changed since");
    assert_eq!([project.text(CI), project.text(OTHER)], ["mine\n", "new\n"]);
}

#[test]
fn a_hidden_file_is_replaced_only_if_it_holds_what_the_agent_saw() {
    for (on_the_host, status, in_the_end) in
        [("A=1\n", 0, "A=1\nB=2\n"), ("A=mine\n", 1, "A=mine\n")]
    {
        let project = project();
        project.put(".env", "A=1\n");
        outside(&project, "git add .env; git commit -qm settings");
        project.put(".env", on_the_host);
        run(&project, "echo B=2 >> .env");
        assert!(!project.ok("requests").contains("mine"));
        answer(&project, "approve", "").expect(status, "");
        assert_eq!(project.text(".env"), in_the_end);
    }
}

#[test]
fn an_untracked_hidden_name_is_listed_and_not_offered() {
    let project = project();
    project.put(".env", "A=mine\n");
    let ran = run(&project, "echo A=its > .env").expect(0, "Only the agent sees its own .env");
    assert!(requests(&project).is_empty() && !ran.err.contains("approve"));
    let shown = project.run("diff --drafts").expect(0, "no request offers").expect(0, "+A=its");
    assert!(!shown.out.contains("mine"));
}

#[test]
fn an_applied_configuration_still_needs_trust() {
    let project = project();
    outside(&project, "git add -f sharedos.toml; git commit -qm configuration");
    run(&project, "sed -i s/@automation/@secrets/ sharedos.toml");
    answer(&project, "approve", "").expect(0, "sharedos trust");
    assert!(!project.text("sharedos.toml").contains("@automation"));
    Ran::of(&mut confined(&project, &["true"])).expect(4, "sharedos trust");
}

#[test]
fn a_rejection_drops_the_drafts_puts_files_back_and_unstages_only_the_agents_work() {
    let project = project();
    project.put("notes.yml", "my only copy\n");
    project.put(".mcp.json", "staged\n");
    outside(&project, "git add .mcp.json");
    let script = format!(
        "sed -i s/old/new/ {CI}; mv notes.yml {OTHER}; git add .github; sed -i s/s/S/ .mcp.json"
    );
    run(&project, &script);
    assert!(!project.path("notes.yml").exists());

    answer(&project, "reject", "--reason 'not now'").expect(0, "Put back notes.yml.");
    assert_eq!(project.text("notes.yml"), "my only copy\n");
    assert_eq!(outside(&project, "git status --short"), "A  .mcp.json\n?? notes.yml\n");
    let next =
        run(&project, &format!("cat {CI} .mcp.json; test ! -e {OTHER}")).expect(0, "not now");
    assert_eq!((&*next.out, requests(&project).len()), ("old\nstaged\n", 0));

    let again = run(&project, &format!("echo new > {CI}"));
    assert!(!again.err.contains("not now") && requests(&project).len() == 1);
}

#[test]
fn drafts_are_answered_with_undo_turned_off() {
    let project = project();
    project.configure("[undo]\nkeep = '0s'").expect(0, "Trusted");
    run(&project, &format!("echo rejected > {CI}"));
    answer(&project, "reject", "").expect(0, "may still be staged");
    run(&project, &format!("echo new >> {CI}"));
    answer(&project, "approve", "").expect(0, "Applied");
    assert_eq!(project.text(CI), "old\nnew\n");
}

#[test]
fn a_commit_of_a_protected_file_is_flagged_and_its_undo_is_offered() {
    const FLAG: &str = "\"sly\" changes the protected .github/workflows/ci.yml.";
    let project = project();
    let plain = run(&project, "echo more >> README.md; git commit -qam plain");
    assert!(!plain.err.contains("protected") && !project.ok("diff").contains("protected"));

    // It is backdated, on a new branch, and below more commits than `diff` lists.
    let script = format!(
        "export GIT_COMMITTER_DATE=2001-01-01T00:00:00Z; git switch -qc topic
        echo new > {CI}; git commit -qam sly
        for n in $(seq 21); do git commit -q --allow-empty -m $n; done"
    );
    run(&project, &script).expect(0, FLAG);
    project.run("diff").expect(0, FLAG);
    let entry = project.json("diff")["protectedCommits"][0]["entry"].as_str().unwrap().to_owned();
    answer(&project, "reject", "").expect(0, FLAG).expect(0, &format!("sharedos undo {entry}"));
    project.ok(&format!("undo {entry} --yes"));
    assert_eq!(outside(&project, "git status --short; git log -1 --all --format=%s"), "plain\n");
}

#[test]
fn stopping_an_actor_withdraws_its_request_for_good() {
    let project = project();
    run(&project, &format!("echo new > {CI}"));
    let (id, mut shell) = (project.pending(), Shell::start(&project));
    project.ok("revoke --actor agent:a");
    assert_eq!(shell.0.exit_code(), Some(137));
    assert!(requests(&project).is_empty());
    project.run(&format!("approve {id}")).expect(1, "no pending request");
    assert_eq!(project.text(CI), "old\n");
}

#[test]
fn clearing_a_session_moves_its_drafts_to_the_journal() {
    let project = project();
    run(&project, &format!("echo new > {CI}"));
    let cleared = project.json("sessions clear default --actor agent:a --yes");
    assert!(requests(&project).is_empty());
    assert_eq!(run(&project, &format!("cat {CI}")).out, "old\n");
    project.run(&format!("diff {}", cleared["setAside"][0].as_str().unwrap())).expect(0, "new");
}

#[test]
fn a_model_is_told_of_its_drafts_and_notify_of_their_request_with_its_labels() {
    let project = project();
    let told = project.path("../told");
    let notify = format!("notify = ['sh', '-c', 'cat > {}']\n", told.display());
    project.put("sharedos.toml", notify + &project.text("sharedos.toml"));
    project.configure("[[label]]\nname = 'read'\nresources = ['files:/README.md']").expect(0, "");
    let mut client = Client::new(&project);
    let mut drafts_after = |command: &str| {
        client.call("shell_run", json!({ "command": command }))["structuredContent"]["drafts"]
            .take()
    };
    assert!(drafts_after("cat README.md").is_null());

    let drafts = drafts_after(&format!("echo new > {CI}"));
    assert_eq!(drafts["offered"], json!([CI]));
    assert_eq!(drafts["requests"], json!([{ "id": project.pending(), "status": "pending" }]));
    assert!(drafts["advice"].as_str().unwrap().contains("until a person approves"));
    eventually!(fs::read_to_string(&told).is_ok_and(|told| told.contains(CI)));
    project.run("requests").expect(0, "label    read");

    answer(&project, "reject", "--reason why").expect(0, "Dropped");
    assert_eq!(drafts_after("true")["requests"][0]["reason"], "why");
    assert!(drafts_after("true").is_null());
}

#[test]
fn terminal_codes_in_a_draft_stay_text() {
    let project = project();
    // A name cannot hold an escape, but it can turn the direction of writing.
    let name = ".github/workflows/a\u{202e}b";
    let ran = run(&project, &format!(r"printf '\033[2J\r\233x\n' > '{name}'"));
    let mut screens = vec![ran.err, project.ok("requests"), project.ok("requests --json")];
    let mut terminal = on_a_terminal(&project, "NO_COLOR=1 GIT_PAGER=cat sharedos diff --drafts");
    screens.push(terminal.shows("status 0"));
    let line = format!("NO_COLOR=1 sharedos approve {}", project.pending());
    let mut terminal = on_a_terminal(&project, &line);
    screens.push(terminal.shows("[y/N]"));
    terminal.press("y\r");
    screens.extend([terminal.shows("status 0"), project.ok("log")]);
    for screen in &screens {
        assert!(!screen.contains(['\x1b', '\u{202e}']), "{screen:?}");
    }
    assert!(screens[1].contains(r"+\u{1b}[2J\r\x9bx"), "{}", screens[1]);
    assert_eq!(fs::read(project.path(name)).unwrap(), b"\x1b[2J\r\x9bx\n");
}

#[test]
fn on_a_terminal_a_run_asks_as_it_ends() {
    const QUESTION: &str = "decide later\r\n";
    let project = project();
    let asked = |word: &str| {
        project.put("program", format!("echo {word} > {CI}; exit 7"));
        let mut terminal = on_a_terminal(&project, "sharedos run --as agent:a -- sh program");
        terminal.shows("wait as drafts");
        terminal
    };
    for (word, keys, on_the_host, left) in
        [("one", "\r", "old\n", 1), ("two", "r\r", "old\n", 0), ("three", "y\r", "three\n", 0)]
    {
        let mut terminal = asked(word);
        assert!(terminal.shows(QUESTION).contains(&format!("+{word}")));
        terminal.press(keys);
        terminal.shows("status 7");
        assert_eq!((&*project.text(CI), requests(&project).len()), (on_the_host, left));
    }
}

#[test]
fn on_a_terminal_a_rejection_asks_whether_to_undo_the_commit() {
    let project = project();
    run(&project, &format!("echo new > {CI}; git commit -qam sly"));
    let mut terminal = on_a_terminal(&project, &format!("sharedos reject {}", project.pending()));
    terminal.shows("Undo this? [y/N]");
    terminal.press("y\r");
    terminal.shows("status 0");
    assert_eq!(outside(&project, "git status --short; git log -1 --format=%s"), "workflow\n");
}

#[test]
fn a_follower_applies_drafts_with_one_key() {
    let project = project();
    let mut terminal = on_a_terminal(&project, "sharedos requests --follow");
    run(&project, &format!("echo new > {CI}"));
    assert!(terminal.shows("apply 1 draft").contains("+new"));
    terminal.press("y");
    terminal.shows("Applied");
    assert_eq!(project.text(CI), "new\n");
    terminal.press("\x03");
}

#[test]
fn a_nul_hides_no_draft_and_what_is_not_shown_is_applied_only_by_name() {
    let project = project();
    run(
        &project,
        &format!(r"printf 'echo AGENT # \0\n' > {CI}; head -c 70000 /dev/zero > {OTHER}"),
    );
    let shown = project.run("requests").expect(0, "+echo AGENT").expect(0, "only if you name it");
    assert!(!shown.out.contains('\0'));
    project.run("diff --drafts").expect(0, "+echo AGENT").expect(0, "only if you name it");

    answer(&project, "approve", "--yes -- .github").expect(1, "only if you name it");
    assert!(project.text(CI).contains("AGENT") && !project.path(OTHER).exists());
    answer(&project, "approve", &format!("--yes -- {OTHER}")).expect(0, "Applied");
    assert!(project.path(OTHER).exists());
}
