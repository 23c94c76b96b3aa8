//! `sharedos undo`

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use serde_json::json;
use sharedos_host::journal::{Left, UndoPlan, Undone};
use sharedos_host::text::{list, shell_word};
use sharedos_host::{Host, stop_signal, wording, yields_to_force};

use super::changes::{self, NOTHING_FITS, printed};
use crate::args::{Selectors, Undo};
use crate::failure::{Result, Status, usage};
use crate::show;

const LINES_OF_A_LIST: usize = 20;
const TIME_BETWEEN_REPORTS: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

pub(super) async fn run(host: &Host, options: Undo, json: bool) -> Result {
    let Undo { selectors, dry_run, force, yes } = options;
    let plan = host.plan_undo(&changes::selection(host, &selectors)?, force).await?;
    let with_force = force_command(&plan, &selectors);
    let advice = |left: &[Left]| yields_to_force(left).then_some(&with_force);
    let is_to_be_done = !dry_run && !plan.is_empty();

    let most = if dry_run { usize::MAX } else { LINES_OF_A_LIST };
    let text = list(wording::undo_plan(&plan, most).into_iter().map(printed), "\n");
    match (json, plan.entries.is_empty()) {
        (false, true) => say!("{NOTHING_FITS}"),
        (false, false) => say!("{text}"),
        (true, _) if is_to_be_done && !yes => note!("{text}"),
        (true, _) => {}
    }
    let (planned, mut left) = (json.then(|| json!(plan)), plan.left.clone());
    let undone = if is_to_be_done { Some(carry_out(host, plan, yes).await?) } else { None };
    left.extend(undone.iter().flat_map(|undone| undone.left.clone()));

    if json {
        show::json(&json!({ "plan": planned, "undone": undone, "forceCommand": advice(&left) }))?;
    } else {
        for line in undone.iter().flat_map(|undone| wording::undone(undone, LINES_OF_A_LIST)) {
            say!("{}", printed(line));
        }
        if let Some(command) = advice(&left) {
            say!("To restore what stays too, over the later changes, run `{command}`.");
        }
    }
    match undone.as_ref().map(wording::undo_failure) {
        Some(Some(failure)) => Err(Status::Failed.saying(failure)),
        None if !dry_run && !left.is_empty() => Err(Status::Failed.saying("nothing was undone")),
        _ => Ok(()),
    }
}

async fn carry_out(host: &Host, plan: UndoPlan, yes: bool) -> Result<Undone> {
    if !yes {
        if !io::stdin().is_terminal() {
            return Err(usage("there is no terminal to ask on; to carry out this plan, add --yes"));
        }
        if !show::confirm("Undo this?").await? {
            return Err(Status::Failed.saying("nothing was undone"));
        }
    }
    let stop = stop_signal()?;
    let mut progress = Progress::towards(plan.restores.len());
    tokio::select! {
        undone = host.undo(plan, move |done| progress.report(done)) => Ok(undone?),
        () = stop => Err(Status::Failed.saying("interrupted; run `sharedos undo` to finish")),
    }
}

/// The command that forces the same undo, even once this one has become the latest entry.
fn force_command(plan: &UndoPlan, selectors: &Selectors) -> String {
    let Selectors { id, since, actor, session, paths } = selectors;
    let mut options = Vec::from_iter(since.map(|since| format!("--since {since}")));
    options.extend(actor.iter().map(|actor| format!("--actor {}", shell_word(actor))));
    options.extend(session.iter().map(|session| format!("--session={}", shell_word(session))));
    let takes_all_that_fit = id.is_none() && !options.is_empty();
    options.push("--force".to_owned());
    options.extend((!paths.is_empty()).then(|| "--".to_owned()));
    options.extend(paths.iter().map(|path| shell_word(path.display())));
    let options = list(options, " ");
    if takes_all_that_fit && plan.entries.len() > 1 {
        return format!("sharedos undo {options}");
    }
    let ids = plan.entries.iter().rev().map(|entry| shell_word(&entry.id));
    list(ids.map(|id| format!("sharedos undo {id} {options}")), " && ")
}

/// A line on a terminal, which appears only if the work takes a while and goes when it ends.
struct Progress {
    total: usize,
    last_report: Instant,
    is_shown: bool,
}

impl Progress {
    fn towards(total: usize) -> Self {
        Self { total, last_report: Instant::now(), is_shown: false }
    }

    fn report(&mut self, done: usize) {
        if self.last_report.elapsed() < TIME_BETWEEN_REPORTS {
            return;
        }
        (self.last_report, self.is_shown) = (Instant::now(), io::stderr().is_terminal());
        if self.is_shown {
            drop(write!(io::stderr(), "{CLEAR_LINE}Restoring: {done} of {}", self.total));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            drop(write!(io::stderr(), "{CLEAR_LINE}"));
        }
    }
}
