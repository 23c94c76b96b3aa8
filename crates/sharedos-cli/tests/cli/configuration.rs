use crate::client::Client;
use crate::project::*;

const BARE: &str = "owner = 'human:ana'\nstore = 'data/[1].db'\n[files]\nroot = '.'\n";

#[test]
fn the_configuration_and_the_store_are_out_of_reach_whatever_the_rules() {
    let project = Project::empty();
    project.put("sharedos.toml", BARE);
    project.ok("trust --yes");
    project.ok("grant agent:a @read,@write files:/");
    for path in
        ["sharedos.toml", "SharedOS.TOML", "data/[1].db", "data/[1].db-wal", "data/[1].db-journal"]
    {
        for (tool, arguments) in [
            ("read", json!({ "path": path })),
            ("create", json!({ "path": path, "content": "" })),
            ("replace", json!({ "path": path, "content": "" })),
            ("delete", json!({ "path": path })),
            ("move", json!({ "path": "README.md", "to": path })),
        ] {
            project.call(&format!("files.{tool}"), arguments).expect(3, "never within");
        }
    }
    project
        .call("files.delete", json!({ "path": "data", "recursive": true }))
        .expect(3, "host_policy_denied");
    for (own, alias) in [("sharedos.toml", "a"), ("data/[1].db", "b")] {
        fs::hard_link(project.path(own), project.path(alias)).unwrap();
        project.call("files.read", json!({ "path": alias })).expect(1, "protected");
        project
            .call("files.append", json!({ "path": alias, "content": "x" }))
            .expect(1, "protected");
    }
    project
        .call("files.grep", json!({ "path": ".", "pattern": "human:ana" }))
        .expect(0, "\"matches\": []");
    project
        .call("files.create", json!({ "path": "data/other", "content": "" }))
        .expect(0, "version");
}

#[test]
fn a_swapped_configuration_allows_nothing_new() {
    let project = Project::new(&["@read files:/"]);
    project.put(".env", "secret");
    let (trusted, named) = (
        project.text("sharedos.toml"),
        format!("--config {}", project.path("sharedos.toml").display()),
    );
    let lax = trusted.split("[[deny]]").next().unwrap();
    project.put("../elsewhere/.env", "secret");
    for swapped in [lax, &lax.replace("root = \".\"", "root = '../elsewhere'"), "not toml"] {
        project.put("sharedos.toml", swapped);
        for how in ["", &named] {
            project
                .run(&format!("call files.read '{{\"path\":\".env\"}}' --as agent:a {how}"))
                .expect(4, "sharedos trust");
        }
        project.run("grant agent:a @write files:/").expect(2, "sharedos.toml");
    }
    assert_eq!(project.events().pop().unwrap()["reason"], "host_policy_unavailable");

    project.put("sharedos.toml", lax);
    project.run("namespaces enable messages").expect(2, "sharedos trust");
    project.ok("namespaces disable messages");
    project.run("trust").expect(2, "-name = \"secrets\"");
    project.ok("trust --yes");
    project.call("files.read", json!({ "path": ".env" })).expect(0, "secret");
}

#[test]
fn trust_is_needed_only_where_a_checkout_or_an_agent_could_write() {
    let project = Project::empty();
    project.put("sharedos.toml", BARE);
    project.run("tools --as agent:a").expect(4, "not trusted yet");
    project.run("tools --as agent:a --config sharedos.toml").expect(4, "not trusted yet");
    assert!(!project.path("data").exists());
    project.run("init").expect(2, "exists already");

    project.put("../etc/sharedos.toml", BARE.replace("'.'", "'../project'"));
    project.ok("grant agent:a read files:/ --config ../etc/sharedos.toml");
    project
        .run(
            "call files.read '{\"path\":\"README.md\"}' --as agent:a --config ../etc/sharedos.toml",
        )
        .expect(0, "hello");
}

#[test]
fn a_mistake_is_named_with_its_line_and_the_nearest_spelling() {
    let project = Project::empty();
    for (mistake, nearest) in [
        ("resource = ['files:/a']", "nearest is `resources`"),
        ("resources = ['file:/a']", "\"files\""),
        ("resources = ['*.pem']", "files:/"),
        ("tools = ['files_read']", "\"files.read\""),
        ("namespaces = ['message']", "\"messages\""),
        ("actions = ['remove']", "the nearest is"),
        ("actors = ['coder']", "agent:ID"),
    ] {
        project.put("sharedos.toml", format!("{BARE}[[deny]]\nname = 'x'\n{mistake}\n"));
        project.run("trust --yes").expect(2, "line 7").expect(2, nearest);
    }
}

#[test]
fn a_configuration_means_the_same_however_it_was_saved() {
    let project = Project::new(&["read files:/"]);
    let text = format!("\u{feff}{}", project.text("sharedos.toml").replace('\n', "\r\n"));
    for bytes in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        project.put("sharedos.toml", bytes);
        project.ok("trust --yes");
        project.ok("check read files:/README.md --as agent:a");
        project.run("check read files:/a/.git/config --as agent:a").expect(3, "the rule git");
    }
}

#[test]
fn init_does_not_adopt_a_store_that_came_with_the_folder() {
    let (theirs, ours) = (Project::new(&["@read files:/"]), Project::empty());
    ours.put(".sharedos/state.db", fs::read(theirs.store()).unwrap());
    ours.run("init").expect(2, "a store exists already");
    ours.call("files.read", json!({ "path": "README.md" })).expect(4, "not trusted");
    ours.run("trust --yes").expect(0, "the grants in it will count");

    fs::remove_file(theirs.path("sharedos.toml")).unwrap();
    theirs.run("init").expect(2, "left grants");
}

#[test]
fn a_link_on_the_way_to_the_store_cannot_be_removed() {
    let project = Project::empty();
    ["../disk/other", "var/other", "mnt/other"].iter().for_each(|path| project.put(path, ""));
    std::os::unix::fs::symlink("../mnt/now", project.path("var/db")).unwrap();
    std::os::unix::fs::symlink("../../disk", project.path("mnt/now")).unwrap();
    project.put("sharedos.toml", BARE.replace("data/[1].db", "var/db/state.db"));
    project.ok("trust --yes");
    project.ok("grant agent:a delete files:/");
    for path in ["var", "mnt"] {
        project
            .call("files.delete", json!({ "path": path, "recursive": true }))
            .expect(3, "never within");
    }
    project.call("files.delete", json!({ "path": "var/other" })).expect(0, "");
}

#[test]
fn a_grep_past_links_to_the_store_leaves_its_locks_alone() {
    let project = Project::new(&["@read files:/"]);
    let store = project.store();
    let mut client = Client::new(&project);
    for file in ["state.db", "state.db-shm"] {
        fs::hard_link(store.with_file_name(file), project.path(file)).unwrap();
    }
    assert_eq!(client.code("files_grep", json!({ "path": ".", "pattern": "hello" })), "ok");
    project.ok("grants");
    assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "ok");
    project.ok("revoke --actor agent:a");
    assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "tool_unavailable");
}

#[test]
fn a_review_hides_the_stores_password_and_nothing_else() {
    let project = Project::empty();
    let server =
        "[servers.s]\ncommand = 'sh'\nargs = ['-c', 'postgres://a:;hidden;@b?password=;too']";
    let store = "postgres://u:p@ss@real/x?password=word&application_name=@decoy";
    project.put("sharedos.toml", format!("owner = 'human:ana'\nstore = '{store}'\n{server}"));
    project
        .run("trust")
        .expect(2, "postgres://u:…@real/x?password=…&application_name=@decoy")
        .expect(2, ";hidden;@b?password=;too");
    project.put("sharedos.toml", "owner = 'human:ana'\nstore = 'a?password=/../theirs.db'");
    project.run("trust").expect(2, "theirs.db");
}

#[test]
fn an_agent_is_not_shown_what_is_wrong_with_the_configuration() {
    let project = Project::new(&["read files:/"]);
    let mut client = Client::new(&project);
    project
        .put("sharedos.toml", project.text("sharedos.toml") + "[servers.s]\nenv = 'KEY=hunter2'");
    let refusal = client.call("files_read", json!({ "path": "README.md" })).to_string();
    assert!(refusal.contains("sharedos trust") && !refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn taking_away_goes_on_when_the_root_is_gone() {
    let project = Project::empty();
    project.put("docs/a", "");
    project.put("sharedos.toml", BARE.replace("'.'", "'docs'"));
    project.ok("trust --yes");
    project.ok("grant agent:a read files:/");
    fs::remove_dir_all(project.path("docs")).unwrap();
    project.call("files.read", json!({ "path": "a" })).expect(1, "docs");
    project.run("grant agent:a list files:/").expect(2, "cannot be used");
    project.run("revoke --actor agent:a").expect(0, "Revoked");
}
