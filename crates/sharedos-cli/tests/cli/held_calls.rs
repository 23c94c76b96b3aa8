//! Calls that wait for a person, through the gateway and over HTTP.

use std::time::Duration;

use sharedos_kernel::Approval;
use sharedos_ports::Timestamp;
use xtask::eventually;

use crate::client::*;
use crate::project::*;
use crate::serving::{Instance, bearer, call};

const RULE: &str = "[[deny]]\nname = 'ci'\nask = true\nresources = ['files:/ci']";

pub(crate) fn asking_project() -> Project {
    let project = Project::new(&["@read,@write files:/", "request sharedos:/escalation"]);
    project.configure(RULE).expect(0, "Trusted");
    project
}

fn set_wait(project: &Project, wait: &str) -> Ran {
    let settings = format!("approval_wait = '{wait}'\n{}", project.text("sharedos.toml"));
    project.put("sharedos.toml", settings);
    project.run("trust --yes")
}

fn new_file() -> Value {
    json!({ "path": "ci/new", "content": "x" })
}

/// Sends a request, and gives its id and that of the request to a person, once it is held.
fn hold(client: &mut Client, method: &str, mut params: Value) -> (u64, String) {
    params["_meta"] = json!({ "progressToken": "held" });
    let id = client.send(method, params);
    let report = client.next(|message| message["params"]["progress"] == 0.0);
    let (_, request) = report["params"]["message"].as_str().unwrap().rsplit_once(' ').unwrap();
    (id, request.to_owned())
}

fn hold_call(client: &mut Client, name: &str, arguments: Value) -> (u64, String) {
    hold(client, "tools/call", json!({ "name": name, "arguments": arguments }))
}

fn result_of(client: &mut Client, id: u64) -> Value {
    client.next(|message| message["id"] == id)["result"].clone()
}

#[test]
fn a_rejection_ends_a_held_call_with_its_reason_and_other_calls_run_meanwhile() {
    let project = asking_project();
    let mut client = Client::new(&project);
    let (id, request) = hold_call(&mut client, "files_create", new_file());
    assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "ok");

    project.ok(&format!("reject {request} --reason 'not today'"));
    let result = result_of(&mut client, id);
    let receipt = json!({ "id": request, "status": "rejected", "reason": "not today" });
    assert_eq!(result["_meta"]["sharedos/request"], receipt, "{result}");
    assert_eq!(result["_meta"]["sharedos/ask"], json!(["ci"]));
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(text.contains(&request) && text.contains("not today"), "{text}");
    assert!(!project.path("ci/new").exists());
}

#[test]
fn a_call_that_is_not_answered_in_time_is_denied_and_runs_once_when_approved() {
    for wait in ["0s", "100ms"] {
        let project = asking_project();
        set_wait(&project, wait).expect(0, "Trusted");
        let mut client = Client::new(&project);
        let mut create = || client.call("files_create", new_file());
        let filed = create()["_meta"]["sharedos/request"].clone();
        assert_eq!(filed, json!({ "id": project.pending(), "status": "pending" }));
        assert_eq!(create()["_meta"]["sharedos/request"], filed);

        project.ok(&format!("approve {}", project.pending()));
        assert_ne!(create()["isError"], true);
        assert_eq!(create()["_meta"]["sharedos/code"], "host_policy_denied");
    }
}

#[test]
fn past_256_held_calls_one_is_answered_at_once_and_its_request_still_waits() {
    let project = asking_project();
    set_wait(&project, "5m").expect(0, "Trusted");
    let mut client = Client::new(&project);
    let held: Vec<_> =
        (0..256).map(|_| hold_call(&mut client, "files_create", new_file())).collect();
    let filed = client.call("files_create", new_file())["_meta"]["sharedos/request"].clone();
    assert_eq!(filed, json!({ "id": project.pending(), "status": "pending" }));

    project.ok(&format!("reject {}", project.pending()));
    for (id, _) in held {
        assert_eq!(result_of(&mut client, id)["_meta"]["sharedos/request"]["status"], "rejected");
    }
}

#[test]
fn a_spent_window_tells_an_mcp_client_when_it_frees_up() {
    let project = Project::new(&["read files:/ --uses 1 --per 1d"]);
    let mut client = Client::new(&project);
    let mut read = || client.call("files_read", json!({ "path": "README.md" }))["_meta"].take();
    let tomorrow = || Timestamp::now().saturating_add(Duration::from_hours(24));
    let earliest = tomorrow().saturating_sub(Duration::from_secs(1));
    assert!(read()["sharedos/code"].is_null());

    let frees_at: Timestamp = read()["sharedos/freesAt"].as_str().unwrap().parse().unwrap();
    assert!((earliest..=tomorrow()).contains(&frees_at), "{frees_at}");
}

#[tokio::test]
async fn a_request_that_was_altered_on_its_way_to_the_host_is_not_approved() {
    let project = asking_project();
    project.call("files.create", new_file()).expect(3, "approval");
    let host = project.host().await;

    let filed = host.request(&project.pending()).await.unwrap();
    let altered = serde_json::from_str(&json!(filed).to_string().replace("new", "other")).unwrap();
    assert!(host.approve_exactly(&altered, Approval::Once).await.is_err());
    host.approve_exactly(&filed, Approval::Once).await.unwrap();
    host.close().await;
}

#[test]
fn a_wait_that_is_no_time_or_too_long_is_a_mistake_in_the_configuration() {
    for wait in ["soon", "-1s", "301s"] {
        let ran = set_wait(&Project::new(&[]), wait);
        assert!(ran.status != 0 && ran.err.contains("from 0s to 5m"), "{ran:#?}");
    }
}

#[test]
fn an_escalation_that_waits_reports_progress_and_gives_the_answer() {
    let project = asking_project();
    let mut client = Client::new(&project);
    let needs = json!([{ "resource": "shell:/", "actions": ["run"] }]);
    let asking = json!({ "reason": "to build", "needs": needs, "wait": 60 });
    let (id, request) = hold_call(&mut client, "sharedos_escalate", asking);
    project.ok(&format!("approve {request}"));
    assert_eq!(result_of(&mut client, id)["structuredContent"]["status"], "approved");
}

#[cfg(feature = "peers")]
#[test]
fn a_servers_tools_resources_and_prompts_are_held_and_progress_keeps_growing() {
    let project = asking_project();
    let program = crate::peers::installed("node_modules/.bin/mcp-server-everything");
    let server = format!("[servers.all]\ncommand = '{program}'\nsandbox = false");
    let rule = "[[deny]]\nname = 'all'\nask = true\nresources = ['all:/']";
    project.configure(&format!("{server}\n{rule}")).expect(0, "Trusted");
    project.ok("grant agent:a * all:/");
    let mut client = Client::new(&project);
    // A call waits for the server to start, however long that takes, and a listing does not.
    assert_eq!(client.code("all__none", json!({})), "tool_unavailable");

    let uri = client.request("resources/list", json!({}))["resources"][0]["uri"].clone();
    let prompt = client.request("prompts/list", json!({}))["prompts"][0]["name"].clone();
    let steps = json!({ "duration": 0.2, "steps": 2 });
    let slow = json!({ "name": "all__trigger-long-running-operation", "arguments": steps });
    let requests = [
        ("resources/read", json!({ "uri": uri }), "contents"),
        ("prompts/get", json!({ "name": prompt }), "messages"),
        ("tools/call", slow, "content"),
    ];
    for (method, params, field) in requests {
        client.notices.clear();
        let (id, request) = hold(&mut client, method, params);
        project.ok(&format!("approve {request}"));
        let result = result_of(&mut client, id);
        assert!(result[field].is_array() && result["isError"] != true, "{result}");
    }

    let reports: Vec<_> = client.notices.iter().map(|notice| &notice["params"]).collect();
    let numbers: Vec<_> = reports.iter().filter_map(|it| it["progress"].as_f64()).collect();
    assert!(numbers.is_sorted_by(|a, b| a < b), "{reports:?}");
    // The server counts from one, and that follows at least one report of waiting.
    let first_own = reports.iter().find(|report| report["total"].is_number()).unwrap();
    assert!(first_own["progress"].as_f64().unwrap() >= 2.0, "{reports:?}");
}

#[test]
fn over_http_a_call_is_filed_at_once_and_only_its_requester_hears_the_answer() {
    let project = asking_project();
    let own = bearer(&project, "--as agent:a");
    let other = bearer(&project, "--as agent:b");
    let server = Instance::start(project.command("serve"));
    let get = |token: &str, path: &str| {
        server.ask(&format!("GET /v1/requests/{path}"), &[token], &Value::Null)
    };

    let create = call("first", "files.create", new_file());
    let (_, denied) = server.ask("POST /v1/tools/invoke", &[&own], &create);
    let id = project.pending();
    let pending = json!({ "id": id, "status": "pending" });
    assert_eq!(denied["error"]["details"]["request"], pending, "{denied}");
    assert_eq!(get(&own, &id), (200, pending));
    assert_eq!(get(&other, &format!("{id}?wait=60")).0, 404);
    assert_eq!(get(&own, "none").0, 404);
    for query in ["wait=301", "wait=-1", "wait=", "wiat=1"] {
        assert_eq!(get(&own, &format!("{id}?{query}")).0, 400);
    }

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| get(&own, &format!("{id}?wait=60")));
        project.ok(&format!("approve {id}"));
        assert_eq!(waiting.join().unwrap().1["status"], "approved");
    });
    assert_eq!(server.invoke(&own, &create), "succeeded");
}

#[test]
fn a_server_that_shuts_down_answers_all_that_wait() {
    let project = asking_project();
    let token = bearer(&project, "--as agent:a");
    let server = Instance::start(project.command("serve"));
    let escalate = call("e", "sharedos.escalate", json!({ "reason": "help", "wait": 300 }));
    let create = json!({ "name": "files_create", "arguments": new_file() });

    std::thread::scope(|scope| {
        let held = scope.spawn(|| server.mcp(&token, "tools/call", create));
        let escalated = scope.spawn(|| server.ask("POST /v1/tools/invoke", &[&token], &escalate));
        eventually!(project.json("requests").as_array().unwrap().len() == 2);
        server.signal();
        assert_eq!(held.join().unwrap()["_meta"]["sharedos/request"]["status"], "pending");
        assert_eq!(escalated.join().unwrap().1["output"]["status"], "pending");
    });
}
