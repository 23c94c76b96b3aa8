//! What to do about a denial.

use std::collections::BTreeSet;

use sharedos_admin::Acting;
use sharedos_admin::text::{grant_command_for, list, safe, shell_word};
use sharedos_files::journal::Changed;
use sharedos_ports::{Capability, DenialDetails, EscalationStatus, Label, ReasonCode, Receipt};

use super::grants;
use crate::config::{PERSONAL_RULE_PREFIX, Settings};
use crate::host::Host;
use crate::running::sandbox::{Obstacle, Refusal};

const MAX_REFUSALS_SHOWN: usize = 20;

/// What to do about a denial.
pub fn advice(host: &Host, acting: &Acting, code: &ReasonCode, details: &DenialDetails) -> String {
    if let Some(request) = &details.request {
        return about_request(request);
    }
    let needs: Vec<_> = details.needs.iter().cloned().map(Capability::from).collect();
    if let Some(notice) = host.store_notice().filter(|_| code.is_infrastructure()) {
        return notice;
    }
    let fixed = match code {
        ReasonCode::NoMatchingGrant | ReasonCode::GrantExhausted => {
            return grant_commands(host.settings(), acting, &needs);
        }
        ReasonCode::HostPolicyDenied if !details.ask.is_empty() => {
            let commands = commands(host.settings(), acting, &needs, &details.ask);
            let mut text = format!("To allow it without asking:{commands}");
            if !details.after.is_empty() {
                text = format!("{text}\n{}", about_labels(acting, &details.after));
            }
            return text;
        }
        ReasonCode::HostPolicyDenied if !details.after.is_empty() => {
            return format!("No grant can help. {}", about_labels(acting, &details.after));
        }
        ReasonCode::HostPolicyDenied => return about_rule(host.settings(), details.rule.as_ref()),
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

/// What the sandbox refused a program, and what to do about it.
pub fn refusals(host: &Host, acting: &Acting, refused: &[Refusal]) -> String {
    let mut lines = vec!["The sandbox refused:".to_owned()];
    let mut curable = Vec::new();
    let mut labels = BTreeSet::new();
    for Refusal { need, obstacle } in refused.iter().take(MAX_REFUSALS_SHOWN) {
        let capability = Capability::from(need.clone());
        let why = match obstacle {
            Obstacle::NoGrant => "for want of a grant".to_owned(),
            Obstacle::Rule(rule) => format!("by the rule {}", safe(rule)),
            Obstacle::AskingRule(rule) => {
                format!("by the rule {}, which an approval can lift", safe(rule))
            }
            Obstacle::RuleAfterLabels { rule, after } => {
                labels.extend(after.iter().cloned());
                format!("by the rule {}", safe(rule))
            }
            Obstacle::HardLink => {
                "since the file has a hard link to elsewhere, which would change too".to_owned()
            }
            Obstacle::OutsideTheRoot => {
                "since git would change a path outside the root; do that outside the sandbox"
                    .to_owned()
            }
            Obstacle::Repository => "since the repository cannot do without it".to_owned(),
            Obstacle::BareRepository => {
                "since git would take its folder for a repository".to_owned()
            }
            Obstacle::ForeignCredential => {
                "since it sent a key or a login other than the placeholder of your secret"
                    .to_owned()
            }
            Obstacle::Other => "as `sharedos audit --denied` explains".to_owned(),
        };
        lines.push(format!("  {}, {why}", grants::capability(&capability)));
        if *obstacle == Obstacle::NoGrant {
            curable.push(capability);
        }
    }
    if refused.len() > MAX_REFUSALS_SHOWN {
        lines.push("  and more, which `sharedos audit --denied` lists".to_owned());
    }
    if !labels.is_empty() {
        lines.push(about_labels(acting, &Vec::from_iter(labels)));
    }
    if !curable.is_empty() {
        lines.push(grant_commands(host.settings(), acting, &curable));
    }
    let mut servers =
        curable.iter().filter(|it| it.actions.iter().any(|it| *it == sharedos_net::LISTEN));
    if let Some(port) = servers.find_map(|server| server.resource.path.get(1)) {
        lines.push(format!(
            "To reach a server inside for one run, use `sharedos run --publish {port}`."
        ));
    }
    lines.join("\n")
}

/// What a program has changed, and the commands that review and undo that.
pub fn changed(changed: &Changed) -> String {
    let what = match changed.files() {
        0 if changed.git > 0 => "the repository".to_owned(),
        0 => "no file's content".to_owned(),
        1 => "1 file".to_owned(),
        files => format!("{files} files"),
    };
    format!(
        "The run {} changed {what}. Review with `sharedos diff`, or take it back with `sharedos undo`.",
        changed.id
    )
}

/// How the request that a refused call was filed as stands, and what comes next.
fn about_request(request: &Receipt) -> String {
    let id = grants::id(&request.id);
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
fn grant_commands(settings: &Settings, acting: &Acting, needs: &[Capability]) -> String {
    format!("To allow it:{}", commands(settings, acting, needs, &[]))
}

/// A command for each of `needs`, each after a line break.
fn commands(
    settings: &Settings,
    acting: &Acting,
    needs: &[Capability],
    waives: &[Label],
) -> String {
    let is_delegated = acting.via.as_ref().is_some_and(|via| *via != settings.owner);
    let from = if is_delegated { " --from GRANT" } else { "" };
    let mut text = String::new();
    for need in needs {
        text.push_str(&format!("\n  {}{from}", grant_command_for(&acting.actor, need)));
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
    let personal = settings.state.personal_layer(&settings.main_file);
    let file = personal.filter(|_| rule.starts_with(PERSONAL_RULE_PREFIX));
    let file = file.as_ref().unwrap_or(&settings.file).display();
    format!("No grant can help. Change the rule {rule:?} in {file}, then run `sharedos trust`.")
}

/// The way back from a rule that applies after `labels`.
fn about_labels(acting: &Acting, labels: &[Label]) -> String {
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
