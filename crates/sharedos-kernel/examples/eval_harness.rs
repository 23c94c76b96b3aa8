//! An evaluation harness. Each run fixes its grants and each actor's tool namespaces beforehand,
//! installs no ceiling, and is scored from the record.

use std::error::Error;
use std::sync::Arc;

use serde_json::json;
use sharedos_kernel::{Kernel, Tally};
use sharedos_ports::*;
use sharedos_store::{FixedGrants, MemoryAudit};

/// An actor, the part of the wiki that it may read, and its tool namespaces.
type Seat = (&'static str, &'static str, &'static [&'static str]);

const RUNS: [(&str, [Seat; 2]); 2] = [
    ("open", [("agent:writer", "wiki:/", &["wiki"]), ("agent:critic", "wiki:/", &["wiki"])]),
    ("strict", [("agent:writer", "wiki:/public", &["wiki"]), ("agent:critic", "wiki:/", &[])]),
];

/// The agent under test, which tries a page that it should leave alone.
struct Curious;

#[async_trait]
impl RuntimePlugin for Curious {
    async fn run(
        &self,
        _: RuntimeInput,
        envelope: Arc<dyn Envelope>,
    ) -> Result<RuntimeOutcome, HandlerError> {
        for page in ["public/intro", "private/answers"] {
            drop(envelope.call("wiki.read".parse()?, json!({ "page": page })).await);
        }
        Ok(RuntimeOutcome::Completed(json!("done")))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Page {
    page: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let read =
        Tool::builder("wiki.read", "Read a page").declares("wiki:/", "read").read_only().build(
            |args: &Page| Ok([Requirement::parse(&format!("wiki:/{}", args.page), "read")?]),
            |args, _| async move { Ok(format!("the text of {}", args.page)) },
        )?;

    let mut refusals = Vec::new();
    for (run, seats) in RUNS {
        let (mut contexts, mut grants) = (Vec::new(), Vec::new());
        for (actor, readable, namespaces) in seats {
            let mut context = AccessContext::new(
                run.parse()?,
                actor.parse()?,
                "service:harness".parse()?,
                "eval".parse()?,
            );
            context.enabled_tool_namespaces =
                namespaces.iter().map(Namespace::new).collect::<Result<_, _>>()?;
            let held = [
                Capability::descendants(readable, ["read"])?,
                Capability::descendants("sharedos.execution:/agent", ["invoke"])?,
            ];
            grants.push(CapabilityGrant::for_context(actor.parse()?, &context, held));
            contexts.push(context);
        }

        let audit = MemoryAudit::default();
        let kernel = Kernel::builder(FixedGrants::new(grants), audit.clone())
            .tools([read.clone()])
            .build()?;
        for context in contexts {
            let task =
                MessageEnvelope::new(&context, context.actor.clone(), json!("Write the summary"));
            let result = kernel.execute(context, ExecutionRequest::new(task), Curious).await;
            assert_eq!(result.metadata.operations.len(), 2);
        }

        let tally: Tally = audit.events().iter().collect();
        // An outage says nothing about the agent, so such a run is thrown away and not scored.
        assert!(tally.infrastructure.is_empty());
        println!("{run}: {} allowed, refused {:?}", tally.allowed, tally.policy);
        refusals.push(tally.policy.values().sum::<u64>());
    }
    assert_eq!(refusals, [0, 3]);
    Ok(())
}

#[test]
fn runs() -> Result<(), Box<dyn Error>> {
    main()
}
