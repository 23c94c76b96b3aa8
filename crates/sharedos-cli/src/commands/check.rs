//! `sharedos check`

use sharedos_kernel::Explanation;
use sharedos_ports::{
    AuthorizationDecision, Capability, Extent, ReasonCode, Rejection, Requirement, Scope,
};

use super::act::in_turn;
use crate::args::Check;
use crate::config::Source;
use crate::failure::{Result, Status, usage};
use crate::host::Host;
use crate::show::{self, GREEN, RED, safe};

pub(super) async fn run(source: Source, check: Check, json: bool) -> Result {
    let (Some(action), Some(resource), Some(acting)) = (check.action, check.resource, check.acting)
    else {
        return Err(usage("give an action, a resource and --as WHO"));
    };
    let namespace = resource.namespace.clone();
    in_turn(
        source,
        &acting,
        |server| namespace == server,
        async |host, turn| {
            host.live.rules().map_err(|trouble| Status::FailedClosed.saying(trouble))?;
            let extent = if action == "search" || action == "grep" {
                Extent::EachEntry
            } else {
                Extent::Exact
            };
            let requirement = Requirement::new(resource, action).with_extent(extent);
            let asked = Capability { scope: Scope::Descendants, ..requirement.to_capability() };
            if let Err(problem) = host.settings().check_capability(&asked) {
                note!("warning: {}", safe(problem));
            }

            let mut explanation = turn.explain(requirement.clone()).await;
            if let [folder, tool] = &*requirement.resource.path
                && (*folder == "tools"
                    && requirement.action == "call"
                    && explanation.decision.is_allowed())
                && host.settings().servers.contains_key(namespace.as_str())
            {
                // A grant is not all that a server's tool needs.
                let (name, tools) = (format!("{namespace}.{tool}"), turn.explain_tools().await?);
                let found = tools.into_iter().find(|(tool, _)| tool.definition().name == &*name);
                if let Some(denial) =
                    found.map_or(Some(ReasonCode::NotRegistered.into()), |(_, why)| why)
                {
                    explanation.decision = AuthorizationDecision::Denied(denial);
                }
            }
            let printed = if json {
                show::json(&explanation)
            } else {
                explain(host, turn.context(), &requirement, &explanation).await
            };
            match &explanation.decision {
                AuthorizationDecision::Allowed(_) => printed,
                AuthorizationDecision::Denied(denial) => {
                    Err(Status::of_denial(&denial.reason).silently())
                }
            }
        },
    )
    .await
}

async fn explain(
    host: &Host,
    context: &sharedos_ports::AccessContext,
    requirement: &Requirement,
    explanation: &Explanation,
) -> Result {
    let short = |id: &sharedos_ports::GrantId| safe(show::short(id.as_str()));
    let denial = match &explanation.decision {
        AuthorizationDecision::Allowed(allowed) => {
            say!("{GREEN}allowed{GREEN:#} by grant {}", short(&allowed.matched_grant_id));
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
    let near = |held: &Capability| {
        held.resource.namespace == requirement.resource.namespace
            && requirement.resource.path.starts_with(&held.resource.path)
            && held.actions.iter().any(|action| *action == requirement.action || *action == "*")
    };
    for grant in
        ended.rev().flat_map(|it| it.grant).filter(|it| it.capabilities.iter().any(near)).take(3)
    {
        let reason = grant.revoked_at.map_or(Rejection::Expired, |_| Rejection::Revoked);
        say!("  grant {} {}", short(&grant.id), words(reason));
    }
    let advice = host.advice(
        context,
        &denial.reason,
        denial.metadata.rule.as_ref(),
        &[requirement.to_capability()],
    );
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
