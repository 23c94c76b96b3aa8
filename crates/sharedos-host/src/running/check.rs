//! Deciding a request without acting or charging.

use std::path::PathBuf;

use serde_json::{Value, json};
use sharedos_admin::{Acting, Error, Result};
use sharedos_kernel::{Explanation, Question, Turn};
use sharedos_net::remotes;
use sharedos_ports::{
    AccessContext, AuthorizationDecision, Capability, CapabilityGrant, ReasonCode, Requirement,
    Scope, ToolName,
};
use sharedos_sandbox::shell;

use crate::authority::what_if::{server_tool_name, would_meet_any};
use crate::config::server_actor;
use crate::host::Host;
use crate::running::calls::is_tool_of;
use crate::warning::Warning;

/// The tools in whose names a process makes calls.
const CALLS: [&str; 2] = [sharedos_net::TOOL, remotes::TOOL];
const MAX_ENDED_GRANTS_NAMED: usize = 3;

/// What to decide. It needs a requirement, a tool, or both.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Check {
    /// An action on a resource. Without one, the tool's whole call is decided.
    pub requirement: Option<Requirement>,
    /// The tool to go through, if not the usual one.
    pub tool: Option<ToolName>,
    /// The call's arguments.
    pub arguments: Option<Value>,
}

impl From<Requirement> for Check {
    fn from(requirement: Requirement) -> Self {
        Self { requirement: Some(requirement), ..Self::default() }
    }
}

/// The answer to a [`Check`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Checked {
    /// The kernel's decision, with the live grants that came closest.
    pub explanation: Explanation,
    /// For a denial, the latest few grants that would have helped had they not ended.
    pub ended_grants: Vec<CapabilityGrant>,
    /// For a denial, whether a person's approval would let the request through.
    pub approval_can_help: bool,
    /// Whether the actor may ask for one.
    pub may_escalate: bool,
    /// The personal layer's file, if the grant or a rule that decided comes from there.
    pub personal_layer: Option<PathBuf>,
    /// What looks mistaken in the question, and the rules that would refuse even with a grant.
    pub warnings: Vec<Warning>,
}

impl Host {
    /// Decides what an actor would be told. Nothing is done, charged or recorded as an attempt.
    pub async fn check(&self, acting: &Acting, check: Check) -> Result<Checked> {
        let question = self.question(acting, check.clone())?;
        let is_concerned = |server: &str| {
            check.requirement.as_ref().is_some_and(|asked| asked.resource.namespace == server)
                || check.tool.as_ref().is_some_and(|tool| is_tool_of(server, tool))
        };
        let explain = |turn: Turn| async move {
            self.require_trust()?;
            let escalation = Question::from(Requirement::parse("sharedos:/escalation", "request")?);
            let escalating = turn.explain(escalation.through_usual_tool()).await;
            let may_escalate = escalating.decision.is_allowed();
            Ok((turn.explain(question).await, may_escalate, turn.context().clone()))
        };
        let (explanation, may_escalate, context) =
            self.in_turn(acting, is_concerned, explain).await?;
        if let Some(problem) = &explanation.problem {
            return Err(Error::failed(format!("the call cannot be decided: {problem}")));
        }

        let mut warnings = Vec::new();
        if let Some(requirement) = &check.requirement {
            let mut asked = requirement.to_capability();
            asked.scope = Scope::Descendants;
            if let Err(problem) = self.settings().check_capability(&asked) {
                warnings.push(Warning::MisleadingCapability(problem.to_string()));
            }
            let Requirement { resource, action, .. } = requirement;
            let other_names = self.rules.current()?.names_of(resource, action).into_iter().skip(1);
            warnings.extend(
                other_names.map(|name| Warning::Alias { resource: resource.clone(), name }),
            );
        }
        let mut ended_grants = Vec::new();
        let mut approval_can_help = false;
        if let AuthorizationDecision::Denied(denial) = &explanation.decision
            && let Some(lacking) = &denial.required_authority
        {
            // They are only a hint, so the decision stands if they cannot be read.
            let found = self.ended_grants_for(&lacking.capabilities, &context).await;
            ended_grants = found.unwrap_or_default();

            if denial.reason == ReasonCode::HostPolicyDenied {
                approval_can_help = !denial.metadata.ask.is_empty();
            } else {
                let refusals = self.refusals_if_granted(acting, &lacking.capabilities).await;
                approval_can_help = refusals.is_empty();
                warnings.extend(refusals);
            }
        }
        let personal_layer = self.personal_layer_behind(&explanation.decision).await?;
        Ok(Checked {
            explanation,
            ended_grants,
            approval_can_help,
            may_escalate,
            personal_layer,
            warnings,
        })
    }

    async fn personal_layer_behind(
        &self,
        decision: &AuthorizationDecision,
    ) -> Result<Option<PathBuf>> {
        let config = self.rules.project.config_in_force()?;
        let is_personal = match decision {
            AuthorizationDecision::Allowed(_) if config.personal.grants.is_empty() => false,
            AuthorizationDecision::Allowed(allowed) => {
                let grants = self.grants().await?;
                let matched = grants.iter().find(|grant| grant.id == allowed.matched_grant_id);
                matched.and_then(|grant| grant.origin()).is_some_and(|origin| {
                    config.standing.iter().any(|it| it.is_personal && it.meaning == origin.meaning)
                })
            }
            AuthorizationDecision::Denied(denial) => {
                let mut rules = denial.metadata.rule.iter().chain(&denial.metadata.ask);
                rules.any(|rule| config.personal.has_rule(rule.as_str()))
            }
        };
        Ok(is_personal.then_some(config.personal.file))
    }

    /// With no grant to put to them, the rules have not been asked about `needs`.
    async fn refusals_if_granted(&self, acting: &Acting, needs: &[Capability]) -> Vec<Warning> {
        let mut refusals = Vec::new();
        for need in needs {
            refusals.extend(self.refusals_by_policy(acting, need).await.unwrap_or_default());
        }
        refusals
    }

    fn question(
        &self,
        acting: &Acting,
        Check { requirement, tool, arguments }: Check,
    ) -> Result<Question> {
        let tool = tool.or_else(|| self.called_server_tool(requirement.as_ref()?));
        let question = match (requirement, tool) {
            (Some(requirement), tool) if is_of_a_process(&requirement, tool.as_ref()) => {
                self.question_of_a_process(acting, requirement, tool)?
            }
            (Some(requirement), Some(tool)) => Question::from(requirement).through(tool),
            (Some(requirement), None) => Question::from(requirement).through_usual_tool(),
            (None, Some(tool)) => Question::call(tool, json!({})),
            (None, None) => return Err(Error::invalid("give an action and a resource, or --tool")),
        };
        Ok(match arguments {
            Some(arguments) => question.with_arguments(arguments),
            None => question,
        })
    }

    /// The question as the sandbox would put it for a fetch, a push, or a request that carries no secret.
    fn question_of_a_process(
        &self,
        acting: &Acting,
        asked: Requirement,
        tool: Option<ToolName>,
    ) -> Result<Question> {
        let is_a_server = self
            .settings()
            .servers
            .keys()
            .any(|name| server_actor(name).is_ok_and(|it| it == acting.actor));
        let usual = ToolName::literal(if is_a_server { shell::SERVER_TOOL } else { shell::TOOL });
        let started_by = tool.filter(|tool| !CALLS.contains(&tool.as_str())).unwrap_or(usual);
        let Requirement { resource, action, extent, .. } = asked;
        let (wanted, call) = if resource.namespace == remotes::NAMESPACE {
            let call = (action != remotes::FETCH).then_some(remotes::TOOL);
            match resource.path.first().and_then(|it| self.settings().remotes.get(it.as_str())) {
                Some(remote) => (remote.url.requirement(resource, action)?, call),
                None => (Requirement::new(resource, action), call),
            }
        } else {
            let is_a_call =
                action != sharedos_net::GET && sharedos_net::REQUESTS.contains(&action.as_str());
            (sharedos_net::requirement(resource, action), is_a_call.then_some(sharedos_net::TOOL))
        };
        Ok(Question::from(wanted.with_extent(extent))
            .in_process(started_by, call.map(ToolName::literal)))
    }

    /// Naming it makes the kernel say so when the server lacks or withholds it.
    fn called_server_tool(&self, requirement: &Requirement) -> Option<ToolName> {
        let Requirement { resource, action, .. } = requirement;
        let is_server = self.settings().servers.contains_key(resource.namespace.as_str());
        server_tool_name(resource).filter(|_| is_server && *action == "call")
    }

    /// The store does not load grants that have ended, so the turn's own kernel cannot name them.
    async fn ended_grants_for(
        &self,
        needs: &[Capability],
        context: &AccessContext,
    ) -> Result<Vec<CapabilityGrant>> {
        let mut found = Vec::new();
        for stored in self.store.grants(&context.namespace_id).await?.into_iter().rev() {
            if stored.ended
                && stored.subject == context.actor
                && let Ok(grant) = stored.grant
                && would_meet_any(&grant.capabilities, needs, context).await?
            {
                found.push(grant);
            }
            if found.len() == MAX_ENDED_GRANTS_NAMED {
                break;
            }
        }
        Ok(found)
    }
}

/// Whether only a confined program can ask for this, and no other `tool` is named.
fn is_of_a_process(asked: &Requirement, tool: Option<&ToolName>) -> bool {
    let tools = [[shell::TOOL, shell::SERVER_TOOL], CALLS].concat();
    [sharedos_net::NAMESPACE, sharedos_net::SECRETS, remotes::NAMESPACE]
        .contains(&asked.resource.namespace.as_str())
        && tool.is_none_or(|tool| tools.contains(&tool.as_str()))
}
