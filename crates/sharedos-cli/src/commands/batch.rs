//! `sharedos check --batch`

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sharedos_host::input::read_json;
use sharedos_kernel::{Kernel, Question};
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use sharedos_ports::{
    AccessContext, Action, Amount, AuthorizationDecision, CapabilityGrant, ReasonCode, Requirement,
    ResourceRef, json,
};
use sharedos_store::{FixedGrants, MemoryAudit, MemoryUsage};

use crate::failure::{Result, Status};
use crate::show;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    context: AccessContext,
    resource: ResourceRef,
    action: Action,
    arguments: Option<serde_json::Value>,
    amount: Option<Amount>,
}

#[derive(Deserialize)]
struct ContextOnly {
    #[serde(rename = "context")]
    _context: AccessContext,
}

pub(super) async fn run(file: &Path) -> Result {
    let grants = FixedGrants::new(read_json::<Vec<CapabilityGrant>>(file)?);
    let mut input = std::io::stdin().lock();
    let mut line = Vec::new();
    while input.by_ref().take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        if line.len() == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            // It is answered as any other line that is not JSON.
            line = b"too long".to_vec();
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            show::json(&decide(&grants, text).await?)?;
        }
        line.clear();
    }
    Ok(())
}

async fn decide(grants: &FixedGrants, line: &[u8]) -> Result<AuthorizationDecision> {
    let Line { context, resource, action, arguments, amount } = match json::parse(line) {
        Ok(line) => line,
        Err(error) => {
            show::warnings([error]);
            return Ok(AuthorizationDecision::Denied(fault_of(line).into()));
        }
    };
    let now = context.now;
    let kernel = Kernel::builder(grants.clone(), MemoryAudit::default())
        .delegation_resolver(grants.clone())
        .usage_store(MemoryUsage::default())
        .clock(move || now)
        .on_provider_error(|error| show::warnings([error]))
        .build()
        .map_err(|error| Status::Failed.saying(error))?;
    let turn = kernel.open_turn(context).await;
    let mut requirement = Requirement::new(resource, action);
    requirement.amount = amount;
    let mut question = Question::from(requirement);
    if let Some(arguments) = arguments {
        question = question.with_arguments(arguments);
    }
    Ok(turn.explain(question).await.decision)
}

fn fault_of(malformed_line: &[u8]) -> ReasonCode {
    let is_object = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(malformed_line).is_ok();
    if is_object && serde_json::from_slice::<ContextOnly>(malformed_line).is_err() {
        ReasonCode::InvalidContext
    } else {
        ReasonCode::InvalidRequest
    }
}
