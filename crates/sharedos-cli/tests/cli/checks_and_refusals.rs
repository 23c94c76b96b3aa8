//! Questions get the answers that calls would, and refusals at the door are on the record.

use crate::project::*;
use crate::serving::{Instance, bearer};

const RULES: &str = r#"
[[deny]]
name = "no-stat"
tools = ["files.stat"]
resources = ["files:/a"]

[[deny]]
name = "short-reads"
tools = ["files.read"]
unless_arguments = { required = ["limit"] }
"#;

#[test]
fn check_decides_through_the_tool_that_would_carry_the_request() {
    let project = Project::new(&["@read files:/"]);
    project.configure(RULES).expect(0, "");
    let check = |question: &str| project.run(&format!("check {question} --as agent:a"));

    check("stat files:/a").expect(3, "no-stat");
    check("stat files:/b").expect(0, "through files.stat");
    check("read files:/b").expect(3, "short-reads");
    check(r#"read files:/b --arguments '{"limit": 1}'"#).expect(0, "allowed");
    check(r#"--tool files.stat --arguments '{"path": "a"}'"#).expect(3, "no-stat");
    check(r#"--tool files.stat --arguments '{"path": "b"}'"#).expect(0, "allowed");
    check("read files:/b --tool files.edit").expect(3, "no_matching_grant");
    check(r#"stat files:/b --arguments '{"path": "a"}'"#).expect(3, "no-stat");
    project.ok("grant agent:b * files:/b --exact");
    project.run("check stat files:/b --as agent:b").expect(0, "allowed");
    project.run("check grep files:/b --as agent:b").expect(3, "no_matching_grant");
    check("--tool files.stat").expect(1, "path");
    check("--tool files.stats").expect(3, "not_registered");
    check("stat").expect(2, "RESOURCE");
}

#[test]
fn the_server_records_its_own_refusals_of_a_known_caller() {
    let project = Project::new(&["@read files:/"]);
    project.configure(RULES).expect(0, "");
    let token = bearer(&project, "--as agent:a --purpose review");
    let server = Instance::start(project.command("serve"));

    let stat = json!({ "resource": { "namespace": "files", "path": ["a"] }, "action": "stat" });
    let (_, answer) = server.ask("POST /v1/authorize", &[&token], &stat);
    assert_eq!(answer["metadata"]["rule"], "no-stat");
    let nothing = &Value::Null;
    assert_eq!(server.ask("GET /v1/tools", &[&token, "x-sharedos-purpose: pay"], nothing).0, 403);
    assert_eq!(server.ask("POST /v1/tools/invoke", &[&token], &json!({})).0, 400);
    assert_eq!(server.ask("GET /v1/tools/namespaces", &[&token], nothing).0, 403);
    assert_eq!(server.ask("GET /v1/tools", &[&token], nothing).0, 200);
    assert_eq!(server.ask("GET /v1/tools", &[], nothing).0, 401);
    server.mcp(&token, "resources/read", json!({ "uri": "x".repeat(2000) }));

    let events = project.events();
    let by_host = events.iter().filter(|it| it["source"] == "host" && it["outcome"] == "denied");
    let by_host: Vec<_> = by_host.map(|it| format!("{} {}", it["reason"], it["purpose"])).collect();
    let invalid = r#""invalid_request" "review""#;
    assert_eq!(by_host, [r#""forbidden" "pay""#, invalid, invalid]);
}
