//! Letting a connected client fetch and push.

use std::collections::BTreeSet;

use sharedos_admin::Result;
use sharedos_exec::GitSetting;
use sharedos_files::without_url_credentials;
use sharedos_net::remotes::{CHANGES, FETCH, PUSH, RemoteUrl};
use sharedos_ports::Address;
use toml_edit::{Table, value};

use super::editor::{ConfigEditor, extend_list};
use crate::config::{Settings, check_name};
use crate::warning::Warning;

const RULE: &str = "pushes";

/// Adds a table for each of the repository's remotes that has none. Every connected client is granted
/// a new remote, and one that `is_new` is granted them all, so what the owner narrows stays narrow.
pub(super) fn add(
    editor: &mut ConfigEditor,
    settings: &Settings,
    (actor, is_new): (&Address, bool),
    warnings: &mut Vec<Warning>,
) -> Result {
    let Some(top) = settings.git_top().filter(|top| top.join(".git").exists()) else {
        return Ok(());
    };
    let of_git = settings.programs().git_settings(&top).unwrap_or_default();
    let signs = of_git.iter().rfind(|it| it.key == "commit.gpgsign");
    if signs.is_some_and(|it| ["true", "yes", "on", "1"].contains(&&*it.value.to_lowercase())) {
        warnings.push(Warning::CommitsAreNotSigned);
    }

    let mut added = Vec::new();
    for name in names(&of_git).into_iter().filter(|name| !settings.remotes.contains_key(*name)) {
        // With the owner's `insteadOf` applied.
        let url_of = |options: &[&str]| {
            let arguments = [&["remote", "get-url"], options, &["--", name]].concat();
            let printed = settings.programs().git_as_owner(&top, &arguments)?;
            Some(String::from_utf8_lossy(&printed).trim().to_owned())
        };
        let Some((fetched, pushed)) =
            check_name("remote", name).ok().and_then(|()| url_of(&[]).zip(url_of(&["--push"])))
        else {
            warnings.push(Warning::RemoteLeftOut(name.to_owned()));
            continue;
        };
        // Some fetch with no login, and push over SSH.
        let is_same = RemoteUrl::parse(&pushed).is_some_and(|url| url.is_also_spelt(&fetched));
        let text = if is_same { pushed } else { fetched };
        let Some(url) = RemoteUrl::parse(&without_url_credentials(&text)) else {
            warnings.push(Warning::RemoteLeftOut(name.to_owned()));
            continue;
        };
        if url.to_string() != text {
            warnings.push(Warning::CredentialInRemoteUrl(name.to_owned()));
        }
        editor.subtable("remotes", name)?.insert("url", value(url.to_string()));
        added.push(resource(name));
    }

    let old = settings.remotes.keys().filter(|_| is_new).map(|name| resource(name));
    let for_actor: Vec<_> = old.chain(added.iter().cloned()).collect();
    editor.grant(actor, &[FETCH, PUSH], &for_actor)?;
    for client in settings.clients.values() {
        editor.grant(&client.actor, &[FETCH, PUSH], &added)?;
    }
    if !for_actor.is_empty() && editor.named("deny", RULE).is_none() {
        add_rule(editor)?;
    }
    Ok(())
}

fn names(of_git: &[GitSetting]) -> BTreeSet<&str> {
    of_git.iter().filter_map(|it| it.key.strip_prefix("remote.")?.strip_suffix(".url")).collect()
}

fn resource(name: &str) -> String {
    format!("remotes:/{name}")
}

fn add_rule(editor: &mut ConfigEditor) -> Result {
    let mut rule = Table::new();
    rule.decor_mut().set_prefix(
        "\n# A push waits until you have seen its commits. To let an agent push its own branches:\n\
         # sharedos grant WHO push remotes:/origin/heads/agent --waive pushes\n",
    );
    rule.insert("name", value(RULE));
    rule.insert("ask", value(true));
    extend_list(&mut rule, "actions", &CHANGES);
    extend_list(&mut rule, "resources", &["remotes:/"]);
    editor.push("deny", rule)
}
