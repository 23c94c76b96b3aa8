//! `sharedos check --batch`

use std::io::{BufRead, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sharedos_kernel::Kernel;
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use sharedos_ports::{
    AccessContext, Action, AuthorizationDecision, CapabilityGrant, ReasonCode, Requirement,
    ResourceRef, json,
};
use sharedos_store::{FixedGrants, MemoryAudit, MemoryUsage};

use crate::failure::Result;
use crate::{show, typed};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    context: AccessContext,
    resource: ResourceRef,
    action: Action,
}

#[derive(Deserialize)]
struct ContextOnly {
    #[serde(rename = "context")]
    _context: AccessContext,
}

pub(super) async fn run(file: &Path) -> Result {
    let grants = FixedGrants::new(typed::json_file::<Vec<CapabilityGrant>>(file)?);
    let (mut input, mut line) = (std::io::stdin().lock(), Vec::new());
    while input.by_ref().take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        if line.len() == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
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
    let Line { context, resource, action } = match json::parse(line) {
        Ok(line) => line,
        Err(error) => {
            note!("warning: {}", show::safe(error));
            let is_object =
                json::parse::<std::collections::BTreeMap<String, IgnoredAny>>(line).is_ok();
            let reason = match is_object && json::parse::<ContextOnly>(line).is_err() {
                true => ReasonCode::InvalidContext,
                false => ReasonCode::InvalidRequest,
            };
            return Ok(AuthorizationDecision::Denied(reason.into()));
        }
    };
    let now = context.now;
    let kernel = Kernel::builder(grants.clone(), MemoryAudit::default())
        .delegation_resolver(grants.clone())
        .usage_store(MemoryUsage::default())
        .clock(move || now)
        .on_provider_error(|error| note!("warning: {}", show::safe(error)));
    Ok(kernel
        .build()?
        .open_turn(context)
        .await
        .explain(Requirement::new(resource, action))
        .await
        .decision)
}
