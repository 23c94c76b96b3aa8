//! The user's own set-up, as a connected client gets it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sharedos_admin::Result;
use sharedos_clients::{Client, Dotfiles, Endpoint, User};
use sharedos_files::journal::file_at;
use sharedos_policy::{ResourceSet, RuleError};
use sharedos_ports::Address;

use super::editor::ConfigEditor;
use super::{client_folder, real_home, registries};
use crate::config::Settings;

/// Any other editor is taken to need a desktop.
const TERMINAL_EDITORS: &str =
    "ed editor emacs helix hx jed joe kak mcedit mg micro nano ne nvim pico vi vim vis";

/// What the user has for `clients` at this moment. Their instructions end with `notice`.
pub(super) fn gather(settings: &Settings, clients: &[Client], notice: &str) -> Result<Dotfiles> {
    let variables = std::env::vars_os();
    let variables = variables
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let off_limits = settings.agents_folders().into_iter().chain(settings.state_files());
    let user = User {
        home: real_home()?,
        variables: variables.collect(),
        off_limits: off_limits.map(|path| path.canonicalize().unwrap_or(path)).collect(),
        is_secret,
    };
    let mut dotfiles = Dotfiles::gather(clients, &user, notice);
    for variable in ["EDITOR", "VISUAL"] {
        let Some(command) = user.variables.get(variable).filter(|it| !it.is_empty()) else {
            continue;
        };
        if editor(settings, command).is_some() {
            dotfiles.variables.insert(variable.to_owned(), command.clone());
            dotfiles.brought.push(format!("${variable}"));
        } else {
            let reason = "it is not an installed editor that is known to run in a terminal";
            dotfiles.leave_out(format!("${variable}"), reason);
        }
    }
    dotfiles.left_out.retain(|left_out| {
        let variable = left_out.what.rsplit_once('$');
        variable.is_none_or(|(_, name)| !is_configured(settings, clients, name))
    });
    Ok(dotfiles)
}

/// Whether the configuration sets or passes `variable`, for all commands or for one of `clients`.
pub(super) fn is_configured(settings: &Settings, clients: &[Client], variable: &str) -> bool {
    let of_clients =
        clients.iter().filter_map(|it| settings.clients.get(it.program())?.pass_env.as_ref());
    let for_all = settings.sandbox.pass_env.iter().chain(settings.sandbox.env.keys());
    let secrets = settings.secrets.values().map(|secret| &secret.terms.variable);
    of_clients.flatten().chain(for_all).chain(secrets).any(|name| name == variable)
}

/// The programs of the editors that come in.
pub(super) fn editors(settings: &Settings, dotfiles: &Dotfiles) -> Vec<PathBuf> {
    let commands = ["EDITOR", "VISUAL"].into_iter().filter_map(|it| dotfiles.variables.get(it));
    commands.filter_map(|command| editor(settings, command)).collect()
}

/// Grants the model's provider, and the user's registries of the kinds that the project needs.
pub(super) fn grant_hosts(
    editor: &mut ConfigEditor,
    settings: &Settings,
    client: Client,
    actor: &Address,
    dotfiles: &Dotfiles,
) -> Result {
    let needed = registries::of_project(client_folder(settings));
    // The shared configuration has a say on these, which the owner may have narrowed.
    let is_public = |it: &Endpoint| {
        it.port == 443
            && (needed.contains(&it.host.as_str()) || client.hosts().contains(&it.host.as_str()))
    };
    let resource =
        |it: &Endpoint| (!is_public(it)).then(|| format!("net:/{}/{}", it.host, it.port));
    editor.grant(
        actor,
        &["connect"],
        &Vec::from_iter(dotfiles.providers.iter().filter_map(resource)),
    )?;
    for (public, mirror) in dotfiles.mirrors.iter().filter(|(public, _)| needed.contains(public)) {
        registries::grant_reading(
            editor,
            actor,
            &Vec::from_iter(resource(mirror).map(|it| (*public, it))),
        )?;
    }
    Ok(())
}

fn editor(settings: &Settings, command: &str) -> Option<PathBuf> {
    let program = PathBuf::from(shlex::split(command)?.first()?);
    let name = program.file_name()?;
    if !TERMINAL_EDITORS.split(' ').any(|known| name == known) {
        return None;
    }
    if program.is_absolute() {
        return program.is_file().then_some(program);
    }
    settings.programs().find(name)
}

/// A path that no resource can spell counts as one.
fn is_secret(path: &Path) -> bool {
    static SECRETS: LazyLock<Result<ResourceSet, RuleError>> =
        LazyLock::new(|| ResourceSet::new(&["@secrets".to_owned()]));
    let file = file_at(path.to_string_lossy().trim_start_matches('/'));
    SECRETS.as_ref().ok().zip(file).is_none_or(|(secrets, file)| secrets.contains(&file))
}
