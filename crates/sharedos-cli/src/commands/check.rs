//! `sharedos check`

use sharedos_host::text::{safe, safe_lines};
use sharedos_host::{Acting, Check, Checked, Host, Project};
use sharedos_ports::{AuthorizationDecision, Denial, Rejection, Requirement};

use crate::advice::advice;
use crate::failure::{Result, Status, usage};
use crate::show::{self, GREEN, RED};
use crate::{args, open, parse};

pub(super) async fn run(project: &Project, asked: args::Check, json: bool) -> Result {
    let acting = asked.acting.ok_or_else(|| usage("say who asks, with --as WHO"))?.into();
    let mut check = Check::default();
    if let Some(resource) = asked.resource
        && let Some(action) = asked.action
    {
        check.requirement = Some(Requirement::new(resource, action));
    }
    check.tool = asked.tool;
    check.arguments = asked.arguments.as_deref().map(parse::call_arguments).transpose()?;

    let host = open::to_act(project).await?;
    let ending = decide(&host, &acting, check, json).await;
    host.close().await;
    ending
}

async fn decide(host: &Host, acting: &Acting, check: Check, json: bool) -> Result {
    let checked = host.check(acting, check).await?;
    show::warnings(&checked.warnings);
    let printed =
        if json { show::json(&checked.explanation) } else { explain(host, acting, &checked) };
    // The status tells of the decision, even if nobody reads the output.
    match &checked.explanation.decision {
        AuthorizationDecision::Allowed(_) => Ok(printed?),
        AuthorizationDecision::Denied(denial) => Err(Status::of_denial(&denial.reason).silently()),
    }
}

fn explain(host: &Host, acting: &Acting, checked: &Checked) -> std::io::Result<()> {
    match &checked.explanation.decision {
        AuthorizationDecision::Allowed(allowed) => {
            let grant = show::id(&allowed.matched_grant_id);
            let through = match &checked.explanation.tool {
                Some(tool) => format!(", through {}", safe(tool)),
                None => String::new(),
            };
            say!("{GREEN}allowed{GREEN:#} by grant {grant}{through}");
        }
        AuthorizationDecision::Denied(denial) => {
            say!("{RED}denied{RED:#} {}: {}", denial.reason, denial.reason.meaning());
            for miss in &checked.explanation.rejected_grants {
                say!("  grant {} {}", show::id(&miss.grant_id), why_rejected(miss.reason, denial));
            }
            for grant in &checked.ended_grants {
                let was_revoked = grant.revoked_at.is_some();
                let reason = if was_revoked { Rejection::Revoked } else { Rejection::Expired };
                say!("  grant {} {}", show::id(&grant.id), in_words(reason));
            }
            let needs = denial.required_authority.as_ref().map_or(&[][..], |it| &it.capabilities);
            let advice = advice(host, acting, &denial.reason, denial.metadata.rule.as_ref(), needs);
            say!("{}", safe_lines(&advice));
        }
    }
    Ok(())
}

fn why_rejected(reason: Rejection, denial: &Denial) -> String {
    match (reason, &denial.metadata.rule, denial.metadata.delegation) {
        (Rejection::HostPolicy, Some(rule), _) => {
            format!("is overridden by the rule {}", safe(rule))
        }
        (Rejection::Delegation, _, Some(fault)) => format!("is derived, and {fault}"),
        _ => in_words(reason).to_owned(),
    }
}

fn in_words(reason: Rejection) -> &'static str {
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
        _ => "does not allow it",
    }
}
