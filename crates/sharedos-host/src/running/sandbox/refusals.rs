//! Why a confined program was refused something, and so what would cure that.

use serde::Serialize;
use sharedos_admin::text::list;
use sharedos_kernel::Kernel;
use sharedos_ports::{
    AccessContext, AuthorizationDecision, Capability, Label, Need, ReasonCode, Timestamp, ToolName,
};

use crate::authority::what_if::{refusing_rule, requirements};
use crate::config::parse_actions;
use crate::host::Host;

/// Something that the sandbox turned down.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// What the program tried.
    #[serde(flatten)]
    pub need: Need,
    /// What stands in its way.
    pub obstacle: Obstacle,
}

/// What stands in the way of a [`Refusal`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Obstacle {
    /// No grant covers it, and one would cure it.
    NoGrant,
    /// This rule refuses it, whatever is granted.
    Rule(Label),
    /// This rule asks about it, so an approval would cure it.
    AskingRule(Label),
    /// A rule refuses it for as long as the session has some labels.
    RuleAfterLabels {
        /// The rule's name.
        rule: Label,
        /// The labels.
        after: Vec<Label>,
    },
    /// The file has a hard link outside the project or at a refused path, which a write would change too.
    HardLink,
    /// Git would have staged or committed a change outside the root, which is a subfolder.
    OutsideTheRoot,
    /// Without this file or folder of `.git`, the root would be no repository.
    Repository,
    /// With this name, git would take its folder for a repository, and obey the settings in it.
    BareRepository,
    /// The request brought a credential of its own to the host of a secret.
    ForeignCredential,
    /// None of these does now. It may have been granted since, or be a private address or a protected file.
    Other,
}

impl Host {
    /// Finds the obstacle to all that a program of `context` was `refused` through `tool`.
    pub(crate) async fn explain_refusals(
        &self,
        kernel: &Kernel,
        context: &AccessContext,
        tool: ToolName,
        mut refused: Vec<sharedos_kernel::Refusal>,
    ) -> Vec<Refusal> {
        refused.retain(|refusal| !self.is_look_at_nothing(&refusal.need));
        if refused.is_empty() {
            return Vec::new();
        }
        let context = AccessContext { now: Timestamp::now(), ..context.clone() };
        let rules = self.rules.current().ok();
        let turn = kernel.open_turn(context.clone()).await;

        let mut refusals = Vec::new();
        for sharedos_kernel::Refusal { need, reason, rule, asks, .. } in refused {
            let capability = Capability::from(need.clone());
            let mut obstacle = Obstacle::Other;
            for requirement in requirements(&capability) {
                let decision = turn.explain(requirement).await.decision;
                let AuthorizationDecision::Denied(denial) = decision else { continue };
                if let Some(rule) = denial.metadata.ask.first() {
                    obstacle = Obstacle::AskingRule(rule.clone());
                } else if let Some(rule) = denial.metadata.rule
                    && !denial.metadata.after.is_empty()
                {
                    obstacle = Obstacle::RuleAfterLabels { rule, after: denial.metadata.after };
                } else if let ReasonCode::NoMatchingGrant | ReasonCode::GrantExhausted =
                    denial.reason
                {
                    obstacle = Obstacle::NoGrant;
                }
            }
            // If a rule would refuse it even with a grant, name the rule.
            if let Some(rules) = &rules
                && let Some(rule) = refusing_rule(rules, &capability, &context, &tool)
            {
                obstacle = Obstacle::Rule(rule);
            }
            // Only the sandbox knows of these.
            if reason.as_str() == sharedos_sandbox::HARD_LINK {
                obstacle = Obstacle::HardLink;
            } else if reason.as_str() == sharedos_sandbox::OUTSIDE_THE_ROOT {
                obstacle = Obstacle::OutsideTheRoot;
            } else if reason.as_str() == sharedos_sandbox::UNMAKES_REPOSITORY {
                obstacle = Obstacle::Repository;
            } else if reason.as_str() == sharedos_sandbox::PLANTS_REPOSITORY {
                obstacle = Obstacle::BareRepository;
            } else if reason.as_str() == sharedos_sandbox::FOREIGN_CREDENTIAL {
                obstacle = Obstacle::ForeignCredential;
            } else if let (Obstacle::Other, Some(rule)) = (&obstacle, rule) {
                obstacle = if asks { Obstacle::AskingRule(rule) } else { Obstacle::Rule(rule) };
            }
            refusals.push(Refusal { need, obstacle });
        }
        refusals
    }

    /// Programs probe for many files, and lose nothing when one that does not exist is hidden.
    fn is_look_at_nothing(&self, need: &Need) -> bool {
        let root = self
            .settings()
            .root
            .as_ref()
            .filter(|_| need.resource.namespace == sharedos_files::NAMESPACE);
        let (Some(root), Ok(looking)) = (root, parse_actions("@read")) else { return false };
        need.actions.iter().all(|action| looking.contains(action))
            && root.join(list(need.resource.path.iter(), "/")).symlink_metadata().is_err()
    }
}
