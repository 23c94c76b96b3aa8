//! `sharedos trust`

use std::borrow::Cow;
use std::io::IsTerminal;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use sharedos_mcp::{ServerStatus, Withheld};
use sharedos_store::sql::Store;
use similar::TextDiff;
use tokio::task::spawn_blocking;
use toml::Spanned;

use super::mcp::statuses;
use crate::config::{Config, Live, Source, Storage};
use crate::failure::{Result, usage};
use crate::host::Host;
use crate::show::{self, safe};
use crate::signals;
use crate::store::{self, Found, Loss};

pub(super) async fn run(source: Source, yes: bool, json: bool) -> Result {
    let config = source.read_to_trust()?;
    let place = &config.settings.store;
    let before = source.trusted().ok().flatten().map(|trusted| trusted.text).unwrap_or_default();
    let mut changed = before != config.text || source.current().is_err();
    if changed {
        let [was, is] = [&before, &config.text].map(|text| without_password(text));
        note!("{}", difference(&was, &is));
        if was == is && before != config.text {
            note!("The store's password has changed.");
        }
        if let Some(root) = &config.settings.root {
            note!("The file root is {}.", safe(root.display()));
        }
        let is_new_to_us = before.is_empty() || store::known_id(place)?.is_none();
        if is_new_to_us && config.settings.has_store_file() {
            note!(
                "Its store exists already, and the grants in it will count. Delete it if it is not yours."
            );
        }
        if is_new_to_us && matches!(place, Storage::File(path) if !path.exists()) {
            note!("Its store will be new, with no grants and no audit trail.");
            for (file, store) in crate::config::abandoned_stores() {
                let [file, store] = [file, store].map(|path| safe(path.display()));
                note!("If it was moved here from {file}, set `store` to {store} to keep them.");
            }
        }
        confirm("this configuration", yes).await?;
    }
    // The tools of servers are pinned in the store, so those cannot be trusted without it.
    let found = if config.settings.servers.is_empty() {
        store::find_if_reachable(&source, place).await?
    } else {
        Some(store::find(&source, place).await?)
    };
    let store = match found {
        Some(Found::Expected(store)) => Some(store),
        Some(Found::Lost(loss)) => {
            changed = true;
            Some(start_afresh(place, loss, yes).await?)
        }
        None => None,
    };
    if let Some(store) = store {
        store::remember(place, &store).await?;
        let host = Host {
            live: Live::new(source.clone(), config.clone(), true).into(),
            store,
            metrics: None,
        };
        let repinned = if config.settings.servers.is_empty() {
            source.trust(&config).map(|()| false)
        } else {
            with_servers(&host, &source, &config, yes).await
        };
        host.store.close().await;
        changed |= repinned?;
    } else {
        source.trust(&config)?;
    }
    if json {
        let store = place.to_string();
        return show::json(&json!({ "trusted": true, "changed": changed, "store": store }));
    }
    say!("{}", if changed { "Trusted." } else { "Nothing has changed." });
    say!("Grants and the audit trail are kept in {}.", safe(place));
    Ok(())
}

async fn start_afresh(place: &Storage, loss: Loss, yes: bool) -> Result<Store> {
    note!("warning: {}", safe(loss.describe(place)));
    let successor = match loss {
        Loss::Missing => "a new store, with no grants and no audit trail",
        Loss::Swapped => "the store that is there now, and the grants in it",
    };
    confirm(successor, yes).await?;
    store::open_or_create(place).await
}

/// Checks the rules against the servers' tools, then trusts both. Returns whether any tool changed.
async fn with_servers(host: &Host, source: &Source, config: &Config, yes: bool) -> Result<bool> {
    let seen = host.with_kernel(|_| true, async |_, servers| Ok(statuses(servers).await));
    let (mut up, down): (Vec<_>, _) =
        seen.await?.ok_or("interrupted")?.into_iter().partition(|it| it.trouble.is_none());
    for ServerStatus { name, trouble, .. } in down {
        note!(
            "warning: {name} is down, so its tools were not checked: {}",
            safe(show::list(trouble, ""))
        );
    }
    for ServerStatus { name, tools, withheld, .. } in &mut up {
        tools.extend(withheld.keys().cloned());
        config.check_server_tools(name.as_str(), tools)?;
        if let Some(mistake) =
            withheld.values().find(|why| matches!(why, Withheld::BindingInvalid(_)))
        {
            note!("warning: every tool of {name} is withheld, {}", safe(mistake));
        }
    }
    source.trust(config)?;

    let (tenant, mut changed) = (&config.settings.tenant, false);
    for ServerStatus { name, definitions, .. } in up {
        let pinned = host.store.pins(tenant, name.as_str()).await?.unwrap_or_default();
        if pinned != definitions {
            note!(
                "{}",
                difference(&format!("{:#}", json!(pinned)), &format!("{:#}", json!(definitions)))
            );
            confirm(&format!("these tools of {name}"), yes).await?;
            host.store.pin(tenant, name.as_str(), &definitions, true).await?;
            changed = true;
        }
    }
    Ok(changed)
}

/// Hides the store's password, and nothing else: a mask in a command could hide a change to it.
fn without_password(text: &str) -> String {
    #[derive(Deserialize)]
    struct Store {
        store: Spanned<String>,
    }

    let mut shown = text.to_owned();
    if let Ok(Store { store }) = toml::from_str(text)
        && ["postgres://", "postgresql://"]
            .iter()
            .any(|scheme| store.get_ref().trim().starts_with(scheme))
        && let Ok(password) = Regex::new("(://[^:/?#]*:)[^/?#]*(@)|([?&]password=)[^&#]*")
        && let Cow::Owned(masked) = password.replace_all(store.get_ref(), "${1}${3}…${2}")
    {
        shown.replace_range(store.span(), &format!("{masked:?}"));
    }
    shown
}

fn difference(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(|text| show::safe_lines(text) + "\n");
    let diff = TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&before, &after);
    diff.unified_diff().header("trusted", "now").to_string()
}

async fn confirm(what: &str, yes: bool) -> Result {
    if yes {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        return Err(usage(format!("there is no terminal to ask on; to accept {what}, add --yes")));
    }
    let stop = signals::stop()?;
    note!("Trust {what}? [y/N]");
    let answer = tokio::select! {
        line = spawn_blocking(|| std::io::stdin().lines().next()) => line?.transpose()?,
        () = stop => None,
    };
    match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(format!("not trusted: {what}").into()),
    }
}
