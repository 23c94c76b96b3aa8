//! What reaches the log. It has a process to itself, because subscribers are global.

use std::fs::File;

use serde_json::{Value, json};
use sharedos_kernel::Kernel;
use sharedos_ports::{AccessContext, Capability, CapabilityGrant, PortError, Requirement, Tool};
use sharedos_store::{FixedGrants, MemoryAudit};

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
