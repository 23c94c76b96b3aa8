//! The keys of a client's model, each as a secret where it can be one.

use sharedos_admin::Result;
use sharedos_clients::{Client, ClientHome, Dotfiles, KeyAnswer, ModelKey};
use sharedos_ports::{AccessContext, Address, Purpose};
use sharedos_sandbox::Home;
use toml_edit::value;

use super::editor::{ConfigEditor, extend_list, new_list, strings};
use super::{Question, real_home};
use crate::config::Settings;

/// Gives the client each of its variables: as a secret, or else by its `pass_env`.
pub(super) async fn add(
    editor: &mut ConfigEditor,
    settings: &Settings,
    client: Client,
    actor: &Address,
    dotfiles: &Dotfiles,
    ask: &mut impl AsyncFnMut(Question) -> bool,
) -> Result {
    // The client's usual ones were added at first, so the owner has removed any that is missing.
    let before = settings.clients.get(client.program()).and_then(|it| it.pass_env.clone());
    let usual = || client.key_variables().iter().map(|&name| name.to_owned()).collect();
    let mut passed = before.clone().unwrap_or_else(usual);
    for name in &dotfiles.key_variables {
        let is_known = passed.contains(name) || client.key_variables().contains(&name.as_str());
        if !is_known && (before.is_none() || secret_in(settings, name).is_none()) {
            passed.push(name.clone());
        }
    }

    for (variable, key) in &dotfiles.model_keys {
        let is_new = passed.extract_if(.., |name| name == variable).count() > 0;
        let existing = secret_in(settings, variable);
        if !is_new && existing.is_none() {
            continue;
        }
        let name =
            existing.map_or_else(|| variable.to_lowercase().replace('_', "-"), str::to_owned);
        add_table(editor, &name, variable, key, existing.is_some())?;
        if is_new && !prefers_login(settings, client, actor, variable, ask).await? {
            editor.grant(actor, &["use"], &[format!("secrets:/{name}")])?;
        }
    }
    if before.as_ref() != Some(&passed) {
        editor.subtable("clients", client.program())?.insert("pass_env", value(new_list(&passed)));
    }
    Ok(())
}

/// The name of the secret whose placeholder is in `variable`.
fn secret_in<'a>(settings: &'a Settings, variable: &str) -> Option<&'a str> {
    let mut secrets = settings.secrets.iter();
    secrets.find(|(_, secret)| secret.terms.variable == variable).map(|(name, _)| name.as_str())
}

/// A table that `exists` only gains the host, since the rest may be the owner's own.
fn add_table(
    editor: &mut ConfigEditor,
    name: &str,
    variable: &str,
    key: &ModelKey,
    exists: bool,
) -> Result {
    let table = editor.subtable("secrets", name)?;
    let host = match key.endpoint.port {
        443 => key.endpoint.host.clone(),
        port => format!("{}:{port}", key.endpoint.host),
    };
    if !exists {
        table.insert("from_env", value(variable));
    }
    if !strings(table, "hosts").contains(&format!("{host}:443").as_str()) {
        extend_list(table, "hosts", &[host]);
    }
    if !exists {
        table.insert("header", value(key.header));
        extend_list(table, "query_keys", key.query_keys);
        table.insert("any_request", value(true));
    }
    Ok(())
}

/// A host takes no login while a secret for it is usable, so only one of the two can work.
async fn prefers_login(
    settings: &Settings,
    client: Client,
    actor: &Address,
    variable: &str,
    ask: &mut impl AsyncFnMut(Question) -> bool,
) -> Result<bool> {
    let Some(key) = std::env::var(variable).ok().filter(|key| !key.trim().is_empty()) else {
        return Ok(false);
    };
    let real_home = real_home()?;
    if client == Client::Claude
        && variable == KeyAnswer::VARIABLE
        && KeyAnswer::of_user(&real_home, &key).is_ok_and(|answer| !answer.is_approved())
    {
        return Ok(true);
    }
    let (tenant, owner) = (settings.tenant.clone(), settings.owner.clone());
    let context = AccessContext::new(tenant, actor.clone(), owner, Purpose::literal("general"));
    let inside = ClientHome::plain(Home::of(&settings.homes()?, &context)?.path());
    let has_login = client.has_login(&real_home) || client.has_login(&inside);
    Ok(has_login && ask(Question::Login(variable.to_owned())).await)
}
