//! The client's own settings, for use with the gateway alone.

use std::fs;
use std::io;
use std::path::Path;

use sharedos_admin::{Error, Result};
use sharedos_clients::{Client, SettingsFile, Setup};
use sharedos_files::AtomicFile;

use super::{client_folder, real_home};
use crate::config::Settings;
use crate::project::Project;

/// The files that are not yet as a connected client needs them.
pub(super) fn changes(
    project: &Project,
    settings: &Settings,
    client: Client,
) -> Result<Vec<SettingsFile>> {
    let Some(connected) = settings.clients.get(client.program()) else { return Ok(Vec::new()) };
    let gateway = [
        &project.helper_program()?.to_string_lossy(),
        "mcp",
        "--as",
        &connected.actor.to_string(),
        "--config",
        &settings.file.to_string_lossy(),
    ]
    .map(String::from);
    let passed = settings
        .servers
        .values()
        .flat_map(|it| it.pass_env.iter().map(String::as_str).chain(it.sent_variables()));
    let setup = Setup {
        home: real_home()?,
        project: client_folder(settings).to_owned(),
        gateway: gateway.into(),
        moved_servers: connected.servers.clone(),
        variables: passed.map(String::from).collect(),
    };
    let mut files = client.gateway_settings(&setup).map_err(Error::invalid)?;
    files.retain(|file| fs::read_to_string(&file.path).ok().as_ref() != Some(&file.contents));
    Ok(files)
}

pub(super) fn write(project: &Project, settings: &Settings, client: Client) -> Result {
    let files = changes(project, settings, client)?;
    files.iter().try_for_each(|file| replace(&file.path, &file.contents))
}

/// Replaces a file, or the one that it links to, in one step. It keeps its permissions.
pub(super) fn replace(file: &Path, text: &str) -> Result {
    let target = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let write = || -> io::Result<()> {
        fs::create_dir_all(target.parent().unwrap_or(&target))?;
        let new = AtomicFile::at(&target)?;
        if let Ok(metadata) = target.metadata() {
            new.file().set_permissions(metadata.permissions())?;
        }
        new.replace_with(text.as_bytes())
    };
    write().map_err(|error| Error::failed(format!("cannot write {}: {error}", file.display())))
}
