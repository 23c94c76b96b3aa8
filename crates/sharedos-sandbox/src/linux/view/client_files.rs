//! An agent client's settings in the project, which show without their secrets.

use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::fs::OFlags;
use sharedos_files::ClientSettings;
use sharedos_ports::{ResourceRef, Segment};

use super::sight::{Seen, Sight};
use super::state::State;

pub(super) fn client_settings_at(resource: &ResourceRef) -> Option<ClientSettings> {
    ClientSettings::at(resource.path.iter().map(Segment::as_str))
}

impl State {
    /// What shows in place of `on_host`, which is at `resource`, if that holds a secret.
    pub(super) fn without_secrets(
        &mut self,
        resource: &ResourceRef,
        on_host: &Sight,
    ) -> io::Result<Option<Seen>> {
        let (kind, file) = match (client_settings_at(resource), on_host) {
            (Some(kind), Sight::Shown(Seen { file, .. })) if file.metadata.is_file() => {
                (kind, file)
            }
            _ => return Ok(None),
        };
        let bytes = ClientSettings::read(file.open(OFlags::RDONLY)?)?;
        if kind.without_secrets(&bytes, b"").is_none() {
            return Ok(None);
        }
        // Git would tell what it tracks all the same, and would commit a mark in its place.
        let tracked = self.checked_out(resource).ok().flatten();
        let tracked = tracked.filter(|it| it.file.metadata.is_file());
        let known =
            tracked.and_then(|it| ClientSettings::read(it.file.open(OFlags::RDONLY).ok()?).ok());
        let shown = kind.without_secrets(&bytes, &known.unwrap_or_default());
        shown.map(|it| self.substitute(resource, file.metadata.mode() & 0o777, it)).transpose()
    }
}
