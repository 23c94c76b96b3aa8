//! `sharedos check`

use std::time::Duration;

use sharedos_host::input::parse_arguments;
use sharedos_host::text::{list, safe, safe_lines, shell_word};
use sharedos_host::{Acting, Check, Checked, Host, Project};
use sharedos_ports::{AuthorizationDecision, Denial, Rejection, Requirement};

use crate::advice::advice;
use crate::failure::{Result, Status};
use crate::show::{self, GREEN, RED};
use crate::{args, open};

pub(super) async fn run(project: &Project, asked: args::Check, json: bool) -> Result {
    let acting = open::acting(project, asked.acting)?;
    let mut check = Check::default();
    if let Some(resource) = asked.resource
        && let Some(action) = asked.action
    {
        check.requirement = Some(Requirement::new(resource, action));
    }
    check.tool = asked.tool;
    check.arguments = asked.arguments.as_deref().map(parse_arguments).transpose()?;

    let host = open::to_act_as(project, &acting).await?;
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
            for view in &checked.explanation.views {
                say!("  showing only {}", shell_word(view));
            }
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
            if let Some(frees_at) = denial.metadata.frees_at {
                // Times are shown to the second, and this one must not be too early.
                let rounded_up = frees_at.saturating_add(Duration::from_nanos(999_999_999));
                say!("Its window has room for this again at {}.", show::time(rounded_up));
            }
            say!("{}", safe_lines(&advice(host, acting, &denial.reason, &denial.metadata, needs)));
            if checked.approval_can_help {
                say!("{}", how_to_ask(acting, denial, checked.may_escalate));
            }
        }
    }
    Ok(())
}

fn how_to_ask(acting: &Acting, denial: &Denial, may_escalate: bool) -> String {
    let actor = shell_word(&acting.actor);
    if !may_escalate {
        format!(
            "An approval can help, but {actor} may not ask for one. To let it:\n  \
             sharedos grant {actor} request sharedos:/escalation"
        )
    } else if denial.metadata.ask.is_empty() {
        format!("An approval can help: {actor} can ask for one with sharedos.escalate.")
    } else {
        "An approval can help: making the call files it for `sharedos requests`.".to_owned()
    }
}

fn why_rejected(reason: Rejection, denial: &Denial) -> String {
    match (reason, &denial.metadata.rule, denial.metadata.delegation) {
        (Rejection::HostPolicy, ..) if !denial.metadata.ask.is_empty() => {
            format!("does not waive {}", safe(list(&denial.metadata.ask, " or ")))
        }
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
        Rejection::Exhausted => "has no use left, or too little of its amount",
        Rejection::Session => "holds only in another session",
        Rejection::Call => "is for one exact call, and this is another",
        Rejection::Arguments => "needs arguments that fit its schema, and those of its ancestors",
        Rejection::Amount => "has an amount, and this request states none, or a negative one",
        Rejection::Unsupported => "is an approval, and no grant that it rests on covers this",
        _ => "does not allow it",
    }
}
