//! What the gateway's tower service lets in.
#![allow(clippy::unwrap_used)]

use http::{Request, StatusCode};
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
