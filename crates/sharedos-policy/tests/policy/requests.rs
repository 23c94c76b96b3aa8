//! Rules on the requests that a process sends over a connection.

use serde_json::{Value, json};

use crate::*;

const CONNECTION: &str = "net:/api.test/443";

/// Has `question` look at `action` on `path` below the connection, and at that connection.
fn about<T>(
    action: &str,
    path: &str,
    arguments: &Value,
    question: impl Fn(&AuthorizationRequest<'_>, &AuthorizationRequest<'_>) -> T,
) -> T {
    let names = ["net.request", "shell.run"].map(|name| ToolName::new(name).unwrap());
    let namespaces = ["net", "shell"].map(|name| Namespace::new(name).unwrap());
    let [call, process] = [0, 1].map(|it| ToolRef { name: &names[it], namespace: &namespaces[it] });
    let command = json!({ "command": "npm ci" });

    let connection = Requirement::parse(CONNECTION, "connect").unwrap();
    let mut whole =
        AuthorizationRequest::of(&connection, Phase::Invocation { arguments: Some(&command) });
    whole.tool = Some(process);
    let wanted = Requirement::parse(&format!("{CONNECTION}{path}"), action).unwrap();
    let wanted = wanted.or_wider(connection.resource.clone(), connection.action.clone());
    let mut part =
        AuthorizationRequest::of(&wanted, Phase::Invocation { arguments: Some(arguments) });
    (part.tool, part.via) = (Some(call), Some(Via { tool: process, arguments: Some(&command) }));
    question(&part, &whole)
}

fn refuses(rule: DenyRule, action: &str, arguments: &Value) -> bool {
    let (rules, allowed) =
        (compile(rule), AllowedDecision { matched_grant_id: GrantId::literal("g") });
    about(action, "/a", arguments, |request, _| {
        let verdict =
            DenyCeiling.narrow(allowed.clone(), request, &context("agent:a"), Some(&rules));
        matches!(verdict.unwrap(), HostCeilingVerdict::Deny(_))
    })
}

#[test]
fn a_request_comes_through_both_tools() {
    let on_posts = || rule().actions(["post"]);
    for tool in ["net.request", "shell.run"] {
        assert!(refuses(on_posts().tools([tool]), "post", &json!({})));
        assert!(!refuses(on_posts().except_tools([tool]), "post", &json!({})));
    }
    assert!(refuses(on_posts().namespaces(["shell"]), "post", &json!({})));
    assert!(!refuses(on_posts().tools(["shell.server"]), "post", &json!({})));
    assert!(refuses(on_posts().except_tools(["shell.server"]), "post", &json!({})));
}

#[test]
fn get_and_delete_mean_http_only_beside_resources() {
    for action in ["get", "delete"] {
        assert!(!refuses(rule().actions([action]), action, &json!({})));
        assert!(refuses(rule().actions([action]).resources(["net:/"]), action, &json!({})));
    }
    assert!(refuses(rule().actions(["*"]), "get", &json!({})));
}

#[test]
fn an_exception_for_the_connection_spares_its_requests() {
    let all_but = |pattern| rule().resources(["net:/"]).except_resources([pattern]);
    assert!(!refuses(all_but("net:/*.test/443"), "post", &json!({})));
    assert!(refuses(all_but("net:/*.test/80"), "post", &json!({})));
}

#[test]
fn a_schema_is_put_to_the_arguments_of_the_tools_that_the_rule_means() {
    let is = |key: &str, value: &str| json!({ "properties": { key: { "const": value } } });
    let sent = json!({ "method": "POST" });
    assert!(!refuses(
        rule().tools(["net.request"]).unless_arguments(is("method", "POST")),
        "post",
        &sent
    ));
    assert!(refuses(
        rule().tools(["net.request"]).unless_arguments(is("method", "PUT")),
        "post",
        &sent
    ));
    assert!(!refuses(
        rule().tools(["shell.run"]).unless_arguments(is("command", "npm ci")),
        "post",
        &sent
    ));
    for schema in [is("command", "make"), is("method", "PUT")] {
        assert!(refuses(rule().actions(["post"]).unless_arguments(schema), "post", &sent));
    }
}

#[test]
fn only_a_rule_that_treats_requests_otherwise_than_their_connection_tells_them_apart() {
    let tells_apart = |rule: DenyRule| {
        let rules = DenyRules::with_labels([rule], [DenyRule::new("seen").resources(["files:/a"])])
            .unwrap();
        about("post", "", &json!({}), |part, whole| {
            let mut part = *part;
            part.extent = Extent::Subtree;
            DenyCeiling.tells_apart(&part, whole, &context("agent:a"), Some(&rules))
        })
    };
    let on = |pattern| rule().resources([pattern]);
    for rule in [
        on("net:/api.test/443/admin"),
        on("net:/**/admin"),
        on("net:/").actions(["post"]).after(["seen"]),
        rule().tools(["net.request"]),
    ] {
        assert!(tells_apart(rule.clone()), "{rule:?}");
    }
    for rule in [
        on("net:/").after(["seen"]),
        on("net:/other.test/443/admin"),
        on("net:/").actions(["post"]).except_resources(["net:/*.test/443"]),
        on("net:/").actions(["post"]).actors(["agent:b"]),
        on("files:/**/.env"),
    ] {
        assert!(!tells_apart(rule.clone()), "{rule:?}");
    }
}
