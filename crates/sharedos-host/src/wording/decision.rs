//! Why a question was answered as it was.

use std::time::Duration;

use sharedos_admin::Acting;
use sharedos_admin::text::{grant_command, list, safe, shell_word};
use sharedos_ports::{AuthorizationDecision, Denial, Rejection};

use super::advice::advice;
use super::grants::{id, time};
use crate::host::Host;
use crate::running::check::Checked;

/// What follows the word "allowed" or "denied", on several lines.
pub fn reasons(host: &Host, acting: &Acting, checked: &Checked) -> String {
    let explanation = &checked.explanation;
    let mut lines = Vec::new();
    match &explanation.decision {
        AuthorizationDecision::Allowed(allowed) => {
            let through = explanation.tool.iter().map(|tool| format!(", through {}", safe(tool)));
            lines.push(format!("by grant {}{}", id(&allowed.matched_grant_id), list(through, "")));
            for view in &explanation.views {
                lines.push(format!("  showing only {}", shell_word(view)));
            }
        }
        AuthorizationDecision::Denied(denial) => {
            lines.push(format!("{}: {}", denial.reason, denial.reason.meaning()));
            for miss in &explanation.rejected_grants {
                let why = why_rejected(miss.reason, denial);
                lines.push(format!("  grant {} {why}", id(&miss.grant_id)));
            }
            for grant in &checked.ended_grants {
                let was_revoked = grant.revoked_at.is_some();
                let reason = if was_revoked { Rejection::Revoked } else { Rejection::Expired };
                lines.push(format!("  grant {} {}", id(&grant.id), in_words(reason)));
            }
            if let Some(frees_at) = denial.metadata.frees_at {
                // Times are shown to the second, and this one must not be too early.
                let rounded_up = frees_at.saturating_add(Duration::from_nanos(999_999_999));
                lines.push(format!("Its window has room for this again at {}.", time(rounded_up)));
            }
            lines.push(advice(host, acting, &denial.reason, &denial.into()));
            if checked.approval_can_help {
                lines.push(how_to_ask(acting, denial, checked.may_escalate));
            }
        }
    }
    if let Some(file) = &checked.personal_layer {
        let what = if explanation.decision.is_allowed() { "grant" } else { "rule" };
        lines.push(format!("That {what} is in your personal layer, {}.", safe(file.display())));
    }
    lines.join("\n")
}

fn how_to_ask(acting: &Acting, denial: &Denial, may_escalate: bool) -> String {
    let actor = shell_word(&acting.actor);
    if !may_escalate {
        format!(
            "An approval can help, but {actor} may not ask for one. To let it:\n  {}",
            grant_command(&acting.actor, "request", "sharedos:/escalation")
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
