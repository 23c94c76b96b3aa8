//! The OpenAPI document, made from the schemas of the types that the routes read and write.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};
use sharedos_ports::limits::MAX_WAIT_SECONDS;
use sharedos_ports::{
    ExecutionRequest, ExecutionResult, Id, MessageDeliveryResult, MessageEnvelope, Reach, Receipt,
    ResourceOperation, ResourceResult, ToolCall, ToolDefinition, ToolNamespaceCatalog,
    ToolNamespaceUpdate, ToolResult,
};

use crate::authorize::{AuthorizeAnswer, AuthorizeRequest};
use crate::error::ErrorBody;

type Content = fn(&mut SchemaGenerator) -> Value;

fn json_content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    json!({ "application/json": { "schema": schemas.subschema_for::<T>() } })
}

struct Route {
    method: &'static str,
    path: &'static str,
    summary: &'static str,
    body: Option<Content>,
    answer: Content,
}

const ROUTES: &[Route] = &[
    Route {
        method: "get",
        path: "/health",
        summary: "Tell that the process is alive",
        body: None,
        answer: json_content::<Map<String, Value>>,
    },
    Route {
        method: "post",
        path: "/v1/authorize",
        summary: "Decide, and charge nothing",
        body: Some(json_content::<AuthorizeRequest>),
        answer: json_content::<AuthorizeAnswer>,
    },
    Route {
        method: "get",
        path: "/v1/tools",
        summary: "List the caller's tools",
        body: None,
        answer: json_content::<Vec<ToolDefinition>>,
    },
    Route {
        method: "get",
        path: "/v1/reach",
        summary: "Tell where the caller may act",
        body: None,
        answer: json_content::<Reach>,
    },
    Route {
        method: "get",
        path: "/v1/tools/namespaces",
        summary: "List the tool namespaces",
        body: None,
        answer: json_content::<ToolNamespaceCatalog>,
    },
    Route {
        method: "put",
        path: "/v1/tools/namespaces",
        summary: "Switch tool namespaces",
        body: Some(json_content::<ToolNamespaceUpdate>),
        answer: json_content::<ToolNamespaceCatalog>,
    },
    Route {
        method: "post",
        path: "/v1/tools/invoke",
        summary: "Call a tool",
        body: Some(json_content::<ToolCall>),
        answer: json_content::<ToolResult>,
    },
    Route {
        method: "post",
        path: "/v1/resources/invoke",
        summary: "Act on a resource",
        body: Some(json_content::<ResourceOperation>),
        answer: json_content::<ResourceResult>,
    },
    Route {
        method: "post",
        path: "/v1/messages",
        summary: "Send a message",
        body: Some(json_content::<MessageEnvelope>),
        answer: json_content::<MessageDeliveryResult>,
    },
    Route {
        method: "get",
        path: "/v1/requests/{id}",
        summary: "Tell how one of the caller's requests to a person stands",
        body: None,
        answer: json_content::<Receipt>,
    },
    Route {
        method: "post",
        path: "/v1/turns",
        summary: "Run an agent, where the host has a runtime",
        body: Some(json_content::<ExecutionRequest>),
        answer: json_content::<ExecutionResult>,
    },
];

impl Route {
    /// Its OpenAPI operation object.
    fn operation(&self, schemas: &mut SchemaGenerator) -> Value {
        let mut response = |description: &str, content: Content| {
            let content = content(schemas);
            json!({ "description": description, "content": content })
        };
        let mut responses = Map::new();
        responses.insert("200".into(), response("The result, which may be a denial", self.answer));
        responses.insert("default".into(), response("No result", json_content::<ErrorBody>));
        if self.path == "/v1/messages" {
            responses.insert("202".into(), response("Accepted for delivery", self.answer));
        }

        let mut operation = Map::new();
        operation.insert("summary".into(), self.summary.into());
        operation.insert("responses".into(), responses.into());
        if let Some(content) = self.body {
            let body = json!({ "required": true, "content": content(schemas) });
            operation.insert("requestBody".into(), body);
        }
        if self.path == "/v1/requests/{id}" {
            let id = schemas.subschema_for::<Id>();
            let seconds = json!({ "type": "integer", "minimum": 0, "maximum": MAX_WAIT_SECONDS });
            let wait = "For how many seconds to wait while it is pending";
            let parameters = json!([
                { "name": "id", "in": "path", "required": true, "schema": id },
                { "name": "wait", "in": "query", "description": wait, "schema": seconds },
            ]);
            operation.insert("parameters".into(), parameters);
        }
        if self.path != "/health" {
            operation.insert("security".into(), json!([{ "bearer": [] }]));
        }
        operation.into()
    }
}

/// The API as an OpenAPI 3.1 document.
pub fn openapi() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut schemas = settings.into_generator();
    let mut paths = BTreeMap::<_, BTreeMap<_, _>>::new();
    for route in ROUTES {
        paths.entry(route.path).or_default().insert(route.method, route.operation(&mut schemas));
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
