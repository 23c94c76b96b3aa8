//! A world with a tool that has amounts, and rules that ask.

use sharedos_kernel::{Approval, Delegation, derive_grant};

use crate::escalation::may_ask;
use crate::world::*;

/// Requires `pay` on `notes:/NAME` for each `[NAME, AMOUNT]` of `parts`. A null is no amount. With
/// `undo` it fails, having changed nothing.
pub(crate) fn pay_tool() -> Tool {
    let part = |part: &Value| {
        let wanted = needs(&format!("notes:/{}", part[0].as_str().unwrap()), "pay");
        if part[1].is_null() { wanted } else { wanted.with_amount(&part[1]) }
    };
    let tool = Tool::builder("notes.pay", "").declares("notes:/", "pay").build(
        move |call: &Value| Ok(Vec::from_iter(call["parts"].as_array().unwrap().iter().map(part))),
        |call: Value, _| async move {
            match call["undo"] == true {
                true => Err(HandlerError::unchanged(ReasonCode::custom("undone"), "Undone.")),
                false => Ok(()),
            }
        },
    );
    tool.unwrap()
}

pub(crate) fn paying(amount: u64) -> Value {
    json!({ "parts": [["a", amount]] })
}

/// `big` asks about a part above 50, and `risky` about arguments that hold that word. Whatever
/// `agent:lead` has a hand in is refused outright if its arguments hold the word `banned`.
pub(crate) fn desk_rules() -> impl HostCeiling<Policy = ()> {
    ceiling(|allow, request| {
        let text = request.arguments().map(Value::to_string).unwrap_or_default();
        if text.contains("banned") && request.delegators.contains(&parse("agent:lead")) {
            return Ok(HostCeilingVerdict::deny(parse("banned")));
        }
        let mut asking: Vec<RuleName> = Vec::new();
        if request.amount > Some(Amount::from(50)) {
            asking.push(parse("big"));
        }
        if text.contains("risky") && *request.action != "request" {
            asking.push(parse("risky"));
        }
        asking.retain(|rule| !request.waives.contains(rule));
        match asking.is_empty() {
            true => Ok(HostCeilingVerdict::Allow(allow)),
            false => Ok(HostCeilingVerdict::ask(asking)),
        }
    })
}

pub(crate) fn may_pay(constraints: Value) -> CapabilityGrant {
    with(grant("pay", "notes:/", &["pay"]), constraints)
}

pub(crate) struct Desk {
    pub(crate) world: World,
    pub(crate) kernel: Kernel,
    pub(crate) context: AccessContext,
}

impl Desk {
    /// The actor holds `grants`, and may escalate.
    pub(crate) fn new(grants: impl IntoIterator<Item = CapabilityGrant>) -> Self {
        Self::of(World::new(grants.into_iter().chain([may_ask()])), context())
    }

    /// `agent:lead` holds `root`, and has passed on `notes:/a` of it and the right to escalate.
    pub(crate) fn of_delegate(root: CapabilityGrant) -> Self {
        let mut grants = Vec::new();
        let part = Capability::descendants("notes:/a", ["pay"]).unwrap();
        for (mut parent, part) in [(root, part), (may_ask(), may_ask().capabilities.remove(0))] {
            parent.subject = parse("agent:lead");
            parent.constraints.delegation_depth = Some(1);
            let id = parse(&format!("{}-child", parent.id));
            let asked = altered!(Delegation::new(id, context().actor, [part]), issued_at = at(0));
            grants.extend([derive_grant(&parent, asked).unwrap(), parent]);
        }
        Self::of(World::new(grants), AccessContext { authority: parse("agent:lead"), ..context() })
    }

    pub(crate) fn of(world: World, context: AccessContext) -> Self {
        let builder = world.complete().tools([pay_tool()]).host_ceiling(desk_rules());
        let kernel = builder.resource_provider(parse("notes"), world.clone()).build().unwrap();
        Self { world, kernel, context }
    }

    pub(crate) async fn turn(&self) -> Turn {
        self.kernel.open_turn(self.context.clone()).await
    }

    /// Calls `tool` in a new turn.
    pub(crate) async fn call(&self, tool: &str, arguments: &Value) -> Outcome {
        self.turn().await.call(parse(tool), arguments.clone()).await.outcome
    }

    pub(crate) async fn pay(&self, arguments: &Value) -> String {
        said(&self.call("notes.pay", arguments).await)
    }

    /// The request that was filed last, with its context. Earlier ones are dropped.
    pub(crate) fn filed(&self) -> (AccessContext, Escalation) {
        self.world.escalations.take().pop().unwrap()
    }

    /// Approves the request that was filed last, and issues the grant.
    pub(crate) async fn approve(&self, approval: Approval) -> CapabilityGrant {
        let (context, request) = self.filed();
        let grant = self.kernel.approve(&request, &context, approval).await.unwrap();
        self.world.grants.issue(grant.clone()).unwrap();
        grant
    }

    /// Makes a call that a rule asks about, and approves it.
    pub(crate) async fn get_approval(&self, call: &Value, approval: Approval) -> CapabilityGrant {
        assert_eq!(self.pay(call).await, ASKS);
        self.approve(approval).await
    }

    pub(crate) async fn escalate_call(&self, tool: &str, arguments: &Value) -> Outcome {
        let request = EscalationRequest::for_call("please", parse(tool), arguments.clone());
        self.call("sharedos.escalate", &json!(request)).await
    }
}

pub(crate) const ASKS: &str = "denied host_policy_denied";
pub(crate) const UNGRANTED: &str = "denied no_matching_grant";
pub(crate) const SPENT: &str = "denied grant_exhausted";
