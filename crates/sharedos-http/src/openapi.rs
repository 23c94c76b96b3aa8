//! The OpenAPI document, made from the schemas of the types that the routes read and write.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};
use sharedos_ports::{
    ExecutionRequest, ExecutionResult, MessageDeliveryResult, MessageEnvelope, Reach,
    ResourceOperation, ResourceResult, ToolCall, ToolDefinition, ToolNamespaceCatalog,
    ToolNamespaceUpdate, ToolResult,
};

use crate::authorize::{AuthorizeAnswer, AuthorizeRequest};
use crate::error::ErrorBody;

type Content = fn(&mut SchemaGenerator) -> Value;

fn of<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    json!({ "application/json": { "schema": schemas.subschema_for::<T>() } })
}

#[rustfmt::skip]
const ROUTES: &[(&str, &str, &str, Option<Content>, Content)] = &[
    ("get", "/health", "Tell that the process is alive", None, of::<Map<String, Value>>),
    ("post", "/v1/authorize", "Decide, and charge nothing", Some(of::<AuthorizeRequest>), of::<AuthorizeAnswer>),
    ("get", "/v1/tools", "List the caller's tools", None, of::<Vec<ToolDefinition>>),
    ("get", "/v1/reach", "Tell where the caller may act", None, of::<Reach>),
    ("get", "/v1/tools/namespaces", "List the tool namespaces", None, of::<ToolNamespaceCatalog>),
    ("put", "/v1/tools/namespaces", "Switch tool namespaces", Some(of::<ToolNamespaceUpdate>), of::<ToolNamespaceCatalog>),
    ("post", "/v1/tools/invoke", "Call a tool", Some(of::<ToolCall>), of::<ToolResult>),
    ("post", "/v1/resources/invoke", "Act on a resource", Some(of::<ResourceOperation>), of::<ResourceResult>),
    ("post", "/v1/messages", "Send a message", Some(of::<MessageEnvelope>), of::<MessageDeliveryResult>),
    ("post", "/v1/turns", "Run an agent, where the host has a runtime", Some(of::<ExecutionRequest>), of::<ExecutionResult>),
];

/// The API as an OpenAPI 3.1 document.
pub fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) =
        (settings.into_generator(), std::collections::BTreeMap::<_, Map<_, _>>::new());
    for (method, path, summary, body, answer) in ROUTES {
        let mut response = |status: &str, text, content: &Content| {
            (status.to_owned(), json!({ "description": text, "content": content(&mut schemas) }))
        };
        let mut responses = Map::from_iter([
            response("200", "The result, which may be a denial", answer),
            response("default", "No result", &(of::<ErrorBody> as Content)),
        ]);
        responses.extend(
            (*path == "/v1/messages").then(|| response("202", "Accepted for delivery", answer)),
        );

        let mut operation = Map::from_iter([
            ("summary".into(), json!(summary)),
            ("responses".into(), responses.into()),
        ]);
        operation.extend(body.map(|body| {
            ("requestBody".into(), json!({ "required": true, "content": body(&mut schemas) }))
        }));
        operation
            .extend((*path != "/health").then(|| ("security".into(), json!([{ "bearer": [] }]))));
        paths.entry(path).or_default().insert((*method).to_owned(), operation.into());
    }
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "SharedOS", "version": "1" },
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
        },
    });
    document.sort_all_objects();
    document
}
