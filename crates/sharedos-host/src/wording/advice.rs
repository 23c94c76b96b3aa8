//! What to do about a denial.

use sharedos_admin::Acting;
use sharedos_admin::text::{list, shell_word};
use sharedos_ports::{
    Capability, DenialMetadata, EscalationStatus, Label, ReasonCode, Receipt, Scope,
};

use crate::config::Settings;
use crate::host::Host;

/// What to do about a denial. `needs` is the authority that was lacking.
pub fn advice(
    host: &Host,
    acting: &Acting,
    code: &ReasonCode,
    detail: &DenialMetadata,
    needs: &[Capability],
) -> String {
    if let Some(notice) = host.store_notice().filter(|_| code.is_infrastructure()) {
        return notice;
    }
    let fixed = match code {
        ReasonCode::NoMatchingGrant | ReasonCode::GrantExhausted => {
            return grant_commands(host.settings(), acting, needs);
        }
        ReasonCode::HostPolicyDenied if !detail.ask.is_empty() => {
            let commands = commands(host.settings(), acting, needs, &detail.ask);
            let mut text = format!("To allow it without asking:{commands}");
            if !detail.after.is_empty() {
                text = format!("{text}\n{}", about_labels(acting, &detail.after));
            }
            return text;
        }
        ReasonCode::HostPolicyDenied if !detail.after.is_empty() => {
            return format!("No grant can help. {}", about_labels(acting, &detail.after));
        }
        ReasonCode::HostPolicyDenied => return about_rule(host.settings(), detail.rule.as_ref()),
        ReasonCode::ToolUnavailable => {
            return format!(
                "`sharedos tools --as {}` lists what it may use, \
                 and `sharedos audit --denied` gives the cause. \
                 To allow a tool, use `sharedos grant`.",
                shell_word(&acting.actor)
            );
        }
        ReasonCode::HostPolicyUnavailable => match host.require_trust() {
            Err(trouble) => return trouble.to_string(),
            Ok(()) => "Try again.",
        },
        ReasonCode::DelegationChainInvalid | ReasonCode::DelegationChainUnverified => {
            "Find the grant's parent with `sharedos grants --all`, \
             and derive it again from one that holds."
        }
        ReasonCode::AuthorityUnavailable => {
            "Look for a damaged grant with `sharedos grants`, and revoke it."
        }
        code if code.is_infrastructure() => {
            "Check that the store can be written and that its disk has room."
        }
        ReasonCode::NotRegistered | ReasonCode::Other(_) => {
            "`sharedos servers` shows which tools are withheld, and why."
        }
        ReasonCode::NamespaceDisabled => "Switch it on with `sharedos namespaces enable`.",
        _ => "Change the request, and try again.",
    };
    fixed.to_owned()
}

/// How the request that a refused call was filed as stands, and what comes next.
pub fn about_request(request: &Receipt) -> String {
    let id = super::grants::id(&request.id);
    match (request.status, &request.reason) {
        (EscalationStatus::Pending, _) => format!(
            "The request {id} is pending. See it with `sharedos requests`, answer with one of \
             these, and then make the call again:\n  sharedos approve {id}\n  sharedos reject {id}"
        ),
        (EscalationStatus::Approved, _) => {
            format!("The request {id} has been approved. Make the call again.")
        }
        (EscalationStatus::Rejected, reason) => {
            let because = reason.as_ref().map(|reason| format!(": {reason:?}")).unwrap_or_default();
            format!(
                "The request {id} was rejected{because}. \
                 The same call is not filed again for an hour after that."
            )
        }
        _ => format!("The request {id} has expired. Make the call again to file a new one."),
    }
}

/// The commands that would grant `needs`.
pub fn grant_commands(settings: &Settings, acting: &Acting, needs: &[Capability]) -> String {
    format!("To allow it:{}", commands(settings, acting, needs, &[]))
}

/// A command for each of `needs`, each after a line break.
fn commands(
    settings: &Settings,
    acting: &Acting,
    needs: &[Capability],
    waives: &[Label],
) -> String {
    let actor = shell_word(&acting.actor);
    let is_delegated = acting.via.as_ref().is_some_and(|via| *via != settings.owner);
    let from = if is_delegated { " --from GRANT" } else { "" };
    let mut text = String::new();
    for need in needs {
        let actions = shell_word(list(&need.actions, ","));
        let resource = shell_word(&need.resource);
        let exact = if need.scope == Scope::Exact { " --exact" } else { "" };
        text.push_str(&format!("\n  sharedos grant {actor} {actions} {resource}{exact}{from}"));
        for rule in waives {
            text.push_str(&format!(" --waive {}", shell_word(rule)));
        }
    }
    text
}

fn about_rule(settings: &Settings, rule: Option<&Label>) -> String {
    let rule = rule.map_or("", Label::as_str);
    if rule == Settings::OWN_FILES_RULE {
        return "The configuration and the store are never within an agent's reach.".to_owned();
    }
    let file = settings.file.display();
    format!("No grant can help. Change the rule {rule:?} in {file}, then run `sharedos trust`.")
}

/// The way back from a rule that applies after `labels`.
pub fn about_labels(acting: &Acting, labels: &[Label]) -> String {
    let labels = list(labels.iter().map(shell_word), " and ");
    let actor = shell_word(&acting.actor);
    let session = acting.session.as_ref().map_or("default".to_owned(), shell_word);
    format!(
        "The rule applies because the session is labelled {labels}; \
         `sharedos sessions` shows by which call. \
         Once the agent has forgotten what it was shown:\n  \
         sharedos sessions clear {session} --actor {actor}"
    )
}
