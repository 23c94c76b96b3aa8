//! A server's questions to the client's user.

use xtask::eventually;

use crate::client::*;
use crate::mcp_passthrough::{project_with, server};
use crate::project::*;

const RELAY: &str = "relay odd:/client/elicitation";
const REVISIONS: [&[&str]; 2] = [&[], &["stateless"]];

fn yes(round: usize) -> Value {
    json!({ "action": "accept", "content": { "round": round } })
}

fn client_of(project: &Project, stateless: bool) -> Client {
    Client::capable(project.command("mcp --as agent:a"), stateless, json!({ "elicitation": {} }))
}

fn continuation(round: &Value, answer: Value) -> Value {
    let key = round["inputRequests"].as_object().unwrap().keys().next().unwrap();
    json!({ "name": "odd__ask", "arguments": {}, "requestState": round["requestState"], "inputResponses": { key: answer } })
}

#[test]
fn two_rounds_are_one_use_between_any_two_revisions() {
    for (flags, stateless) in REVISIONS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let grants = ["call odd:/tools --uses 1", &format!("{RELAY} --uses 1")];
        let project = project_with(&server("odd", flags), &grants);
        let mut client = client_of(&project, stateless);
        let id = client.send("tools/call", json!({ "name": "odd__ask", "arguments": {} }));
        let mut result;
        if stateless {
            result = client.next(|message| message["id"] == id)["result"].clone();
            for round in 0..2 {
                assert_eq!(result["resultType"], "input_required", "{result}");
                result = client.request("tools/call", continuation(&result, yes(round)));
            }
        } else {
            for round in 0..2 {
                let question = client.next(|message| message["method"] == "elicitation/create");
                assert_eq!(question["params"]["message"], "Sure?");
                client.write(
                    &json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes(round) }),
                );
            }
            result = client.next(|message| message["id"] == id)["result"].clone();
        }
        assert_eq!(result["structuredContent"]["said"], json!([yes(0), yes(1)]), "{result}");
        assert_eq!(client.code("odd__ask", json!({})), "grant_exhausted");
    }
}

#[test]
fn no_question_is_shown_without_the_grant_or_under_a_view_or_for_sampling() {
    for (grants, code) in [
        (&["call odd:/tools"][..], "no_matching_grant"),
        (&["call odd:/tools --view said", RELAY], "input_required"),
    ] {
        let project = project_with(&server("odd", &["stateless"]), grants);
        assert_eq!(client_of(&project, true).code("odd__ask", json!({})), code);

        let project = project_with(&server("odd", &[]), grants);
        let declined = client_of(&project, true).call("odd__ask", json!({}));
        assert_eq!(declined["structuredContent"]["said"][0]["action"], "decline", "{declined}");
    }
    let project = project_with(&server("odd", &["stateless"]), &["call odd:/tools", RELAY]);
    let sampling = json!({ "method": "sampling/createMessage" });
    assert_eq!(client_of(&project, true).code("odd__ask", sampling), "input_required");
    assert_eq!(Client::new(&project).code("odd__ask", json!({})), "input_required");
}

#[test]
fn a_continuation_works_once_and_for_its_own_call() {
    let project = project_with(&server("odd", &["stateless"]), &["call odd:/tools", RELAY]);
    let mut client = client_of(&project, true);
    let own = continuation(&client.call("odd__ask", json!({})), yes(0));
    for (key, other) in [
        ("name", json!("odd__typed")),
        ("arguments", json!({ "x": 1 })),
        ("requestState", json!("[]")),
    ] {
        let mut forged = own.clone();
        forged[key] = other;
        assert_eq!(client.request("tools/call", forged)["code"], -32602);
    }
    assert_eq!(client.request("tools/call", own.clone())["resultType"], "input_required");
    assert_eq!(client.request("tools/call", own)["code"], -32602);
}

#[test]
fn labels_are_raised_before_a_round_and_its_answer_is_decided_again() {
    let labels = "[[label]]\nname = 'asked'\ntools = ['odd.ask']\n[[label]]\nname = 'private'\ntools = ['files.read']\n\
        [[deny]]\nname = 'leak'\ntools = ['odd.ask']\nafter = ['private']";
    for (flags, is_revoked) in REVISIONS.into_iter().zip([false, true]) {
        let grants = ["call odd:/tools", RELAY, "read files:/"];
        let project = project_with(&(server("odd", flags) + labels), &grants);
        let mut client = client_of(&project, true);
        let round = client.call("odd__ask", json!({}));
        project.run("sessions").expect(0, "asked");

        if is_revoked {
            project.ok(&format!("revoke {}", project.json("grants")[0]["id"].as_str().unwrap()));
        } else {
            client.call("files_read", json!({ "path": "README.md" }));
        }
        let refused = client.request("tools/call", continuation(&round, yes(0)));
        let expected = if is_revoked { "no_matching_grant" } else { "host_policy_denied" };
        assert_eq!(refused["_meta"]["sharedos/code"], expected, "{refused}");
    }
}

#[test]
fn a_question_that_may_be_of_a_cancelled_call_is_shown_to_nobody() {
    let project = project_with(&server("odd", &[]), &["call odd:/tools", RELAY]);
    let mut client = client_of(&project, false);
    let silent = json!({ "name": "odd__ask", "arguments": { "silent": true }, "_meta": { "progressToken": 1 } });
    let id = client.send("tools/call", silent);
    client.next(|message| message["method"] == "notifications/progress");
    let cancelled = json!({ "requestId": id });
    client.write(
        &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": cancelled }),
    );
    eventually!(project.ok("audit").contains("interrupted"));
    assert_eq!(
        client.call("odd__ask", json!({}))["structuredContent"]["said"][0]["action"],
        "decline"
    );
}

#[test]
fn a_server_that_goes_on_without_an_answer_is_heard() {
    let project = project_with(&server("odd", &[]), &["call odd:/tools", RELAY]);
    let result = client_of(&project, false).call("odd__ask", json!({ "impatient": true }));
    assert_eq!(result["structuredContent"]["said"], "went on");
}

#[test]
fn an_error_that_sends_a_person_to_a_url_needs_the_grant_too() {
    let project = project_with(&server("odd", &[]), &["call odd:/tools"]);
    let mut client = client_of(&project, false);
    let data = json!({ "elicitations": [], "sharedos/code": "forged" });
    let arguments = json!({ "error": { "code": -32042, "message": "Sign in", "data": data } });
    assert_eq!(client.code("odd__ask", arguments.clone()), "input_required");
    project.ok(&format!("grant agent:a {RELAY}"));
    let passed = json!({ "code": -32042, "message": "Sign in", "data": { "elicitations": [] } });
    assert_eq!(client.call("odd__ask", arguments), passed);
}
