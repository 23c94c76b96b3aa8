//! Where a request comes from, and how far each answer to it reaches.

use sharedos_admin::text::{list, shell_word};
use sharedos_kernel::Approval;
use sharedos_ports::{Amount, Identity, Waiver};
use sharedos_store::sql::Request;

/// What approving drafts does.
pub const REACH_OF_APPLYING: &str =
    "Writes these changes to the project, where every session sees them. Grants nothing.";

/// The kernel keeps 1,024 bytes of a command line, less a character that they would split.
const MAX_BYTES_OF_A_WHOLE_COMMAND: usize = 1020;

/// The command line of the process that filed `request`, which says so if it may have lost its end.
pub fn command(request: &Request) -> Option<String> {
    let line = request.escalation.command.as_ref()?;
    let is_whole = line.len() <= MAX_BYTES_OF_A_WHOLE_COMMAND;
    Some(if is_whole {
        line.clone()
    } else {
        format!("{line} … (only its first 1,024 bytes are kept)")
    })
}

/// What `approval` would allow, to whom and where. It leaves out a time or an amount that the person
/// chooses.
pub fn reach_of_approval(
    Request { identity, escalation, .. }: &Request,
    approval: Approval,
) -> String {
    let what = match (approval, &escalation.call) {
        (Approval::Once, Some(call)) => match call.amount.filter(|it| *it != Amount::UNKNOWN) {
            Some(amount) => format!("only this call, once within an hour, for up to {amount}"),
            None => "only this call, once within an hour".to_owned(),
        },
        (Approval::Once, None) => "one use of what it asks for, within an hour".to_owned(),
        (Approval::Always, _) => "all that it asks for, until you revoke that".to_owned(),
        (Approval::UpTo(..), _) => {
            "any calls on these resources, up to the amount in all".to_owned()
        }
        (_, Some(_)) => "any calls on these resources, with any arguments".to_owned(),
        (_, None) => "all that it asks for, any number of times".to_owned(),
    };
    let by = if escalation.from_process { ", by any command or tool" } else { "" };
    let purpose = purpose(identity);
    match &escalation.waiver {
        Some(waiver) => {
            let rules = rules(waiver);
            format!(
                "Allows {what}{by}, {}, {purpose}. It lifts only the {rules}.",
                session(identity)
            )
        }
        // A grant belongs to its actor. Only a waiver is bound to a session.
        None if identity.authority == identity.owner => {
            format!("Allows {what}{by}, {}, {purpose}.", every_session(identity))
        }
        None => format!(
            "Allows {what}{by}, {}, {purpose}. Ends no later than the grant of {} that it is drawn from.",
            every_session(identity),
            shell_word(&identity.authority)
        ),
    }
}

/// What a rejection would do, or has done. It reaches as far as the request's topic.
pub fn reach_of_rejection(Request { identity, escalation, .. }: &Request) -> String {
    let session = format!("in the session {}", shell_word(&identity.session));
    let purpose = purpose(identity);
    let anywhere = every_session(identity);
    let what = match (&escalation.call, &escalation.waiver) {
        _ if escalation.drafts.is_some() => {
            return "Drops these drafts. The agent can offer new ones at once.".to_owned();
        }
        (Some(_), _) => format!("this very call {session}, {purpose}"),
        (None, Some(waiver)) => {
            let rules = rules(waiver);
            format!("what any command is refused by the {rules} {session}, {purpose}")
        }
        _ if escalation.from_process => {
            format!("this from any command, {anywhere}, for any purpose")
        }
        _ if escalation.capabilities().is_empty() => {
            format!("a request in these words, {anywhere}")
        }
        _ => format!("these resources {anywhere}, {purpose}"),
    };
    format!("For an hour you are not asked about {what}. After that it can ask again.")
}

/// What becomes of the call or the program after an approval. `is_awaited` is as
/// [`Host::is_awaited`](crate::Host::is_awaited) gives it.
pub fn waiting(request: &Request, is_awaited: Option<bool>) -> Option<&'static str> {
    match is_awaited {
        Some(true) => Some("The agent is waiting for your answer."),
        Some(false) => {
            Some("The agent is not waiting. If you approve, it must send the call again.")
        }
        None if request.escalation.from_process => {
            Some("An approval repeats nothing. If the command has given up, it must be run again.")
        }
        None => None,
    }
}

fn rules(Waiver { rules, .. }: &Waiver) -> String {
    let noun = if rules.len() == 1 { "rule" } else { "rules" };
    format!("{noun} {}", list(rules.iter().map(shell_word), ", "))
}

fn session(asker: &Identity) -> String {
    format!("only in the session {}", shell_word(&asker.session))
}

fn every_session(asker: &Identity) -> String {
    format!("in every session of {}", shell_word(&asker.actor))
}

fn purpose(asker: &Identity) -> String {
    format!("for the purpose {}", shell_word(&asker.purpose))
}
