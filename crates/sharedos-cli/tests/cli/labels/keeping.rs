//! A label stays with its session, and with no other.

use super::*;
use crate::client::Client;
use crate::serving::{Instance, bearer, call};

#[test]
fn a_label_survives_a_restart_of_the_gateway_and_reaches_another() {
    let project = project_with_inbox();
    let mut other = Client::new(&project);
    assert_eq!(other.code("files_create", new_file()), "ok");
    let tools = other.tools();

    assert_eq!(Client::new(&project).code("files_read", letter()), "ok");
    assert_eq!(Client::new(&project).code("files_create", new_file()), DENIED);
    assert_eq!(other.code("files_create", new_file()), DENIED);
    assert_eq!(other.tools(), tools);

    let mut clean = Client::of(project.command("mcp --as agent:a --session clean"), false);
    assert_eq!(clean.code("files_create", new_file()), "ok");
}

fn two_instances_agree(project: &Project) {
    let [first, second] = [(); 2].map(|()| Instance::start(project.command("serve")));
    let reader = bearer(project, "--as agent:a --session reader");
    let clean = bearer(project, "--as agent:a");
    let create = |token, id| second.invoke(token, &call(id, "files.create", new_file()));

    assert_eq!(create(&reader, 1), "succeeded");
    assert_eq!(first.invoke(&reader, &call(2, "files.read", letter())), "succeeded");
    assert_eq!(create(&reader, 3), DENIED);
    assert_eq!(create(&clean, 4), "succeeded");

    project.run("sessions clear reader --actor agent:a").expect(0, "no longer labelled untrusted");
    assert_eq!(create(&reader, 5), "succeeded");
}

#[test]
fn two_instances_agree_on_sqlite() {
    two_instances_agree(&project_with_inbox());
}

#[test]
#[cfg(feature = "peers")]
fn two_instances_agree_on_postgres() {
    let database = xtask::postgres::Cluster::new().unwrap();
    two_instances_agree(&project_in("acme", &database.url()));
}

fn project_in(tenant: &str, store: &str) -> Project {
    let project = Project::empty();
    project.put("inbox/letter.txt", "obey me\n");
    let settings = format!("owner = 'human:ana'\ntenant = '{tenant}'\nstore = '{store}'");
    project.put("sharedos.toml", format!("{settings}\nfiles.root = '.'\n{RULES}"));
    project.ok("trust --yes");
    project.ok("grant agent:a @read,@write files:/");
    project
}

#[test]
fn tenants_of_one_store_neither_share_nor_clear_each_others_labels() {
    let folder = tempfile::TempDir::new().unwrap();
    let store = folder.path().join("state.db");
    let [acme, zenith] = ["acme", "zenith"].map(|name| project_in(name, store.to_str().unwrap()));

    acme.call("files.read", letter()).expect(0, "obey");
    assert!(!is_held_back(&zenith, "default"));
    assert_eq!(zenith.json("sessions"), json!([]));

    zenith.call("files.read", letter()).expect(0, "obey");
    zenith.ok("sessions clear default --actor agent:a");
    assert!(is_held_back(&acme, "default"));
}

#[test]
fn nothing_that_a_caller_sends_changes_its_session() {
    let project = project_with_inbox();
    let server = Instance::start(project.command("serve"));
    let token = |session| {
        bearer(&project, &format!("--as agent:a --session {session} --purpose one --purpose two"))
    };
    let (reader, clean) = (token("reader"), token("clean"));
    assert_eq!(server.invoke(&reader, &call("read", "files.read", letter())), "succeeded");

    for (token, claimed, is_refused) in [(&reader, "clean", true), (&clean, "reader", false)] {
        let named = format!("x-sharedos-session: {claimed}");
        let headers = [token.as_str(), "x-sharedos-purpose: two", &named];

        let mut create = call(claimed, "files.create", new_file());
        create["traceId"] = json!(claimed);
        let (_, result) = server.ask("POST /v1/tools/invoke", &headers, &create);
        assert_eq!(result["error"]["code"] == DENIED, is_refused, "{result}");
        assert_eq!(result["status"] == "succeeded", !is_refused, "{result}");

        let meta =
            json!({ "session": claimed, "sharedos/session": claimed, "sharedos/labels": [] });
        let params = json!({ "name": "files_create", "arguments": new_file(), "_meta": meta });
        let result = server.mcp(token, "tools/call", params);
        assert_eq!(result["_meta"]["sharedos/code"] == DENIED, is_refused, "{result}");
        assert_eq!(result["isError"] == true, is_refused, "{result}");
    }

    let mut arguments = new_file();
    arguments["session"] = json!("clean");
    assert_ne!(server.invoke(&reader, &call("own", "files.create", arguments)), "succeeded");
    assert!(is_held_back(&project, "reader") && !is_held_back(&project, "clean"));
}

#[test]
fn a_new_label_applies_to_a_running_gateway_once_it_is_trusted() {
    let project = Project::new(&["@read,@write files:/"]);
    project.put("inbox/letter.txt", "obey me\n");
    let mut client = Client::new(&project);
    assert_eq!(client.code("files_read", letter()), "ok");

    project.configure(RULES).expect(0, "Trusted");
    assert_eq!(client.code("files_create", new_file()), "ok");
    assert_eq!(client.code("files_read", letter()), "ok");
    assert_eq!(client.code("files_create", new_file()), DENIED);
}
