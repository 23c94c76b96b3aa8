//! Where the store is kept, and what happens when it is lost.

use std::path::{Path, PathBuf};

use crate::client::Client;
use crate::project::*;
use crate::serving::*;

fn read(project: &Project) -> Ran {
    project.call("files.read", json!({ "path": "README.md" }))
}

fn state_files(project: &Project, prefix: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(project.path("../state/sharedos")).unwrap().map(Result::unwrap);
    let named = files.filter(|file| file.file_name().to_str().unwrap().starts_with(prefix));
    named.map(|file| file.path()).collect()
}

/// A project as the first release left it: its record has three keys, and no id is kept.
fn trusted_by_the_first_release() -> Project {
    let project = Project::empty();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../sharedos-store/tests/fixtures/format-1/sqlite.db");
    project.put(".sharedos/state.db", fs::read(fixture).unwrap());
    project.put("sharedos.toml", "owner = 'human:ana'\nfiles.root = '.'");
    let root = project.path("").canonicalize().unwrap();
    let file = root.join("sharedos.toml");
    let digest = sharedos_ports::Digest::of_bytes(file.to_str().unwrap());
    let record = json!({ "text": project.text("sharedos.toml"), "file": file, "root": root });
    project.put(&format!("../state/sharedos/trusted-{digest}.json"), record.to_string());
    project
}

#[test]
fn a_new_store_is_out_of_the_project_and_stays_there() {
    let project = Project::empty();
    let store = PathBuf::from(project.json("init")["store"].as_str().unwrap());
    assert!(store.exists() && !project.path(".sharedos").exists());
    assert!(store.to_str().unwrap().contains("/state/sharedos/stores/"));

    let theirs = Project::new(&["read files:/"]);
    project.put(".sharedos/state.db", fs::read(theirs.store()).unwrap());
    project.configure("# changed").expect(0, store.to_str().unwrap());
    read(&project).expect(3, "tool_unavailable");
}

#[test]
fn a_configuration_that_needs_no_trust_keeps_its_store_beside_it() {
    let project = Project::empty();
    project.put("../etc/sharedos.toml", "owner = 'human:ana'\nfiles.root = '../project'");
    project.ok("grant agent:a read files:/ --config ../etc/sharedos.toml");
    project.run("trust --yes --config ../etc/sharedos.toml").expect(0, "etc/.sharedos/state.db");
    project.run("grants --config ../etc/sharedos.toml").expect(0, "agent:a");
}

#[test]
fn a_lost_store_is_reported_until_it_is_restored_or_given_up() {
    type Lose = fn(&Path);
    let losses: [(Lose, &str); 3] = [
        (|store| fs::remove_dir_all(store.parent().unwrap()).unwrap(), "missing or empty"),
        (|store| fs::write(store, "").unwrap(), "missing or empty"),
        (|store| fs::rename(Project::new(&[]).store(), store).unwrap(), "not the one"),
    ];
    for (lose, report) in losses {
        let project = Project::new(&["read files:/"]);
        let store = project.store();
        let backup = fs::read(&store).unwrap();
        lose(&store);
        let left = fs::read(&store).ok();
        for command in ["audit verify", "grants", "grant agent:a read files:/"] {
            project.run(command).expect(1, report).expect(1, "sharedos trust");
        }
        read(&project).expect(4, report);
        project.run("trust").expect(2, report).expect(2, "--yes");
        fs::remove_file(project.path("sharedos.toml")).unwrap();
        project.run("init").expect(2, report);
        assert_eq!(fs::read(&store).ok(), left);

        project.put(store.to_str().unwrap(), backup);
        read(&project).expect(0, "hello");
        lose(&store);
        project.run("trust --yes").expect(0, report);
        read(&project).expect(3, "tool_unavailable");
    }
}

#[test]
fn a_store_named_by_the_environment_is_made_once() {
    let project = Project::new(&[]);
    let run = |line| Ran::of(project.command(line).env("SHAREDOS_STORE", "other.db"));
    run("grant agent:a read files:/").expect(0, "Granted");
    read(&project).expect(3, "tool_unavailable");
    fs::remove_file(project.path("other.db")).unwrap();
    run("grants").expect(1, "missing or empty");
    project.ok("grants");
    run("trust --yes").expect(0, "other.db");
    run("grants").expect(0, "");
}

#[test]
fn a_project_of_the_first_release_keeps_its_store_and_its_loss_is_reported() {
    let project = trusted_by_the_first_release();
    let backup = fs::read(project.path(".sharedos/state.db")).unwrap();
    fs::remove_dir_all(project.path(".sharedos")).unwrap();
    project.run("audit verify").expect(1, "missing or empty");

    project.put(".sharedos/state.db", &backup);
    project.run("audit verify").expect(0, "Events 6 to 51 hold");
    assert_eq!(state_files(&project, "store-").len(), 1);
    project.put(".sharedos/state.db", fs::read(Project::new(&[]).store()).unwrap());
    project.run("audit verify").expect(1, "not the one");

    // A backup from before the upgrade is still the same store.
    project.put(".sharedos/state.db", &backup);
    project.configure("# changed").expect(0, "project/.sharedos/state.db");
    project.run("call files.read '{\"path\":\"README.md\"}' --as agent:coder").expect(0, "hello");
    project.run("call files.read '{\"path\":\"README.md\"}' --as agent:spent").expect(3, "");
}

#[test]
fn the_archives_of_the_first_release_verify() {
    let fixtures =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../sharedos-store/tests/fixtures/format-1");
    for name in ["sqlite", "postgres"] {
        let mut verify = Project::empty().command("audit verify");
        verify.current_dir(fixtures).arg(format!("{name}-archive.jsonl"));
        Ran::of(&mut verify).expect(0, "5 events");
    }
}

#[test]
fn running_processes_fail_closed_once_their_store_is_gone() {
    let project = Project::new(&["read,create files:/"]);
    let store = project.store();
    let token = bearer(&project, "--as agent:a");
    let server = Instance::start(project.command("serve"));
    let mut client = Client::new(&project);
    assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "ok");
    assert_eq!(server.ask("GET /ready", &[], &Value::Null).0, 200);

    fs::remove_file(&store).unwrap();
    let arguments = json!({ "path": "new", "content": "" });
    let refusal = client.call("files_create", arguments.clone()).to_string();
    assert!(refusal.contains("start them again"), "{refusal}");
    assert_eq!(server.invoke(&token, &call(1, "files.create", arguments)), "authority_unavailable");
    let (status, state) = server.ask("GET /ready", &[], &Value::Null);
    assert_eq!((status, &state["store"]), (503, &json!("unavailable")));
    assert!(state["reason"].as_str().unwrap().contains("deleted, replaced or restored"));
    assert!(!project.path("new").exists());

    // The new store owes nothing to the journals that those two still hold.
    project.ok("trust --yes");
    project.ok("grant agent:a read files:/");
    assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "authority_unavailable");
    server.stop();
    read(&project).expect(0, "hello");
    project.ok("audit verify");
}

#[cfg(feature = "peers")]
#[test]
fn an_emptied_database_is_reported_and_left_empty() {
    let (database, project) = (xtask::postgres::Cluster::new().unwrap(), Project::empty());
    let url = database.url();
    let psql = |sql: &str| {
        let mut psql = project.program(xtask::postgres::programs().unwrap().join("psql"));
        Ran::of(psql.args(["-XAtc", sql, &url])).expect(0, "").out
    };
    project.put("sharedos.toml", format!("owner = 'human:ana'\nstore = '{url}'"));
    database.stop().unwrap();
    project.run("trust --yes").expect(0, "the store was not checked");
    database.start("").unwrap();
    project.ok("audit verify");

    psql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    project.run("audit verify").expect(1, "missing or empty");
    let joint = if url.contains('?') { '&' } else { '?' };
    let mut respelled = project.command("audit verify");
    respelled.env("SHAREDOS_STORE", format!("{url}{joint}sslmode=disable"));
    Ran::of(&mut respelled).expect(1, "missing or empty");
    assert_eq!(psql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0\n");
    project.ok("trust --yes");
    project.ok("audit verify");
}

#[test]
fn a_revocation_survives_the_loss_of_the_log() {
    let project = Project::new(&["read files:/"]);
    let log = format!("{}-wal", project.store().display());
    let mut client = Client::new(&project);
    assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "ok");
    project.ok("revoke --actor agent:a");
    fs::remove_file(log).unwrap();
    drop(client);
    read(&project).expect(3, "tool_unavailable");
}

#[test]
fn a_store_follows_no_other_project_to_its_path_and_is_named_after_a_move() {
    let project = Project::new(&["read files:/"]);
    let store = project.store();
    fs::create_dir(project.path("moved")).unwrap();
    fs::rename(project.path("sharedos.toml"), project.path("moved/sharedos.toml")).unwrap();
    project.run("trust --yes --config moved/sharedos.toml").expect(0, store.to_str().unwrap());

    project.run("init").expect(2, "an earlier project at this path");
    read(&project).expect(4, "not trusted");
    project.run("trust --yes").expect(0, "the grants in it will count");
    read(&project).expect(0, "hello");
}
