//! What the gateway's tower service lets in.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use http::{Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::json;
use sharedos_kernel::Kernel;
use sharedos_mcp::{Gateway, HttpService};
use sharedos_ports::AccessContext;
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use sharedos_store::{FixedGrants, MemoryAudit};
use tower_service::Service;

fn service() -> HttpService {
    let kernel = Kernel::builder(FixedGrants::default(), MemoryAudit::default()).build().unwrap();
    let context = AccessContext::new(
        "acme".parse().unwrap(),
        "agent:scout".parse().unwrap(),
        "human:ana".parse().unwrap(),
        "review".parse().unwrap(),
    );
    Gateway::new(kernel, context).http_service()
}

fn listing(host: &str) -> Request<String> {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    Request::post("/mcp")
        .header("host", host)
        .header("accept", "application/json, text/event-stream")
        .header("content-type", "application/json")
        .body(body.to_string())
        .unwrap()
}

fn listing_from_a_page(host: &str) -> Request<String> {
    let mut request = listing(host);
    request.headers_mut().insert("origin", "https://page.example".parse().unwrap());
    request
}

async fn status(service: &HttpService, request: Request<String>) -> StatusCode {
    service.clone().call(request).await.unwrap().status()
}

#[tokio::test]
async fn it_answers_only_loopback_and_allowed_hosts() {
    assert_eq!(status(&service(), listing("localhost:8080")).await, StatusCode::OK);
    assert_eq!(status(&service(), listing("mcp.example")).await, StatusCode::FORBIDDEN);

    let public = service().allow_host("mcp.example");
    assert_eq!(status(&public, listing("mcp.example")).await, StatusCode::OK);
    assert_eq!(status(&public, listing("other.example")).await, StatusCode::FORBIDDEN);
}

#[tokio::test]
async fn a_web_page_is_refused_unless_the_server_does_the_checking() {
    assert_eq!(status(&service(), listing_from_a_page("localhost")).await, StatusCode::FORBIDDEN);

    let unchecked = service().without_host_and_origin_checks();
    assert_eq!(status(&unchecked, listing_from_a_page("mcp.example")).await, StatusCode::OK);
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused() {
    let oversized = listing("localhost").map(|body| body + &" ".repeat(MAX_MESSAGE_BYTES));
    assert_eq!(status(&service(), oversized).await, StatusCode::PAYLOAD_TOO_LARGE);
}

fn in_revision(revision: &str, body: serde_json::Value) -> Request<String> {
    let mut request = listing("localhost").map(|_| body.to_string());
    request.headers_mut().insert("mcp-protocol-version", revision.parse().unwrap());
    request
}

#[tokio::test]
async fn a_batch_is_answered_in_the_one_revision_that_has_them() {
    let batch = json!([{ "id": 1, "method": "ping" }, { "method": "notifications/x" }, { "id": 2, "method": "x" }]);
    let answer = service().call(in_revision("2025-03-26", batch.clone())).await.unwrap();
    let answers: serde_json::Value =
        serde_json::from_slice(&answer.collect().await.unwrap().to_bytes()).unwrap();
    assert_eq!((&answers[0]["result"], &answers[1]["error"]["code"]), (&json!({}), &json!(-32601)));

    let notices = json!([{ "method": "notifications/x" }]);
    assert_eq!(status(&service(), in_revision("2025-03-26", notices)).await, StatusCode::ACCEPTED);
    assert_eq!(status(&service(), in_revision("2025-06-18", batch)).await, StatusCode::BAD_REQUEST);
}

#[tokio::test]
async fn each_error_of_the_stateless_revision_has_its_status() {
    let version = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
    let mut whole = version.clone();
    whole["io.modelcontextprotocol/clientCapabilities"] = json!({});
    for (method, meta, expected) in [
        ("tools/list", &whole, StatusCode::OK),
        ("tools/list", &version, StatusCode::BAD_REQUEST),
        ("tools/list", &json!({}), StatusCode::BAD_REQUEST),
        ("ping", &whole, StatusCode::NOT_FOUND),
    ] {
        let mut request = in_revision(
            "2026-07-28",
            json!({ "id": 1, "method": method, "params": { "_meta": meta } }),
        );
        request.headers_mut().insert("mcp-method", method.parse().unwrap());
        assert_eq!(status(&service(), request).await, expected, "{method} {meta}");
    }
}
