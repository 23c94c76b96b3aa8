//! Amounts, windows, tests of arguments and waivers, as an operator meets them.

use crate::echo_server::EchoServer;
use crate::project::*;

const ONLY_README: &str =
    r#"'{"required": ["path"], "properties": {"path": {"const": "README.md"}}}'"#;
const WORKFLOW: &str = ".github/workflows/ci.yml";

fn read(project: &Project, path: &str) -> Ran {
    project.call("files.read", json!({ "path": path }))
}

fn create(project: &Project, path: &str) -> Ran {
    project.call("files.create", json!({ "path": path, "content": "" }))
}

fn id_of(project: &Project, grant: &str) -> String {
    project.json(&format!("grant {grant}"))["id"].as_str().unwrap().to_owned()
}

fn import(project: &Project, grants: &Value) -> Ran {
    project.put("grants.json", grants.to_string());
    project.run("grants --import grants.json")
}

#[test]
fn a_mistaken_limit_issues_nothing_and_names_the_remedy() {
    let project = Project::new(&[]);
    for (options, remedy) in [
        ("--per 1d", "add --uses or --amount"),
        ("--uses 1 --per 1ms", "whole number of seconds"),
        ("--amount -5", "not negative"),
        ("--if-arguments '{'", "write it like"),
        (r#"--if-arguments '{"path": {"const": "a"}}'"#, "under `properties`"),
        ("--waive automaton", "the nearest is \"automation\""),
        ("--waive automation --waive secrets", "only a rule with `ask = true`"),
    ] {
        project.run(&format!("grant agent:a read files:/ {options}")).expect(2, remedy);
    }
    assert_eq!(project.json("grants"), json!([]));
}

#[test]
fn a_limit_that_cannot_be_met_is_warned_of_and_explained() {
    let project = Project::new(&[]);
    project.run("grant agent:a read files:/ --amount 12.50").expect(0, "state no amount");
    project.run("check read files:/README.md --as agent:a").expect(3, "has an amount");
    project.run("grants").expect(0, "amount 12.5");
    assert_eq!(project.json("grants")[0]["metadata"]["amountLeft"], "12.5");
    let on_a_host = format!("grant agent:a connect net:/a.example --if-arguments {ONLY_README}");
    project.run(&on_a_host).expect(0, "a connection has no arguments");
}

#[test]
fn calls_spend_an_amount_only_where_a_binding_states_one() {
    let server = EchoServer::start();
    let desk = |amount: &str| {
        let project = Project::new(&[]);
        let binding = format!("{{ action = 'refund', resource = 'orders:/{{order}}' {amount} }}");
        let table = format!("{}requires = {{ echo = [{binding}] }}", server.over_http());
        project.configure(&table).expect(0, "Trusted");
        project.ok("grant agent:a call work:/tools");
        project
    };
    let grant = "grant agent:a refund orders:/ --amount 0.3 --per 1d";
    desk("").run(grant).expect(0, "state no amount");

    let project = desk(", amount = 'total'");
    assert_eq!(project.run(grant).expect(0, "amount 0.3 per 1d").err, "");
    project.call("work.echo", json!({ "order": 1, "total": 0.1 })).expect(0, "");
    assert_eq!(project.json("grants")[1]["metadata"]["amountLeft"], "0.2");
    let check = "check --as agent:a --tool work.echo --arguments";
    project.ok(&format!(r#"{check} '{{"order": 1, "total": 0.2}}'"#));
    project.run(&format!(r#"{check} '{{"order": 1, "total": 0.21}}'"#)).expect(3, "room for this");
}

#[test]
fn a_parents_test_of_arguments_binds_its_child() {
    let project = Project::new(&[]);
    project.put("other", "");
    let parent = id_of(
        &project,
        &format!("agent:a read files:/ --delegable 1 --if-arguments {ONLY_README}"),
    );
    read(&project, "README.md").expect(0, "hello");
    read(&project, "other").expect(3, "no_matching_grant");
    project.run("grants").expect(0, "if arguments fit {");

    let wider = r#"--if-arguments '{"required": ["path"]}'"#;
    project.ok(&format!("grant agent:b read files:/ --from {parent} {wider}"));
    let check = "check --as agent:b --via agent:a --tool files.read --arguments";
    project.ok(&format!(r#"{check} '{{"path": "README.md"}}'"#));
    project.run(&format!(r#"{check} '{{"path": "other"}}'"#)).expect(3, "fit its schema");
}

#[test]
fn a_spent_window_is_live_can_be_a_parent_and_moves_with_its_grant() {
    let project = Project::new(&[]);
    let parent = id_of(&project, "agent:a read files:/ --uses 1 --per 1d --delegable 1");
    read(&project, "README.md").expect(0, "hello");
    let check = "check read files:/README.md --as agent:a";
    project.run(check).expect(3, "has room for this again at 2");
    project.run("grants").expect(0, "1 use per 1d");
    project.ok(&format!("grant agent:b read files:/ --uses 5 --from {parent}"));

    let mut exported = project.json("grants");
    let second = Project::new(&[]);
    import(&second, &exported).expect(0, "has no use left for now");
    read(&second, "README.md").expect(3, "grant_exhausted");
    assert_eq!(second.json("grants"), exported);

    // Once the window has passed, the child has lost none of its own uses.
    let long_ago = json!("2020-01-01T00:00:00Z");
    exported[0]["metadata"]["spending"]["payments"][0][0] = long_ago.clone();
    exported[0]["metadata"]["spending"]["latest"] = long_ago;
    let third = Project::new(&[]);
    import(&third, &exported).expect(0, "Granted");
    third.ok("check read files:/README.md --as agent:b --via agent:a");

    exported[0]["metadata"].as_object_mut().unwrap().remove("spending");
    import(&Project::new(&[]), &exported).expect(2, "metadata.spending");
}

#[test]
fn an_import_refills_no_amount() {
    let project = Project::new(&["read files:/ --amount 500"]);
    project.tamper(
        r#"INSERT INTO spending SELECT namespace, id,
            '{"payments":[["2020-01-01T00:00:00Z",{"uses":2,"amount":"499.99"}]]}' FROM grants"#,
    );
    let mut exported = project.json("grants");
    let second = Project::new(&[]);
    import(&second, &exported).expect(0, "amount 0.01");
    assert_eq!(second.json("grants")[0]["metadata"]["amountLeft"], "0.01");

    exported[0]["metadata"].as_object_mut().unwrap().remove("spending");
    import(&Project::new(&[]), &exported).expect(2, "its amountLeft is 0.01");
}

#[test]
fn a_waiver_lifts_the_rule_on_automation_and_not_that_on_the_agents_settings() {
    let project = Project::new(&[]);
    let asks = "the rule \"automation\" can ask";
    project.run("grant agent:a create files:/.github/workflows").expect(0, asks);
    create(&project, WORKFLOW).expect(3, "--waive automation");

    let waiving = project.run("grant agent:a create files:/.github/workflows --waive automation");
    assert_eq!(waiving.expect(0, "waives automation").err, "");
    create(&project, WORKFLOW).expect(0, WORKFLOW);

    assert_eq!(project.run("grant agent:b @read,@write files:/").expect(0, "Granted").err, "");
    project.ok("grant agent:a create files:/ --waive automation");
    for path in [".vscode/settings.json", ".vscode/mcp.json", ".devcontainer/devcontainer.json"] {
        create(&project, path).expect(3, "No grant can help");
    }
    project.run("grant agent:a create files:/.mcp.json").expect(0, "policy would refuse");
}

#[test]
fn a_child_waives_only_what_its_parent_does_and_only_if_it_says_so() {
    let project = Project::new(&[]);
    let plain = id_of(&project, "agent:a create files:/ --delegable 1");
    let waiving = id_of(&project, "agent:a create files:/ --delegable 1 --waive automation");
    let child = "grant agent:b create files:/ --from";
    let check = format!("check create files:/{WORKFLOW} --as agent:b --via agent:a");
    project.run(&format!("{child} {plain} --waive automation")).expect(3, "does not waive");
    project.ok(&format!("{child} {waiving}"));
    project.run(&check).expect(3, "does not waive automation");
    project.ok(&format!("{child} {waiving} --waive automation"));
    project.ok(&check);
}

#[test]
fn check_says_when_an_approval_can_help() {
    let project = Project::new(&["create files:/"]);
    let check = |request: &str| project.run(&format!("check {request} --as agent:a"));
    let workflow = format!("create files:/{WORKFLOW}");
    check(&workflow).expect(3, "may not ask for one");
    project.ok("grant agent:a request sharedos:/escalation");
    check(&workflow).expect(3, "An approval can help: making the call");
    check("read files:/README.md").expect(3, "An approval can help: agent:a can ask");
    for hopeless in ["read files:/.env", "create files:/.mcp.json"] {
        assert!(!check(hopeless).expect(3, "rule").out.contains("approval"), "{hopeless}");
    }
}

#[test]
fn an_approval_is_described_and_ends_with_the_grant_that_it_rests_on() {
    let project = Project::new(&[]);
    let support = id_of(&project, "agent:a create files:/");
    let mut approval = project.json("grants")[0].clone();
    approval["id"] = json!("approval");
    approval["constraints"] =
        json!({ "restsOn": [support], "session": "one", "waives": ["automation"] });
    import(&project, &json!([approval]))
        .expect(0, "in session one, waives automation, an approval");

    let check = format!("check create files:/{WORKFLOW} --as agent:a --session");
    project.ok(&format!("{check} one"));
    project.run(&format!("{check} two")).expect(3, "holds only in another session");
    project.ok(&format!("revoke {support}"));
    project.run(&format!("{check} one")).expect(3, "no grant that it rests on");
    assert_eq!(project.json("grants"), json!([]));
}

#[test]
fn a_batch_line_can_state_an_amount() {
    let project = Project::new(&["read files:/ --amount 5"]);
    let grants = project.json("grants");
    project.put("grants.json", grants.to_string());
    let address = |key: &str| serde_json::from_value(grants[0][key].clone()).unwrap();
    let context = sharedos_ports::AccessContext::new(
        "default".parse().unwrap(),
        address("subject"),
        address("issuer"),
        "general".parse().unwrap(),
    );
    for (amount, code) in [("5", "\"allowed\":true"), ("5.01", "grant_exhausted")] {
        let resource = json!({ "namespace": "files", "path": [] });
        let line =
            json!({ "context": context, "resource": resource, "action": "read", "amount": amount });
        project.put("line", line.to_string());
        let mut command = project.command("check --grants grants.json --batch");
        Ran::of(command.stdin(fs::File::open(project.path("line")).unwrap())).expect(0, code);
    }
}
