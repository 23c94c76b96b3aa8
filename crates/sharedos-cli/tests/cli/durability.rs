use std::process::Stdio;
use std::time::Instant;

use crate::project::*;

#[test]
fn sixteen_processes_racing_for_five_uses_have_five_effects() {
    let project = Project::new(&["create files:/out --uses 5"]);
    let racers = (0..16).map(|n| {
        let mut call =
            project.calling("files.create", &json!({ "path": format!("out/{n}"), "content": "" }));
        call.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    });
    let mut statuses: Vec<_> =
        Vec::from_iter(racers).iter_mut().map(|it| it.wait().unwrap().code().unwrap()).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [[0; 5].as_slice(), &[3; 11]].concat());
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 5);
    project.ok("audit verify");
}

#[test]
fn a_process_killed_at_any_moment_leaves_nothing_half_done() {
    // More than there are calls, since any number of them may finish before they are killed.
    const USES: usize = 300;
    let project = Project::new(&[&format!("replace files:/out --uses {USES}")]);
    let (mut random, content) = (fastrand::Rng::with_seed(9), "new\n".repeat(20_000));
    let start = |n| {
        project.put(&format!("out/{n}"), "old");
        let mut call = project
            .calling("files.replace", &json!({ "path": format!("out/{n}"), "content": content }));
        call.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    // The moments are spread over one whole run on this machine.
    let began = Instant::now();
    assert!(start(0).wait().unwrap().success());
    let run = began.elapsed();
    for n in 1..=200 {
        let mut child = start(n);
        std::thread::sleep(run.mul_f64(1.2 * random.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
    }

    project.ok("audit verify");
    let events = project.events();
    let changed: Vec<_> =
        (0..=200).filter(|n| project.text(&format!("out/{n}")) != "old").collect();
    for n in &changed {
        assert_eq!(project.text(&format!("out/{n}")), content);
        assert!(
            events.iter().any(|it| it["outcome"] == "allowed"
                && it["resource"]["path"][1] == n.to_string().as_str())
        );
    }
    let left = project.json("grants")[0]["metadata"]["usesLeft"].as_u64().unwrap() as usize;
    assert!(changed.len() + left <= USES);
}

#[test]
fn a_store_that_cannot_be_written_fails_closed() {
    let project = Project::new(&["create files:/ --uses 1"]);
    project.tamper(
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'disk full'); END",
    );
    let create = || project.call("files.create", json!({ "path": "new", "content": "" }));
    create().expect(4, "audit_unavailable");
    project.run("grant agent:b read files:/").expect(1, "disk full");
    assert!(!project.path("new").exists() && project.json("grants").as_array().unwrap().len() == 1);

    project.tamper("DROP TRIGGER full");
    create().expect(0, "version");
    fs::write(project.store(), "not a database, and long enough to be read as one").unwrap();
    create().expect(4, "state.db");
}

#[test]
fn a_damaged_grant_fails_closed_until_it_is_revoked() {
    let project = Project::new(&["read files:/", "list files:/"]);
    project.tamper("UPDATE grants SET body = 'null' WHERE seq = 2");
    project.call("files.read", json!({ "path": "README.md" })).expect(4, "sharedos grants");
    let warning = project.run("grants").err;
    project.ok(warning.split('`').nth(1).unwrap().trim_start_matches("sharedos "));
    project.call("files.read", json!({ "path": "README.md" })).expect(0, "hello");
}

#[test]
fn a_changed_row_is_found_and_named() {
    for (sql, named) in [
        (
            "UPDATE events SET body = replace(body, 'read', 'list') WHERE seq = 2",
            "event 2: it was changed",
        ),
        ("DELETE FROM events WHERE seq = 2", "event 2: it is missing"),
        ("DELETE FROM events WHERE seq = 1", "event 1: it is missing"),
        ("DELETE FROM events WHERE seq = 4", "event 4: it is missing"),
        (
            "UPDATE events SET seq = seq + 10 WHERE seq IN (2, 3); UPDATE events SET seq = 15 - seq WHERE seq > 9",
            "event 2: it was changed, moved",
        ),
    ] {
        let project = Project::new(&["read files:/"; 4]);
        project.tamper(sql);
        project.run("audit verify").expect(1, named);
    }
}

#[test]
fn a_head_kept_elsewhere_exposes_a_chain_that_was_cut_short() {
    let project = Project::new(&["read files:/"; 2]);
    let verify =
        format!("audit verify --head {}", project.json("audit verify")["head"].as_str().unwrap());
    project.ok("grant agent:a list files:/");
    project.ok(&verify);
    project.tamper("DELETE FROM events WHERE seq > 1; UPDATE state SET head = 1, head_hash = (SELECT hash FROM events)");
    project.ok("audit verify");
    project.run(&verify).expect(1, "cut short");
}
