//! `sharedos requests --follow`

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use sharedos_host::text::{list, safe};
use sharedos_host::{Approval, Host, RequestReview, Warning, stop_signal};
use sharedos_ports::Id;

use super::keyboard::Keyboard;
use super::{drafts, show_commands, show_rejected, show_review, show_waiting, show_warnings};
use crate::commands::audit::TIME_BETWEEN_POLLS;
use crate::commands::changes::count;
use crate::commands::grants::announce;
use crate::failure::{Result, Status};
use crate::show::{self, BOLD};

#[derive(Clone, Copy)]
enum Choice {
    Approve(Approval),
    Reject,
    Skip,
    Quit,
}

/// A key, the words for it, and what it does.
type Offer = (char, String, Choice);

pub(in crate::commands) async fn follow(host: &Host, json: bool) -> Result {
    let stop = stop_signal()?;
    let can_ask = !json && io::stdin().is_terminal() && io::stdout().is_terminal();
    let keyboard = can_ask.then(Keyboard::open).transpose()?;
    if !json {
        note!("Waiting for requests. Press Ctrl-C to stop.");
    }
    tokio::select! {
        ended = show_as_they_come(host, keyboard, json) => ended,
        () = stop => Ok(()),
    }
}

async fn show_as_they_come(host: &Host, mut keyboard: Option<Keyboard>, json: bool) -> Result {
    let mut shown = HashSet::new();
    loop {
        let pending = host.requests().await?;
        shown.retain(|id| pending.iter().any(|request| request.escalation.id == *id));
        let Some(new) = pending.into_iter().find(|it| !shown.contains(&it.escalation.id)) else {
            tokio::time::sleep(TIME_BETWEEN_POLLS).await;
            continue;
        };
        shown.insert(new.escalation.id.clone());
        let review = host.review(new).await?;
        if json {
            show::json(&review)?;
            continue;
        }
        say!("");
        show_review(&review, usize::MAX)?;
        show_waiting(host, &review).await?;
        match &mut keyboard {
            Some(keyboard) => take_answer(host, keyboard, &review).await?,
            None => show_commands(&review)?,
        }
    }
}

async fn take_answer(host: &Host, keyboard: &mut Keyboard, review: &RequestReview) -> Result {
    let id = &review.request.escalation.id;
    if review.needs_an_amount {
        show_commands(review)?;
    } else {
        for answer in review.answers() {
            say!("  {:<8} {}", answer.label, safe(answer.reach));
        }
    }
    let mut choice = choose(host, keyboard, id, &offers(review)).await?;
    if let Choice::Approve(approval) = choice
        && approval != Approval::Once
        && !review.wider_warnings.is_empty()
    {
        show_warnings(&review.wider_warnings)?;
        let again = [('y', "all the same".to_owned(), choice), skip()];
        choice = choose(host, keyboard, id, &again).await?;
    }
    let request = &review.request;
    let answered = match choice {
        Choice::Approve(_) | Choice::Reject if request.escalation.drafts.is_some() => {
            match drafts::answer(host, request, matches!(choice, Choice::Approve(_))).await {
                Ok(words) => say!("{words}"),
                Err(error) => show::warnings([error]),
            }
            return Ok(());
        }
        Choice::Approve(how) => host.approve_exactly(request, how).await.map(Some),
        Choice::Reject => host.reject_exactly(request, "").await.map(|()| None),
        Choice::Skip => return Ok(()),
        Choice::Quit => return Err(Status::Done.silently()),
    };
    match answered {
        Ok(Some(issued)) => {
            announce(&issued.grant)?;
            show::warnings(issued.warnings.iter().filter(|it| matches!(it, Warning::NotAwaited)));
        }
        Ok(None) => show_rejected(request)?,
        Err(error) => show::warnings([error]),
    }
    Ok(())
}

fn offers(review: &RequestReview) -> Vec<Offer> {
    let mut offers = Vec::new();
    if let files @ 1.. = review.drafts.len() {
        let words = format!("apply {}", count(files, "draft"));
        offers.push(('y', words, Choice::Approve(Approval::Once)));
    }
    for approval in &review.approvals {
        let (key, words) = match approval {
            Approval::Once => ('y', "once".to_owned()),
            Approval::UpTo(most, _) => ('h', format!("an hour, up to {most}")),
            Approval::Always => ('a', "always".to_owned()),
            _ => ('h', "an hour".to_owned()),
        };
        offers.push((key, words, Choice::Approve(*approval)));
    }
    offers.push(('n', "reject".to_owned(), Choice::Reject));
    offers.extend([skip(), ('q', "quit".to_owned(), Choice::Quit)]);
    offers
}

fn skip() -> Offer {
    ('s', "skip".to_owned(), Choice::Skip)
}

/// Waits for one of the keys on offer, for as long as the request is listed.
async fn choose(host: &Host, keyboard: &mut Keyboard, id: &Id, offers: &[Offer]) -> Result<Choice> {
    keyboard.forget_early_keys().await;
    let keys = offers.iter().map(|(key, words, _)| format!("[{BOLD}{key}{BOLD:#}] {words}"));
    say!("  {}", list(keys, "  "));
    loop {
        match tokio::time::timeout(TIME_BETWEEN_POLLS, keyboard.key()).await {
            Ok(None) => return Ok(Choice::Quit),
            Ok(Some(pressed)) => {
                if let Some((.., choice)) = offers.iter().find(|(key, ..)| *key == pressed) {
                    return Ok(*choice);
                }
            }
            Err(_) if host.requests().await?.iter().any(|it| it.escalation.id == *id) => {}
            Err(_) => {
                say!("It has been answered elsewhere, or has grown into a new request.");
                return Ok(Choice::Skip);
            }
        }
    }
}
