//! The deny rules, asked as the kernel asks them.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

mod aliases;
mod asking;
mod conditions;
mod exceptions;
mod labels;
mod laws;
mod links;
mod lists;
mod patterns;
mod requests;
mod writing;

use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::*;

fn compile(rule: DenyRule) -> DenyRules {
    DenyRules::new([rule]).unwrap()
}

fn rule() -> DenyRule {
    DenyRule::new("rule")
}

fn context(actor: &str) -> AccessContext {
    let (actor, owner) = (actor.parse().unwrap(), "human:ana".parse().unwrap());
    AccessContext::new(NamespaceId::literal("acme"), actor, owner, Purpose::literal("test"))
}

/// A request, as text.
#[derive(Debug, Clone, Copy)]
struct Ask<'a> {
    actor: &'a str,
    delegators: &'a [&'a str],
    agent: Option<&'a str>,
    action: &'a str,
    resource: &'a str,
    extent: Extent,
    is_link: bool,
    /// Its namespace is what comes before the dot.
    tool: Option<&'a str>,
    phase: Phase<'a>,
}

const READ: Ask<'static> = Ask {
    actor: "agent:scout",
    delegators: &[],
    agent: None,
    action: "read",
    resource: "files:/a",
    extent: Extent::Exact,
    is_link: false,
    tool: Some("files.read"),
    phase: Phase::Invocation { arguments: None },
};

impl Ask<'_> {
    fn answer(self, rules: Option<&DenyRules>) -> Result<Option<RuleName>, PortError> {
        let tool = self
            .tool
            .map(|name| (name.parse().unwrap(), name.split('.').next().unwrap().parse().unwrap()));
        let delegators: Vec<_> = self.delegators.iter().map(|it| it.parse().unwrap()).collect();
        let agent = self.agent.map(|agent| agent.parse().unwrap());
        let resource = self.resource.parse().unwrap();
        let action = self.action.parse().unwrap();
        let mut request = AuthorizationRequest::new(&resource, &action, self.phase);
        request.delegators = &delegators;
        request.agent = agent.as_ref();
        request.extent = self.extent;
        request.is_link = self.is_link;
        request.tool = tool.as_ref().map(|(name, namespace)| ToolRef { name, namespace });
        let allowed = AllowedDecision { matched_grant_id: GrantId::literal("grant") };
        Ok(match DenyCeiling.narrow(allowed.clone(), &request, &context(self.actor), rules)? {
            HostCeilingVerdict::Deny(denial) => Some(denial.rule.unwrap()),
            HostCeilingVerdict::Allow(kept) => {
                assert_eq!(kept, allowed);
                None
            }
        })
    }

    fn denied(self, rules: &DenyRules) -> bool {
        self.answer(Some(rules)).unwrap().is_some()
    }
}
