//! The routes. Each opens one turn, and does one thing in it.

use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Deserialize;
use serde_json::json;
use sharedos_kernel::{Asker, Kernel, Question, Turn, take_wait};
use sharedos_ports::{
    AccessContext, Delivery, Escalation, ExecutionRequest, ExecutionResult, Id,
    MessageDeliveryResult, MessageEnvelope, Outcome, Reach, Receipt, ResourceResult, ToolCall,
    ToolDefinition, ToolNamespaceCatalog, ToolNamespaceUpdate, ToolResult,
};

use crate::authorize::{AuthorizeAnswer, AuthorizeRequest};
use crate::body::read_json;
use crate::waiting::requested_wait;
use crate::{Api, ApiError};

type Answer<T> = Result<Json<T>, ApiError>;

impl Api {
    /// The routes, with a JSON answer for every other path and method.
    pub fn router(self) -> Router {
        let document = axum::body::Bytes::from(crate::openapi().to_string());
        Router::new()
            .route("/health", get(Json(json!({ "status": "ok", "protocolVersion": "1" }))))
            .route("/openapi.json", get(([("content-type", "application/json")], document)))
            .route("/v1/authorize", post(authorize))
            .route("/v1/tools", get(tools))
            .route("/v1/reach", get(reach))
            .route("/v1/tools/namespaces", get(namespaces).put(update_namespaces))
            .route("/v1/tools/invoke", post(invoke_tool))
            .route("/v1/resources/invoke", post(invoke_resource))
            .route("/v1/messages", post(send_message))
            .route("/v1/requests/{id}", get(request))
            .route("/v1/turns", post(execute))
            .fallback(not_found("There is no such route; see /openapi.json."))
            .method_not_allowed_fallback(ApiError::method_not_allowed())
            .layer(middleware::from_fn(crate::frame))
            .with_state(self)
    }
}

fn not_found(message: &str) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "not_found", message)
}

/// Whom a request is from. It is extracted before the body is read.
struct Caller {
    kernel: Kernel,
    context: AccessContext,
}

impl FromRequestParts<Api> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, ApiError> {
        let context = api.resolver.resolve(request).await?;
        Ok(Self { kernel: api.kernel.clone(), context })
    }
}

impl Caller {
    fn in_trace(mut self, trace: &Id) -> Self {
        self.context.trace_id = trace.clone();
        self
    }

    async fn turn(self) -> Turn {
        self.kernel.open_turn(self.context).await
    }
}

async fn authorize(caller: Caller, body: Body) -> Answer<AuthorizeAnswer> {
    let question = Question::try_from(read_json::<AuthorizeRequest>(body).await?)?;
    Ok(Json(caller.turn().await.authorize(question).await.into()))
}

async fn tools(caller: Caller) -> Answer<Vec<ToolDefinition>> {
    let tools = caller.turn().await.list_tools().await?;
    let without_notes = tools.iter().map(|tool| {
        let mut definition = tool.definition().clone();
        // These are the host's own, and may hold anything.
        definition.metadata.other.clear();
        definition
    });
    Ok(Json(without_notes.collect()))
}

async fn reach(caller: Caller) -> Json<Reach> {
    Json(caller.turn().await.reach().await)
}

async fn namespaces(caller: Caller) -> Answer<ToolNamespaceCatalog> {
    ApiError::unless_succeeded(caller.turn().await.tool_namespaces(Asker::Actor).await).map(Json)
}

async fn update_namespaces(caller: Caller, body: Body) -> Answer<ToolNamespaceCatalog> {
    let update: ToolNamespaceUpdate = read_json(body).await?;
    ApiError::unless_succeeded(
        caller.turn().await.update_tool_namespaces(Asker::Actor, update).await,
    )
    .map(Json)
}

async fn invoke_tool(
    State(api): State<Api>,
    caller: Caller,
    head: Parts,
    body: Body,
) -> Answer<ToolResult> {
    let mut call: ToolCall = read_json(body).await?;
    if !call.arguments.is_object() {
        return Err(ApiError::new(
            StatusCode::BAD_REQUEST,
            "invalid_request",
            "arguments: expected an object",
        ));
    }
    let max_wait = take_wait(&call.tool, &mut call.arguments);
    let caller = caller.in_trace(&call.trace_id);
    let waiting = max_wait.map(|max_wait| (max_wait, caller.context.clone()));
    let mut result = caller.turn().await.invoke_tool(call).await;

    if let Some((max_wait, context)) = waiting
        && let Some(Ok(mut filed)) = result.outcome.output().map(Escalation::deserialize)
    {
        let receipt = api.hold(&head, &context, filed.receipt(), max_wait).await;
        filed.take_receipt(receipt);
        result.outcome = Outcome::Succeeded { output: json!(filed) };
    }
    Ok(Json(result))
}

/// Another actor's request looks like one that does not exist.
async fn request(
    State(api): State<Api>,
    Caller { kernel, context }: Caller,
    id: Result<Path<Id>, PathRejection>,
    head: Parts,
) -> Answer<Receipt> {
    let unknown = || not_found("You have made no such request.");
    let max_wait = requested_wait(&head)?;
    let Path(id) = id.map_err(|_| unknown())?;
    let filed = kernel.wait_for_answer(&context, &id, Duration::ZERO).await?.ok_or_else(unknown)?;
    Ok(Json(api.hold(&head, &context, filed, max_wait).await))
}

async fn invoke_resource(caller: Caller, body: Body) -> Answer<ResourceResult> {
    let operation = read_json(body).await?;
    Ok(Json(caller.turn().await.invoke_resource(operation).await))
}

async fn send_message(
    caller: Caller,
    body: Body,
) -> Result<(StatusCode, Json<MessageDeliveryResult>), ApiError> {
    let message: MessageEnvelope = read_json(body).await?;
    let result = caller.in_trace(&message.trace_id).turn().await.send_message(message).await;
    let status =
        if result.status == Delivery::Accepted { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((status, Json(result)))
}

async fn execute(State(api): State<Api>, caller: Caller, body: Body) -> Answer<ExecutionResult> {
    let runtime = api.runtime.ok_or_else(|| not_found("This host runs no agents."))?;
    let mut request: ExecutionRequest = read_json(body).await?;
    request.is_from_the_actor = true;
    let Caller { kernel, context } = caller.in_trace(&request.message.trace_id);
    Ok(Json(kernel.execute(context, request, runtime).await))
}
