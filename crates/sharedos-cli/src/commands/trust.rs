//! `sharedos trust`

use std::io::{self, IsTerminal};
use std::time::Duration;

use serde_json::json;
use sharedos_host::text::{safe, safe_lines};
use sharedos_host::{
    Change, ConfigChange, PersonalChange, Project, StoreLoss, Trusted, UnknownStore, wording,
};
use similar::TextDiff;

use super::grants::announce;
use crate::failure::{Result, Status, usage};
use crate::show;

/// Shows each change, and asks about it unless `yes`. That covers only the credentials that are `allowed`.
pub(super) async fn review(project: &Project, yes: bool, allowed: &[String]) -> Result<Trusted> {
    let review = async |change| {
        if let Change::Credential { section, name } = &change {
            if allowed.contains(name) {
                return Ok(());
            } else if yes {
                return Err(usage(format!(
                    "[{section}.{name}] is new or changed, and puts a credential of yours to use; \
                     read it above, and add `--allow {name}` to accept it"
                )));
            }
        }
        let subject = show_change(project, change);
        if yes { Ok(()) } else { confirm(&subject).await }
    };
    let trusted = project.trust(review).await?;
    show::warnings(&trusted.warnings);
    Ok(trusted)
}

pub(super) async fn run(project: &Project, yes: bool, allowed: &[String], json: bool) -> Result {
    let trusted = review(project, yes, allowed).await?;
    let store = trusted.store.to_string();
    if json {
        let issued: Vec<_> = trusted.standing.issued.iter().map(|grant| &grant.id).collect();
        show::json(&json!({
            "trusted": true,
            "changed": trusted.changed,
            "store": store,
            "personalLayer": trusted.personal.as_ref().map(|(file, _)| file),
            "issued": issued,
            "revoked": trusted.standing.revoked,
        }))?;
    } else {
        for id in &trusted.standing.revoked {
            say!("Revoked {}, which the configuration no longer has.", wording::id(id));
        }
        trusted.standing.issued.iter().try_for_each(announce)?;
        if let Some((file, text)) = trusted.personal.as_ref().filter(|_| !trusted.changed) {
            say!("Your personal layer is {}:\n\n{}\n", safe(file.display()), safe_lines(text));
        }
        say!("{}", if trusted.changed { "Trusted." } else { "Nothing has changed." });
        say!("Grants and the audit trail are kept in {}.", safe(store));
    }
    Ok(())
}

/// Returns the words for what the operator is asked to trust.
fn show_change(project: &Project, change: Change) -> String {
    match change {
        Change::Config(change) => {
            note!("The configuration is {}.", safe(project.file().display()));
            show_config_change(&change);
            "this configuration".to_owned()
        }
        Change::Personal(change) => {
            show_personal_change(&change);
            "your personal layer".to_owned()
        }
        Change::ServerUnderRoot { server, file } => {
            note!(
                "The server {server} may take its code from {}, which is under the file root. An \
                 agent that may write there could change it, and take the server's grants and secrets.",
                safe(file.display())
            );
            format!("{server} all the same")
        }
        Change::Credential { section, name } => {
            format!("[{section}.{name}] with a credential of yours")
        }
        Change::Store(loss) => {
            show::warnings([&loss]);
            let successor = match loss {
                StoreLoss::Missing(_) => "a new store, with no grants and no audit trail",
                StoreLoss::Swapped(_) => "the store that is there now, and the grants in it",
            };
            successor.to_owned()
        }
        Change::Tools { server, before, after } => {
            show_difference(&in_order(json!(before)), &in_order(json!(after)));
            format!("these tools of {server}")
        }
    }
}

pub(super) fn show_personal_change(change: &PersonalChange) {
    note!("Your personal layer, which is not shared, is {}.", safe(change.file.display()));
    if change.before == change.after {
        note!("A server's value has changed in it.");
    } else {
        show_difference(&change.before, &change.after);
    }
}

fn show_config_change(change: &ConfigChange) {
    show_difference(&change.before, &change.after);
    if change.only_password_differs {
        note!("The store's password has changed.");
    }
    if let Some(root) = &change.root {
        note!("The file root is {}.", safe(root.display()));
    }
    show::warnings(&change.exposures);
    match &change.unknown_store {
        Some(UnknownStore::Existing) => note!(
            "Its store exists already, and the grants in it will count. \
             Delete it if it is not yours."
        ),
        Some(UnknownStore::New(abandoned)) => {
            note!("Its store will be new, with no grants and no audit trail.");
            for candidate in abandoned {
                let file = safe(candidate.config.display());
                let store = safe(candidate.store.display());
                note!("If it was moved here from {file}, set `store` to {store} to keep them.");
            }
        }
        None => {}
    }
}

/// With its keys sorted, since their order is no change.
fn in_order(mut definitions: serde_json::Value) -> String {
    definitions.sort_all_objects();
    format!("{definitions:#}")
}

pub(super) fn show_difference(before: &str, after: &str) {
    let before = safe_lines(before) + "\n";
    let after = safe_lines(after) + "\n";
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
    note!("{}", diff.unified_diff().header("trusted", "now"));
}

async fn confirm(subject: &str) -> Result {
    if !io::stdin().is_terminal() {
        let problem = format!("there is no terminal to ask on; to accept {subject}, add --yes");
        return Err(usage(problem));
    }
    if !show::confirm(&format!("Trust {subject}?")).await? {
        return Err(Status::Failed.saying(format!("not trusted: {subject}")));
    }
    Ok(())
}
