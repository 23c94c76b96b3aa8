//! The client's own settings, for use with the gateway alone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sharedos_admin::{Error, Result};
use sharedos_clients::{Client, SettingsFile, Setup};
use sharedos_files::AtomicFile;

use super::{client_folder, real_home};
use crate::config::Settings;
use crate::config::state::replace_file;
use crate::project::{Project, USUAL_NAME};

/// The files that are not yet as a connected client needs them.
pub(super) fn changes(
    project: &Project,
    settings: &Settings,
    client: Client,
) -> Result<Vec<SettingsFile>> {
    let Some(connected) = settings.clients.get(client.program()) else { return Ok(Vec::new()) };
    let program = project.helper_program()?.to_string_lossy().into_owned();
    let mut gateway = vec![program, "mcp".into(), "--as".into(), connected.actor.to_string()];
    let is_found_unnamed = settings.file == client_folder(settings).join(USUAL_NAME);
    if !(is_found_unnamed && client.shares_servers_in_repository()) {
        gateway.extend(["--config".into(), settings.file.to_string_lossy().into_owned()]);
    }
    let passed = settings
        .servers
        .values()
        .flat_map(|it| it.pass_env.iter().map(String::as_str).chain(it.sent_variables()));
    let setup = Setup {
        home: real_home()?,
        project: client_folder(settings).to_owned(),
        gateway,
        moved_servers: connected.servers.clone(),
        variables: passed.map(String::from).collect(),
        key_answer: None,
    };
    let mut files = client.gateway_settings(&setup).map_err(Error::invalid)?;
    files.retain(|file| fs::read_to_string(&file.path).ok().as_ref() != Some(&file.contents));
    Ok(files)
}

pub(super) fn write(
    project: &Project,
    settings: &Settings,
    client: Client,
    copies: &Path,
) -> Result {
    let files = changes(project, settings, client)?;
    files.iter().try_for_each(|file| keep_copy(&file.path, copies))?;
    files.iter().try_for_each(|file| replace(&file.path, &file.contents))
}

/// A copy has its file's whole path below `copies`, since two files can have the same name.
pub(super) fn place_of_copy(file: &Path, copies: &Path) -> Option<PathBuf> {
    file.exists().then(|| copies.join(file.strip_prefix("/").unwrap_or(file)))
}

fn keep_copy(file: &Path, copies: &Path) -> Result {
    let Some(copy) = place_of_copy(file, copies) else { return Ok(()) };
    let name = copy.file_name().unwrap_or_default().to_string_lossy();
    let write = |bytes: Vec<u8>| replace_file(copy.parent().unwrap_or(copies), &name, &bytes);
    fs::read(file).and_then(write).map_err(|error| {
        Error::failed(format!("cannot copy {} to {}: {error}", file.display(), copy.display()))
    })
}

/// Replaces a file, or the one that it links to, in one step. It keeps its permissions.
pub(in crate::setup) fn replace(file: &Path, text: &str) -> Result {
    let target = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let write = || -> io::Result<()> {
        let folder = target.parent().unwrap_or(&target);
        // Codex leaves an empty file in the place of `.codex`.
        if folder.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == 0) {
            fs::remove_file(folder)?;
        }
        fs::create_dir_all(folder)?;
        let new = AtomicFile::at(&target)?;
        if let Ok(metadata) = target.metadata() {
            new.file().set_permissions(metadata.permissions())?;
        }
        new.replace_with(text.as_bytes())
    };
    write().map_err(|error| Error::failed(format!("cannot write {}: {error}", file.display())))
}
