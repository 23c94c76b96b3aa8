//! `sharedos tools` and `call`.

use serde_json::{Value, json};
use sharedos_kernel::Turn;
use sharedos_ports::{Capability, Id, OperationError, Outcome, ReasonCode, Timestamp, ToolResult};

use crate::args::{Acting, Call};
use crate::config::Source;
use crate::failure::{Failure, Result, Status};
use crate::host::{Host, Stale};
use crate::show;

/// Runs `act` in one turn with the `wanted` servers, and shuts down what it needed.
pub(super) async fn in_turn(
    source: Source,
    acting: &Acting,
    wanted: impl Fn(&str) -> bool,
    act: impl AsyncFnOnce(&Host, &Turn) -> Result,
) -> Result {
    let host = Host::open(source, Stale::FailClosed).await?;
    let result = host.in_turn(acting, wanted, async |turn, _| act(&host, turn).await).await;
    host.store.close().await;
    result
}

fn denied(host: &Host, turn: &Turn, error: &OperationError) -> Failure {
    let rule =
        error.details.as_ref().and_then(|details| details.get("rule")?.as_str()?.parse().ok());
    let needs: Vec<_> = error.needs().into_iter().map(Capability::from).collect();
    let advice = host.advice(turn.context(), &error.code, rule.as_ref(), &needs);
    Status::of_denial(&error.code).saying(format!("denied {error}\n{advice}"))
}

/// With no grant to put to them, the rules are never asked, so their absence would go unmentioned.
fn require_rules(host: &Host) -> Result {
    host.live.rules().map(drop).map_err(|trouble| Status::FailedClosed.saying(trouble))
}

pub(super) async fn tools(source: Source, acting: &Acting, json: bool) -> Result {
    in_turn(
        source,
        acting,
        |_| true,
        async |host, turn| {
            let tools = turn.list_tools().await.map_err(|error| denied(host, turn, &error))?;
            require_rules(host)?;
            let tools: Vec<_> = tools.iter().map(sharedos_kernel::ListedTool::definition).collect();
            if json {
                return show::json(&tools);
            }
            let rows = tools.iter().map(|tool| {
                let summary = tool.description.trim().lines().next().unwrap_or_default();
                [tool.name.to_string(), summary.chars().take(100).collect()]
            });
            let none = format!(
                "No tools. Try `sharedos grant {} @read files:/`.",
                show::word(&acting.actor)
            );
            show::table(["TOOL", "DOES"], rows, &none)
        },
    )
    .await
}

pub(super) async fn call(
    source: Source,
    Call { tool, arguments, acting }: Call,
    json: bool,
) -> Result {
    let arguments = crate::typed::arguments(&arguments)?;
    let mut began = false;
    let is_its_server = |server: &str| tool.as_str().split('.').next() == Some(server);
    let result = in_turn(source, &acting, is_its_server, async |host, turn| {
        began = true;
        let result = turn.call(tool.clone(), arguments).await;
        let printed = match &result.outcome {
            _ if json => show::json(&result),
            Outcome::Succeeded { output } => show_output(output),
            _ => Ok(()),
        };
        // The status tells of the call, even if nobody reads the output.
        match &result.outcome {
            Outcome::Succeeded { .. } => printed,
            Outcome::Denied { error } => require_rules(host).and(Err(denied(host, turn, error))),
            Outcome::Failed { error } => Err(Status::Failed.saying(error)),
        }
    });
    let result = result.await;
    if let Some(failure) =
        result.as_ref().err().filter(|it| json && !began && it.status == Status::FailedClosed)
    {
        let outcome = Outcome::Denied {
            error: OperationError::new(ReasonCode::AuthorityUnavailable, &failure.message),
        };
        drop(show::json(&json!(ToolResult {
            call_id: Id::random(),
            tool,
            completed_at: Timestamp::now(),
            outcome,
            metadata: None
        })));
    }
    result
}

fn show_output(output: &Value) -> Result {
    say!("{}", show::safe_json(&format!("{output:#}")));
    Ok(())
}
