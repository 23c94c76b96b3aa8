//! `sharedos run`

use serde_json::json;
use sharedos_host::text::{grant_command, safe, safe_json, safe_lines, shell_word};
use sharedos_host::wording;
use sharedos_host::{Acting, Host, ProgramEnd, Project};
use sharedos_ports::{EscalationStatus, Id, Outcome, ReasonCode, Receipt, Timestamp};

use super::call::denied;
use super::requests::drafts;
use crate::args::Run;
use crate::failure::{Result, Status};
use crate::{logging, open};

pub(super) async fn run(project: &Project, asked: Run, json: bool) -> Result {
    let mut acting = asked.acting;
    if acting.actor.is_none()
        && let Some(program) = asked.words.first()
    {
        acting.actor = project.actor_of_client(program)?;
    }
    let acting = open::acting(project, acting)?;
    let host = open::to_act_as(project, &acting).await?;
    let here = std::env::current_dir().ok();
    let start = Timestamp::now();
    let running = host.run_publishing(&acting, asked.words, here.as_deref(), &asked.publish);
    let ending = match logging::held_during(running).await {
        Ok(outcome) => {
            let offer = outcome.output().and_then(pending_offer).filter(|_| !json).cloned();
            let ending = report(&host, &acting, outcome, json);
            if let Some(id) = offer
                && let Err(failure) = put_to_the_person(&host, &id, start).await
            {
                failure.report();
            }
            ending
        }
        Err(error) => Err(error.into()),
    };
    host.close().await;
    ending
}

fn pending_offer(end: &ProgramEnd) -> Option<&Id> {
    let pending = end.draft_requests.iter().find(|it| it.status == EscalationStatus::Pending);
    pending.map(|request| &request.id)
}

/// Asks about the request `id`, unless it dates from before `start`, and so has been passed over.
async fn put_to_the_person(host: &Host, id: &Id, start: Timestamp) -> Result {
    if drafts::can_ask() {
        let request = host.request(id.as_str()).await?;
        if request.escalation.requested_at >= start {
            return drafts::ask(host, request).await;
        }
    }
    note!("{}", wording::how_to_answer(id));
    Ok(())
}

fn report(host: &Host, acting: &Acting, outcome: Outcome<ProgramEnd>, json: bool) -> Result {
    match outcome {
        Outcome::Succeeded { output } => {
            let ProgramEnd {
                exit_code,
                refused,
                requests,
                lost_its_grant,
                ended_by_outage,
                lost_writes,
                git_closed,
                changed,
                protected_commits,
                drafts,
                draft_requests,
                is_record_behind,
                ..
            } = output;
            // Standard output is the program's.
            if json {
                let summary = json!({
                    "exitCode": exit_code,
                    "refused": refused,
                    "requests": requests,
                    "lostItsGrant": lost_its_grant,
                    "endedByOutage": ended_by_outage,
                    "lostWrites": lost_writes,
                    "gitClosed": git_closed,
                    "changed": changed,
                    "protectedCommits": protected_commits,
                    "drafts": drafts,
                    "draftRequests": draft_requests,
                    "isRecordBehind": is_record_behind,
                });
                note!("{}", safe_json(&summary.to_string()));
            } else {
                if !refused.is_empty() {
                    note!("{}", safe_lines(&wording::refusals(host, acting, &refused)));
                }
                requests.iter().for_each(show_request);
                for finding in &git_closed {
                    note!("{}", safe(finding));
                }
                for file in &lost_writes {
                    note!(
                        "What the program wrote to {} through a memory map was lost. \
                         The disk is full, or the write was refused.",
                        safe(file)
                    );
                }
                if is_record_behind {
                    note!(
                        "The store is unavailable, so this run's record is still in the journal. \
                         The next command will record it."
                    );
                }
                if lost_its_grant {
                    note!("The program was ended, since a grant that it ran under has ended.");
                }
                if ended_by_outage {
                    note!(
                        "The program was ended, since it has a direct folder and the grants, the \
                         rules or the record were unavailable for a minute. \
                         If you have changed sharedos.toml, run `sharedos trust`."
                    );
                }
                if let Some(changed) = &changed {
                    note!("{}", wording::changed(changed));
                }
                let is_rejected = |it: &&Receipt| it.status == EscalationStatus::Rejected;
                draft_requests.iter().filter(is_rejected).for_each(show_request);
                let lines =
                    [wording::protected_commits(&protected_commits), wording::settled(&drafts)];
                lines.iter().flatten().for_each(|line| note!("{line}"));
            }
            Err(Status::OfProgram(exit_code.try_into().unwrap_or(u8::MAX)).silently())
        }
        Outcome::Denied { error } => {
            // Policy runs only after a grant matches, so an untrusted configuration is checked for here.
            host.require_trust()?;
            if error.code == ReasonCode::ToolUnavailable {
                let command = grant_command(&acting.actor, "run", "shell:/");
                return Err(Status::Denied.saying(format!(
                    "denied {error}\nIt takes `{command}`. \
                     If that is held, `sharedos audit --denied` gives the cause."
                )));
            }
            Err(denied(host, acting, &error))
        }
        Outcome::Failed { error } => Err(Status::Failed.saying(error)),
    }
}

fn show_request(Receipt { id, status, reason, .. }: &Receipt) {
    match status {
        EscalationStatus::Pending => {
            note!("A request is pending. To allow it: sharedos approve {}", shell_word(id));
        }
        EscalationStatus::Rejected => {
            let why = reason.as_ref().map(|it| format!(": {}", safe(it))).unwrap_or_default();
            note!("The request {} was rejected{why}", safe(id));
        }
        _ => {}
    }
}
