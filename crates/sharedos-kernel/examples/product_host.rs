//! A product with two tenants, whose policy is a table and whose ceiling reads each call.
//! A lead agent delegates to a helper, which is refused twice and asks a person once.

use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;

use serde_json::json;
use sharedos_kernel::{Delegation, Kernel, Tally, derive_grant};
use sharedos_ports::*;
use sharedos_store::{MemoryAudit, MemoryEscalations, MemoryGrants};

/// Tenant, owner, requester, device, folder and tool.
const ACCESS: &[[&str; 6]] = &[
    ["acme", "ana", "lead", "laptop", "plans", "docs.read"],
    ["acme", "ana", "helper", "laptop", "plans", "docs.read"],
    ["globex", "gus", "lead", "server", "plans", "docs.read"],
];

/// Stands in for a database.
struct AccessTable;

/// The devices, folders and tools that one requester may use.
type Rows = HashSet<[&'static str; 3]>;

#[async_trait]
impl PolicySource for AccessTable {
    type Policy = Rows;

    async fn load(&self, context: &AccessContext) -> Result<LoadedPolicy<Rows>, PortError> {
        tokio::task::yield_now().await;
        let key = [
            context.namespace_id.as_str(),
            context.owner.id().as_str(),
            context.actor.id().as_str(),
        ];
        let rows = ACCESS.iter().filter(|row| row.starts_with(&key));
        let policy = rows.map(|&[.., device, folder, tool]| [device, folder, tool]).collect();
        Ok(LoadedPolicy { policy, version: "revision-41".to_owned() })
    }
}

struct ProductCeiling;

impl HostCeiling for ProductCeiling {
    type Policy = Rows;

    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        rows: Option<&Rows>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let rows = rows.ok_or("the access table was not loaded")?;
        let path = &request.resource.path;
        let open = |[device, folder, tool]: &[&str; 3]| {
            request.tool.is_none_or(|used| used.name == tool)
                // At discovery the path may stop short of a folder, and any row below it will do.
                && (path.len() > 2 || matches!(request.phase, Phase::Discovery))
                && path.iter().zip([device, folder]).all(|(segment, listed)| segment == listed)
        };
        let recipient =
            request.arguments().and_then(|arguments| arguments.pointer("/recipient/kind"));
        Ok(if request.resource.namespace == "docs" && !rows.iter().any(open) {
            HostCeilingVerdict::deny(RuleName::literal("folder-closed"))
        } else if recipient.is_some_and(|kind| kind == "service") {
            HostCeilingVerdict::deny(RuleName::literal("no-outside-services"))
        } else {
            HostCeilingVerdict::Allow(allow)
        })
    }
}

struct Chat;

#[async_trait]
impl MessageTransport for Chat {
    async fn deliver(
        &self,
        message: &MessageEnvelope,
        _: &CallContext,
    ) -> Result<MessageDeliveryResult, HandlerError> {
        Ok(MessageDeliveryResult::new(message, Delivery::Delivered))
    }
}

/// Stands in for a model: it reads the files that its message names, and asks for what it lacks.
struct Reader;

#[async_trait]
impl RuntimePlugin for Reader {
    async fn run(
        &self,
        input: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        for file in input.request.message.payload.as_array().into_iter().flatten() {
            envelope.step();
            let outcome =
                envelope.call("docs.read".parse()?, json!({ "file": file })).await.outcome;
            println!("  {} reads {file}: {outcome}", input.request.agent);
            if let Some(denial) = outcome.error().filter(|e| e.code == ReasonCode::NoMatchingGrant)
            {
                return Ok(RuntimeOutcome::Escalate(EscalationRequest::after(
                    denial,
                    "The plan cites it",
                )));
            }
        }
        Ok(RuntimeOutcome::Completed(json!("done")))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Read {
    /// `DEVICE/FOLDER/NAME`
    file: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let read = Tool::builder("docs.read", "Read a document")
        .declares("docs:/", "read")
        .read_only()
        .build(
            |args: &Read| Ok([Requirement::parse(&format!("docs:/{}", args.file), "read")?]),
            |args, _| async move { Ok(format!("the text of {}", args.file)) },
        )?;
    let (grants, audit, inbox) =
        (MemoryGrants::default(), MemoryAudit::default(), MemoryEscalations::default());
    let kernel = Kernel::builder(grants.clone(), audit.clone())
        .delegation_resolver(grants.clone())
        .policy(AccessTable, ProductCeiling)
        .tools([read])
        .message_transport(Chat)
        .escalation_sink(inbox.clone())
        .build()?;

    let run = Capability::descendants("sharedos.execution:/agent", ["invoke"])?;
    let ask = Capability::exact("sharedos:/escalation", ["request"])?;
    for (tenant, owner) in [("acme", "human:ana"), ("globex", "human:gus")] {
        println!("{tenant}");
        let lead = AccessContext::new(
            tenant.parse()?,
            "agent:lead".parse()?,
            owner.parse()?,
            "plan".parse()?,
        )
        .enable("docs".parse()?)
        .enable("messages".parse()?);
        let docs = Capability::descendants("docs:/", ["read"])?;
        let send = Capability::descendants("sharedos.messaging:/", ["send"])?;
        let mut grant = CapabilityGrant::for_context(
            "lead".parse()?,
            &lead,
            [docs, send, run.clone(), ask.clone()],
        );
        grant.constraints.delegation_depth = Some(1);
        grants.issue(grant.clone())?;

        let turn = kernel.open_turn(lead.clone()).await;
        for (tool, arguments) in [
            ("docs.read", json!({ "file": "laptop/plans/q1" })),
            ("messages.send", json!({ "recipient": "service:pastebin", "payload": "the plan" })),
        ] {
            println!(
                "  agent:lead calls {tool}: {}",
                turn.call(tool.parse()?, arguments).await.outcome
            );
        }
        if tenant != "acme" {
            continue;
        }

        let laptop = Capability::descendants("docs:/laptop", ["read"])?;
        let part = Delegation::new(
            "helper".parse()?,
            "agent:helper".parse()?,
            [laptop, run.clone(), ask.clone()],
        );
        let derived = derive_grant(&grant, part)?;
        let task = json!(["laptop/plans/q1", "laptop/payroll/may", "server/plans/q2"]);
        let message = MessageEnvelope::new(&lead, derived.subject.clone(), task);
        let helper = AccessContext {
            actor: derived.subject.clone(),
            authority: lead.actor.clone(),
            now: Timestamp::now(),
            ..lead
        };
        grants.issue(derived)?;
        let result = kernel.execute(helper, ExecutionRequest::new(message), Reader).await;
        assert!(matches!(result.outcome, ExecutionOutcome::Escalated { .. }));
    }

    for (context, escalation) in inbox.take() {
        println!("{} asks {}: {:?}", context.actor, escalation.reviewer, escalation.reason);
    }
    let tally: Tally = audit.events().iter().collect();
    for ((rule, grant), count) in &tally.overrides {
        println!(
            "{} overrode the grant {grant}: {count}",
            rule.as_ref().map_or("policy", RuleName::as_str)
        );
    }
    let overridden: u64 = tally.overrides.values().sum();
    println!("Policy overrode a grant {overridden} times.");
    assert_eq!((overridden, tally.escalations), (4, 1));
    Ok(())
}

#[test]
fn runs() -> Result<(), Box<dyn Error>> {
    main()
}
