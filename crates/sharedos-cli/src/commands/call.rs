//! `sharedos tools` and `call`.

use sharedos_host::input::parse_arguments;
use sharedos_host::text::{grant_command, safe_json};
use sharedos_host::wording::advice;
use sharedos_host::{Acting, Host, Project};
use sharedos_ports::{
    Id, OperationError, Outcome, ReasonCode, Timestamp, ToolDefinition, ToolName, ToolResult,
};

use crate::args::Call;
use crate::failure::{Failure, Result, Status};
use crate::{open, show};

pub(super) async fn tools(project: &Project, acting: &Acting, json: bool) -> Result {
    let host = open::to_act_as(project, acting).await?;
    let tools = host.tools(acting).await.map_err(|error| match error.refusal() {
        Some(refusal) => denied(&host, acting, refusal),
        None => error.into(),
    });
    host.close().await;
    let tools = tools?;

    if json {
        return Ok(show::json(&tools)?);
    }
    let row = |tool: &ToolDefinition| {
        let summary = tool.description.trim().lines().next().unwrap_or_default();
        [tool.name.to_string(), summary.chars().take(100).collect()]
    };
    let if_empty = format!("No tools. Try `{}`.", grant_command(&acting.actor, "@read", "files:/"));
    Ok(show::table(["TOOL", "DOES"], tools.iter().map(row), &if_empty)?)
}

pub(super) async fn run(project: &Project, call: Call, json: bool) -> Result {
    let arguments = parse_arguments(&call.arguments)?;
    let acting = open::acting(project, call.acting)?;
    let not_made = |failure: Failure| {
        if json && failure.status == Status::FailedClosed {
            show_as_denial(&call.tool, &failure);
        }
        failure
    };

    let host = open::to_act_as(project, &acting).await.map_err(not_made)?;
    let ending = match host.call(&acting, call.tool.clone(), arguments).await {
        Ok(result) => report(&host, &acting, &result, json),
        Err(error) => Err(not_made(error.into())),
    };
    host.close().await;
    ending
}

fn report(host: &Host, acting: &Acting, result: &ToolResult, json: bool) -> Result {
    let printed = show_result(result, json);
    // The status tells of the call, even if nobody reads the output.
    match &result.outcome {
        Outcome::Succeeded { .. } => printed,
        Outcome::Denied { error } => {
            // Policy runs only after a grant matches, so an untrusted configuration is checked for here.
            host.require_trust()?;
            Err(denied(host, acting, error))
        }
        Outcome::Failed { error } => Err(Status::Failed.saying(error)),
    }
}

fn show_result(result: &ToolResult, json: bool) -> Result {
    if json {
        show::json(result)?;
    } else if let Outcome::Succeeded { output } = &result.outcome {
        say!("{}", safe_json(&format!("{output:#}")));
    }
    Ok(())
}

/// Gives a script a result to read, though the call never reached the kernel.
fn show_as_denial(tool: &ToolName, failure: &Failure) {
    let error = OperationError::new(ReasonCode::AuthorityUnavailable, &failure.message);
    let result = ToolResult {
        call_id: Id::random(),
        tool: tool.clone(),
        completed_at: Timestamp::now(),
        outcome: Outcome::Denied { error },
        metadata: None,
    };
    drop(show::json(&serde_json::json!(result)));
}

pub(super) fn denied(host: &Host, acting: &Acting, error: &OperationError) -> Failure {
    let advice = advice(host, acting, &error.code, &error.denial_details());
    Status::of_denial(&error.code).saying(format!("denied {error}\n{advice}"))
}
