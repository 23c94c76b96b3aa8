//! What the log makes of `process.changed`.

use sharedos_files::journal::file_at;
use sharedos_ports::{Action, AuditEvent, AuditKind, ResourceRef};

use super::entry::{Access, Accesses};

const CREATE: Action = Action::literal("create");
const REPLACE: Action = Action::literal("replace");
const DELETE: Action = Action::literal("delete");

/// The changes that `event` lists, in the order of their paths.
pub(crate) fn listed_in(event: &AuditEvent) -> Vec<Access> {
    let AuditKind::ProcessChanged(changes) = &event.kind else { return Vec::new() };
    let lists =
        [(DELETE, &changes.deleted), (REPLACE, &changes.replaced), (CREATE, &changes.created)];
    let mut accesses = Vec::new();
    for (action, paths) in lists {
        let access = |resource| Access::new(action.clone(), resource);
        accesses.extend(paths.iter().filter_map(|path| file_at(path)).map(access));
    }
    accesses.sort_by(|a, b| a.resource.cmp(&b.resource));
    accesses
}

/// The files that `event` lists as changed, and the folders whose changes it counts.
pub(crate) fn resources_in(event: &AuditEvent) -> Vec<ResourceRef> {
    let AuditKind::ProcessChanged(changes) = &event.kind else { return Vec::new() };
    let listed = [&changes.deleted, &changes.replaced, &changes.created].into_iter().flatten();
    listed.chain(changes.counted.keys()).filter_map(|path| file_at(path)).collect()
}

impl Accesses {
    /// Adds a change, so that each file is listed once, with what became of it in the end.
    pub(crate) fn add_net(&mut self, change: Access) {
        // Once the list is full, the earlier change may be among those that are only counted.
        let mut listed = self.listed.iter_mut().enumerate().take_while(|_| self.more == 0);
        let Some((position, earlier)) = listed.find(|(_, it)| it.resource == change.resource)
        else {
            return self.add(change);
        };
        match (earlier.action == CREATE, change.action == DELETE) {
            (true, true) => drop(self.listed.remove(position)),
            (true, false) => {}
            (false, true) => earlier.action = DELETE,
            (false, false) => earlier.action = REPLACE,
        }
    }
}
