//! A support desk. Its agent may write to the ticket's customer alone, and refund 50 a call and 120
//! a day. It passes 30 of that to a helper, and one larger refund waits for a person.

use std::collections::VecDeque;
use std::error::Error;

use serde_json::{Value, json};
use sharedos_kernel::{Approval, Kernel};
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::*;
use sharedos_store::{MemoryAudit, MemoryEscalations, MemoryGrants, MemoryUsage};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Mail {
    to: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: String,
    total: f64,
}

fn tools() -> Result<[Tool; 2]> {
    let mail = Tool::builder("desk.mail", "Write to a customer").declares("mail:/", "send").build(
        |_: &Mail| Ok([Requirement::parse("mail:/", "send")?]),
        |mail, _| async move { Ok(format!("sent to {}", mail.to)) },
    )?;
    let orders: ResourceRef = "orders:/".parse()?;
    let refund =
        Tool::builder("desk.refund", "Refund an order").declares("orders:/", "refund").build(
            move |refund: &Refund| {
                let order = orders.join(&refund.order)?;
                Ok([Requirement::new(order, "refund".parse()?).with_amount(refund.total)])
            },
            |refund, _| async move { Ok(format!("refunded {}", refund.total)) },
        )?;
    Ok([mail, refund])
}

fn grants_for_ticket(agent: &AccessContext, customer: &str) -> Result<[CapabilityGrant; 3]> {
    let grant = |id: &str, capability| -> Result<CapabilityGrant> {
        Ok(CapabilityGrant::for_context(id.parse()?, agent, [capability]))
    };
    let mut mail = grant("mail", Capability::exact("mail:/", ["send"])?)?;
    let to_customer = json!({ "required": ["to"], "properties": { "to": { "const": customer } } });
    mail.constraints.arguments = Some(ArgumentSchema::new(to_customer)?);

    let mut refunds = grant("refunds", Capability::descendants("orders:/", ["refund"])?)?;
    refunds.constraints.max_amount = Some(Amount::from(120));
    refunds.constraints.per = Some("1d".parse()?);
    refunds.constraints.delegation_depth = Some(1);

    let ask = grant("ask", Capability::exact("sharedos:/escalation", ["request"])?)?;
    Ok([mail, refunds, ask])
}

/// Stands in for a model: it makes these calls in order, whatever it is told.
struct ScriptedModel(VecDeque<(&'static str, Value)>);

struct Desk {
    kernel: Kernel,
    grants: MemoryGrants,
    inbox: MemoryEscalations,
}

impl Desk {
    fn new() -> Result<Self> {
        let small = json!({
            "required": ["total"],
            "properties": { "total": { "type": "number", "maximum": 50 } },
        });
        let rule =
            DenyRule::new("big-refunds").ask().tools(["desk.refund"]).unless_arguments(small);
        let grants = MemoryGrants::default();
        let inbox = MemoryEscalations::default();
        let kernel = Kernel::builder(grants.clone(), MemoryAudit::default())
            .delegation_resolver(grants.clone())
            .usage_store(MemoryUsage::default())
            .policy(DenyRules::new([rule])?, DenyCeiling)
            .escalation_sink(inbox.clone())
            .tools(tools()?)
            .build()?;
        Ok(Self { kernel, grants, inbox })
    }

    /// The tool-calling loop. It returns how each call ended.
    async fn run(&self, agent: &AccessContext, mut model: ScriptedModel) -> Result<Vec<String>> {
        let mut endings = Vec::new();
        while let Some((name, arguments)) = model.0.pop_front() {
            println!("{} calls {name} {arguments}", agent.actor);
            let turn = self.kernel.open_turn(agent.clone()).await;
            let tool = turn.tool_for_model_name(name).await;
            let outcome = turn.call(tool, arguments.clone()).await.outcome;
            // A real model is given all of this text, which goes on to say what it can do instead.
            let text = turn.text_for_model(&outcome).await;
            println!("  {}", text.lines().next().unwrap_or_default());

            if outcome.error().is_some_and(|error| error.request().is_some()) {
                self.owner_approves().await?;
                model.0.push_front((name, arguments));
            }
            endings.push(outcome.error().map_or("ok".to_owned(), |error| error.code.to_string()));
        }
        Ok(endings)
    }

    /// Stands in for a person who reads each request and says yes.
    async fn owner_approves(&self) -> Result {
        for (asker, request) in self.inbox.take() {
            let call = request.call.as_ref().ok_or("the request names no call")?;
            println!("{} approves {} once", request.reviewer, json!(call.arguments));
            self.grants.issue(self.kernel.approve(&request, &asker, Approval::Once).await?)?;
        }
        Ok(())
    }
}

fn refund(order: &str, total: f64) -> (&'static str, Value) {
    ("desk_refund", json!({ "order": order, "total": total }))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let desk = Desk::new()?;
    let (tenant, purpose) = ("acme".parse()?, "ticket-88".parse()?);
    let lead = AccessContext::new(tenant, "agent:lead".parse()?, "human:ana".parse()?, purpose)
        .enable("desk".parse()?);
    for grant in grants_for_ticket(&lead, "bo@customer.example")? {
        desk.grants.issue(grant)?;
    }

    let script = [
        ("desk_mail", json!({ "to": "bo@customer.example" })),
        ("desk_mail", json!({ "to": "eve@elsewhere.example" })),
        refund("1001", 49.90),
        refund("1002", 400.0),
    ];
    let endings = desk.run(&lead, ScriptedModel(script.into())).await?;
    assert_eq!(endings, ["ok", "no_matching_grant", "ok", "host_policy_denied", "ok"]);

    let helper = lead.for_delegate("agent:helper".parse()?);
    let orders = Capability::descendants("orders:/", ["refund"])?;
    let turn = desk.kernel.open_turn(lead.clone()).await;
    for mut part in turn.delegate(&helper.actor, [orders]).await? {
        part.constraints.max_amount = Some(Amount::from(30));
        desk.grants.issue(part)?;
    }
    let script = [refund("1003", 25.0), refund("1004", 10.0)];
    let endings = desk.run(&helper, ScriptedModel(script.into())).await?;
    assert_eq!(endings, ["ok", "grant_exhausted"]);

    // The helper's 25 came out of the lead's 120, and the approved 400 did not.
    let script = [refund("1005", 45.11), refund("1005", 45.10)];
    let endings = desk.run(&lead, ScriptedModel(script.into())).await?;
    assert_eq!(endings, ["grant_exhausted", "ok"]);
    Ok(())
}

#[test]
fn runs() -> Result {
    main()
}
