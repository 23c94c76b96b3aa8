//! What reaches the log. It has a process to itself, because subscribers are global.

use std::fs::File;
use std::sync::Arc;

use serde_json::{Value, json};
use sharedos_kernel::Kernel;
use sharedos_ports::*;
use sharedos_store::{FixedGrants, MemoryAudit};
use tracing::Instrument;

#[tokio::test]
async fn spans_name_the_tool_and_hold_no_arguments_or_error_text() -> Result<(), PortError> {
    let log = tempfile::NamedTempFile::new()?;
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    subscriber.with_writer(File::create(&log)?).init();

    let context =
        AccessContext::new("n".parse()?, "agent:a".parse()?, "human:b".parse()?, "p".parse()?);
    let all = Capability::descendants("echo:/", ["call"])?;
    let grants = FixedGrants::new([CapabilityGrant::for_context("g".parse()?, &context, [all])]);
    let tool = Tool::builder("echo.fail", "").declares("echo:/", "call").build(
        |_: &Value| Ok([Requirement::parse("echo:/hunter2", "call")?]),
        |arguments, _| async move { Err::<(), _>(arguments.to_string().into()) },
    )?;
    let kernel = Kernel::builder(grants, MemoryAudit::default()).tools([tool]).build()?;
    let turn = kernel.open_turn(context.enable("echo".parse()?)).await;
    let result = turn.call("echo.fail".parse()?, json!({ "password": "hunter2" })).await;

    let log = std::fs::read_to_string(&log)?;
    for expected in ["echo.fail", "tool_execution_failed", result.call_id.as_str()] {
        assert!(log.contains(expected), "{log}");
    }
    assert!(!log.contains("hunter2"), "{log}");
    Ok(())
}

struct Caller;

#[async_trait]
impl RuntimePlugin for Caller {
    async fn run(
        &self,
        _: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        drop(envelope.call("echo.log".parse()?, json!({})).await);
        Ok(RuntimeOutcome::Completed(Value::Null))
    }
}

#[tokio::test]
async fn a_call_within_an_execution_stays_in_the_callers_span() -> Result<(), PortError> {
    let log = tempfile::NamedTempFile::new()?;
    let subscriber = tracing_subscriber::fmt().with_writer(File::create(&log)?).finish();
    let _scoped = tracing::subscriber::set_default(subscriber);

    let context =
        AccessContext::new("n".parse()?, "agent:a".parse()?, "human:b".parse()?, "p".parse()?);
    let held = [
        Capability::descendants("echo:/", ["call"])?,
        Capability::descendants("sharedos.execution:/", ["invoke"])?,
    ];
    let grants = FixedGrants::new([CapabilityGrant::for_context("g".parse()?, &context, held)]);
    let tool = Tool::builder("echo.log", "").declares("echo:/", "call").build(
        |_: &Value| Ok([Requirement::parse("echo:/", "call")?]),
        |_, _| async {
            tracing::info!("in the handler");
            Ok(())
        },
    )?;
    let kernel = Kernel::builder(grants, MemoryAudit::default()).tools([tool]).build()?;
    let request =
        ExecutionRequest::new(MessageEnvelope::new(&context, context.actor.clone(), json!(1)));
    let execution = kernel.execute(context.enable("echo".parse()?), request, Caller);
    drop(execution.instrument(tracing::info_span!("ticket_88")).await);

    let log = std::fs::read_to_string(&log)?;
    let line = log.lines().find(|line| line.contains("in the handler")).ok_or("no line")?;
    assert!(line.contains("ticket_88"), "{log}");
    Ok(())
}
