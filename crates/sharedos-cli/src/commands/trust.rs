//! `sharedos trust`

use std::borrow::Cow;
use std::io::IsTerminal;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use sharedos_mcp::ServerStatus;
use similar::TextDiff;
use tokio::task::spawn_blocking;
use toml::Spanned;

use super::mcp::statuses;
use crate::config::{Config, Live, Source};
use crate::failure::{Result, usage};
use crate::host::{Host, open_store};
use crate::show::{self, safe};
use crate::signals;

pub(super) async fn run(source: Source, yes: bool, json: bool) -> Result {
    let config = source.read()?;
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
        if before.is_empty() && config.settings.has_store_file() {
            note!(
                "Its store exists already, and the grants in it will count. Delete it if it is not yours."
            );
        }
        confirm("this configuration", yes).await?;
    }
    if config.settings.servers.is_empty() {
        source.trust(&config)?;
    } else {
        let store = open_store(&config.settings).await?;
        let host = Host {
            live: Live::new(source.clone(), config.clone(), true).into(),
            store,
            metrics: None,
        };
        let repinned = with_servers(&host, &source, &config, yes).await;
        host.store.close().await;
        changed |= repinned?;
    }
    if json {
        return show::json(&json!({ "trusted": true, "changed": changed }));
    }
    say!("{}", if changed { "Trusted." } else { "Nothing has changed." });
    Ok(())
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
        if let Some(mistake) = withheld.values().find(|why| why.starts_with("binding_invalid")) {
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
