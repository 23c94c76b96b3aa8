//! The router as an embedder mounts it.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

use std::sync::Arc;

use axum::body::Body;
use axum::http::Request;
use axum::http::request::Parts;
use serde_json::{Value, json};
use sharedos_http::{Api, ApiError, ContextResolver, openapi, read_body};
use sharedos_kernel::Kernel;
use sharedos_ports::*;
use sharedos_store::{FixedGrants, MemoryAudit, MemorySettings};
use tower::ServiceExt;

fn context(actor: &str) -> AccessContext {
    AccessContext::new(
        NamespaceId::literal("acme"),
        actor.parse().unwrap(),
        "human:ana".parse().unwrap(),
        Purpose::literal("work"),
    )
}

struct Host;

#[async_trait]
impl ContextResolver for Host {
    async fn resolve(&self, request: &Parts) -> Result<AccessContext, ApiError> {
        match request.headers["user"].to_str().unwrap() {
            "" => Err(ApiError::unauthenticated()),
            "panic" => panic!("hunter2"),
            name => Ok(context(&format!("agent:{name}"))),
        }
    }
}

#[async_trait]
impl MessageTransport for Host {
    async fn deliver(
        &self,
        message: &MessageEnvelope,
        _: &CallContext,
    ) -> Result<MessageDeliveryResult, HandlerError> {
        Ok(MessageDeliveryResult::new(message, Delivery::Accepted))
    }
}

#[async_trait]
impl RuntimePlugin for Host {
    async fn run(
        &self,
        _: RuntimeInput,
        _: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        Ok(RuntimeOutcome::Completed(json!("done")))
    }
}

/// `scout` holds everything, `broken` an invalid grant, and anyone else nothing.
fn api() -> Api {
    let all = ["sharedos:/", "sharedos.messaging:/", "sharedos.execution:/"]
        .map(|root| Capability::descendants(root, ["*"]).unwrap());
    let grants = [("agent:scout", &all[..]), ("agent:broken", &[])].map(|(actor, held)| {
        CapabilityGrant::for_context(actor.parse().unwrap(), &context(actor), held.to_vec())
    });
    let kernel = Kernel::builder(FixedGrants::new(grants), MemoryAudit::default());
    Api::new(
        kernel
            .message_transport(Host)
            .namespace_settings(MemorySettings::default())
            .build()
            .unwrap(),
        Host,
    )
}

/// The HTTP status, then the result's status and code.
async fn ask(api: Api, user: &str, route: &str, body: impl ToString) -> String {
    let (method, path) = route.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path).header("user", user);
    let (head, body) = api
        .router()
        .oneshot(request.body(Body::from(body.to_string())).unwrap())
        .await
        .unwrap()
        .into_parts();
    let body: Value = serde_json::from_slice(&read_body(body).await.unwrap()).unwrap();
    assert!(head.headers["cache-control"] == "no-store" && !body.to_string().contains("hunter2"));
    assert!(
        head.status.is_success()
            || head.headers["x-request-id"] == body["error"]["requestId"].as_str().unwrap()
    );
    let words = [&body["status"], &body["reasonCode"], &body["error"]["code"]].map(Value::as_str);
    [Some(head.status.as_str())].into_iter().chain(words).flatten().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn each_route_allows_and_refuses() {
    let message = |from: &str| {
        json!(MessageEnvelope::new(
            &context(&format!("agent:{from}")),
            "agent:scout".parse().unwrap(),
            json!(1)
        ))
    };
    let need = json!({ "resource": { "namespace": "sharedos", "path": [] }, "action": "x" });
    let bodies = |user| {
        [
            ("POST /v1/authorize", need.clone()),
            ("GET /v1/tools/namespaces", json!(null)),
            ("PUT /v1/tools/namespaces", json!({ "enable": ["a"] })),
            (
                "POST /v1/resources/invoke",
                json!({ "operationId": "o", "resource": need["resource"], "action": "x" }),
            ),
            ("POST /v1/messages", message(user)),
            (
                "POST /v1/turns",
                json!({ "version": "1", "executionId": "e", "agent": message(user)["receiver"], "message": message(user) }),
            ),
        ]
    };
    let allowed = [
        "200 allowed",
        "200",
        "200",
        "200 failed resource_provider_not_found",
        "202 accepted",
        "200 succeeded",
    ];
    let refused = ["200", "403", "403", "200 denied", "200 denied", "200 denied"]
        .map(|it| format!("{it} no_matching_grant"));
    for (user, expected) in [("scout", allowed.map(String::from)), ("other", refused)] {
        for ((route, body), expected) in bodies(user).into_iter().zip(expected) {
            assert_eq!(ask(api().runtime(Host), user, route, body).await, expected, "{route}");
        }
    }
    assert_eq!(
        ask(api(), "other", "POST /v1/messages", message("scout")).await,
        "200 denied message_context_mismatch"
    );
}

#[tokio::test]
async fn an_error_has_its_status_and_code() {
    let need = r#""resource": {"namespace": "a", "path": []}, "action": "x""#;
    for (user, route, body, expected) in [
        ("scout", "POST /v1/authorize", format!("\u{feff}{{{need}}}"), "200 no_matching_grant"),
        ("scout", "POST /v1/authorize", "{\"action\": 7,".into(), "400 invalid_json"),
        (
            "scout",
            "POST /v1/authorize",
            format!("{{{need}, \"grants\": []}}"),
            "400 invalid_request",
        ),
        (
            "scout",
            "POST /v1/authorize",
            format!("{{{need}, \"action\": \"y\"}}"),
            "400 invalid_request",
        ),
        ("scout", "POST /v1/authorize", "[".repeat(100_000), "400 invalid_json"),
        ("scout", "POST /v1/authorize", " ".repeat(17 << 20), "413 payload_too_large"),
        ("scout", "PUT /v1/tools/namespaces", "{}".into(), "400 invalid_request"),
        ("scout", "POST /v1/turns", "{}".into(), "404 not_found"),
        ("scout", "GET /v2", String::new(), "404 not_found"),
        ("scout", "DELETE /v1/tools", String::new(), "405 method_not_allowed"),
        ("broken", "GET /v1/tools", String::new(), "503 authority_unavailable"),
        ("broken", "GET /v1/reach", String::new(), "200 unavailable authority_unavailable"),
        ("panic", "GET /v1/tools", String::new(), "500 internal_error"),
    ] {
        assert_eq!(ask(api(), user, route, body).await, expected, "{route}");
    }
}

#[tokio::test]
async fn every_documented_route_exists_and_all_but_health_need_a_caller() {
    for (path, methods) in openapi()["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let expected = if path == "/health" { "200 ok" } else { "401 unauthenticated" };
            assert_eq!(
                ask(api(), "", &format!("{} {path}", method.to_uppercase()), "").await,
                expected
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_never_ends_is_given_up_on() {
    let endless = Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>());
    assert!(format!("{:?}", read_body(endless).await.unwrap_err()).contains("request_timeout"));
}

#[tokio::test]
async fn an_agent_is_shown_no_grant_id_and_none_of_the_hosts_notes() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}
    struct Idle;
    #[async_trait]
    impl ToolHandler for Idle {
        async fn requirements(
            &self,
            _: &Value,
            _: &AccessContext,
        ) -> Result<Vec<Requirement>, HandlerError> {
            Ok(vec![Requirement::parse("notes:/", "read")?])
        }
        async fn invoke(&self, _: &Value, _: &CallContext) -> Result<Value, HandlerError> {
            Ok(Value::Null)
        }
    }
    struct Notes;
    #[async_trait]
    impl ContextResolver for Notes {
        async fn resolve(&self, _: &Parts) -> Result<AccessContext, ApiError> {
            Ok(context("agent:scout").enable(Namespace::literal("notes")))
        }
    }

    // `ask` fails on any answer that holds the word hunter2.
    let tool = Tool::builder("notes.read", "").declares("notes:/", "read");
    let mut definition = tool.definition::<Nothing>().unwrap();
    definition.metadata.other.insert("apiKey".into(), json!("hunter2"));
    let notes = [Capability::descendants("notes:/", ["read"]).unwrap()];
    let grant =
        CapabilityGrant::for_context(GrantId::literal("hunter2"), &context("agent:scout"), notes);
    let kernel = Kernel::builder(FixedGrants::new([grant]), MemoryAudit::default());
    let api = Api::new(kernel.tools([Tool::new(definition, Idle)]).build().unwrap(), Notes);

    assert_eq!(ask(api.clone(), "", "GET /v1/tools", "").await, "200");
    let resource = json!({ "namespace": "notes", "path": [] });
    for (question, answer) in [
        (json!({ "resource": resource, "action": "read" }), "200 allowed"),
        (json!({ "tool": "notes.read", "arguments": {} }), "200 allowed"),
        (json!({ "resource": resource, "action": "read", "tool": "x" }), "200 tool_unavailable"),
        (json!({ "resource": resource }), "400 invalid_request"),
    ] {
        assert_eq!(ask(api.clone(), "", "POST /v1/authorize", question).await, answer);
    }
}
