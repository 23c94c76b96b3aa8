//! `sharedos check`

use serde_json::json;
use sharedos_kernel::{Explanation, Question};
use sharedos_ports::{AuthorizationDecision, Capability, Rejection, Requirement, Scope, ToolName};

use super::act::in_turn;
use crate::args::Check;
use crate::config::Source;
use crate::failure::{Result, Status, usage};
use crate::host::Host;
use crate::show::{self, GREEN, RED, safe};
use crate::typed;

pub(super) async fn run(source: Source, check: Check, json: bool) -> Result {
    let Check { action, resource, tool, arguments, acting, .. } = check;
    let acting = acting.ok_or_else(|| usage("say who asks, with --as WHO"))?;
    let arguments = arguments.as_deref().map(typed::arguments).transpose()?;
    let requirement =
        resource.zip(action).map(|(resource, action)| Requirement::new(resource, action));
    let is_concerned = |server: &str| {
        requirement.as_ref().is_some_and(|asked| asked.resource.namespace == server)
            || tool.as_ref().is_some_and(|tool| tool.as_str().split('.').next() == Some(server))
    };

    in_turn(source, &acting, is_concerned, async |host, turn| {
        host.live.rules().map_err(|trouble| Status::FailedClosed.saying(trouble))?;
        if let Some(requirement) = &requirement {
            let asked = Capability { scope: Scope::Descendants, ..requirement.to_capability() };
            if let Err(problem) = host.settings().check_capability(&asked) {
                note!("warning: {}", safe(problem));
            }
        }
        let tool = tool.clone().or_else(|| server_tool(host, requirement.as_ref()?));
        let mut question = match (requirement.clone(), tool) {
            (Some(requirement), Some(tool)) => Question::from(requirement).through(tool),
            (Some(requirement), None) => Question::from(requirement).through_usual_tool(),
            (None, Some(tool)) => Question::call(tool, json!({})),
            (None, None) => return Err(usage("give an action and a resource, or --tool")),
        };
        if let Some(arguments) = arguments {
            question = question.with_arguments(arguments);
        }

        let explanation = turn.explain(question).await;
        if let Some(problem) = &explanation.problem {
            return Err(Status::Failed.saying(format!("the call cannot be decided: {problem}")));
        }
        let printed = match json {
            true => show::json(&explanation),
            false => explain(host, turn.context(), &explanation).await,
        };
        match &explanation.decision {
            AuthorizationDecision::Allowed(_) => printed,
            AuthorizationDecision::Denied(denial) => {
                Err(Status::of_denial(&denial.reason).silently())
            }
        }
    })
    .await
}

/// The tool that `SERVER:/tools/TOOL` stands for, whether or not the server has it.
fn server_tool(
    host: &Host,
    Requirement { resource, action, .. }: &Requirement,
) -> Option<ToolName> {
    let [folder, tool] = &*resource.path else { return None };
    let is_server = host.settings().servers.contains_key(resource.namespace.as_str());
    if !is_server || *folder != "tools" || *action != "call" {
        return None;
    }
    format!("{}.{tool}", resource.namespace).parse().ok()
}

async fn explain(
    host: &Host,
    context: &sharedos_ports::AccessContext,
    explanation: &Explanation,
) -> Result {
    let short = |id: &sharedos_ports::GrantId| safe(show::short(id.as_str()));
    let denial = match &explanation.decision {
        AuthorizationDecision::Allowed(allowed) => {
            let grant = short(&allowed.matched_grant_id);
            match &explanation.tool {
                Some(tool) => {
                    say!("{GREEN}allowed{GREEN:#} by grant {grant}, through {}", safe(tool))
                }
                None => say!("{GREEN}allowed{GREEN:#} by grant {grant}"),
            }
            return Ok(());
        }
        AuthorizationDecision::Denied(denial) => denial,
    };
    say!("{RED}denied{RED:#} {}: {}", denial.reason, denial.reason.meaning());
    for miss in &explanation.rejected_grants {
        let why = match (miss.reason, &denial.metadata.rule, denial.metadata.delegation) {
            (Rejection::HostPolicy, Some(rule), _) => {
                format!("is overridden by the rule {}", safe(rule))
            }
            (Rejection::Delegation, _, Some(fault)) => format!("is derived, and {fault}"),
            (reason, ..) => words(reason).to_owned(),
        };
        say!("  grant {} {why}", short(&miss.grant_id));
    }
    // The store does not load grants that have ended, so the kernel cannot name them.
    let ended = host
        .store
        .grants(&host.settings().tenant)
        .await
        .unwrap_or_default()
        .into_iter()
        .filter(|it| it.ended && it.subject == context.actor);
    let needs = denial.required_authority.as_ref().map_or(&[][..], |asked| &asked.capabilities);
    let near = |held: &Capability| {
        needs.iter().any(|need| {
            held.resource.namespace == need.resource.namespace
                && need.resource.path.starts_with(&held.resource.path)
                && held.actions.iter().any(|action| need.actions.contains(action) || *action == "*")
        })
    };
    for grant in
        ended.rev().flat_map(|it| it.grant).filter(|it| it.capabilities.iter().any(near)).take(3)
    {
        let reason = grant.revoked_at.map_or(Rejection::Expired, |_| Rejection::Revoked);
        say!("  grant {} {}", short(&grant.id), words(reason));
    }
    let advice = host.advice(context, &denial.reason, denial.metadata.rule.as_ref(), needs);
    say!("{}", show::safe_lines(&advice));
    Ok(())
}

fn words(reason: Rejection) -> &'static str {
    match reason {
        Rejection::Owner => "is for another owner",
        Rejection::Path => "is for another path",
        Rejection::Action => "does not list the action",
        Rejection::Scope => "is exact, and does not reach below its path",
        Rejection::NotYetActive => "has not started",
        Rejection::Expired => "has expired",
        Rejection::Revoked => "was revoked",
        Rejection::Purpose => "is for another purpose",
        Rejection::Delegation => "is not supported by its parent",
        Rejection::HostPolicy => "is overridden by a rule",
        Rejection::Exhausted => "has no use left",
    }
}
