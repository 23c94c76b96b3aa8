//! Works out which of the operating system's caches have become wrong.
//!
//! The host reports the process's own changes along with everyone else's. They are told apart by
//! comparing the disk with the nodes, which the process's changes have already updated.

use std::ffi::OsString;

use foldhash::{HashMap, HashSet};
use fuser::INodeNo;
use nix::sys::inotify::{AddWatchFlags, InotifyEvent};
use sharedos_files::journal::{Drafts, file_at};
use sharedos_ports::Segment;

use super::nodes::{Name, Node};
use super::overlay::Layer;
use super::state::State;
use super::tree::Found;
use crate::linux::helper::notify::Notice;

/// What a review has found.
#[derive(Default)]
pub(super) struct Outdated {
    pub(super) notices: Vec<Notice>,
    /// Where the host has moved folders to. A working folder follows, once its old name has expired.
    pub(super) moved_folders: Vec<(Name, INodeNo)>,
    /// An open file may have another name than it was judged by.
    pub(super) has_lost_names: bool,
}

impl Outdated {
    fn expire(&mut self, name: &Name) {
        self.notices.push(Notice::Entry { folder: name.folder.0, name: name.segment.to_string() });
    }
}

impl State {
    /// Takes in what the host has reported.
    pub(super) fn review_edits(&mut self, events: Vec<InotifyEvent>) -> Outdated {
        let mut reported = HashMap::<INodeNo, HashSet<Segment>>::default();
        let mut new_names = HashSet::default();
        let mut store_files = HashSet::default();
        for InotifyEvent { mask, wd, name, .. } in events {
            if mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
                self.doubt_all_names();
                let store = self.tree.overlay.store().ok().cloned();
                self.redrafted.extend(self.tree.overlay.load(store).unwrap_or_default());
            } else if Some(wd) == self.tree.nodes.watches.drafts {
                store_files.extend(name);
            } else if mask.contains(AddWatchFlags::IN_IGNORED) {
                self.tree.nodes.watch_ended(wd);
            } else if let Some(folder) = self.tree.nodes.watches.folder(wd) {
                let segment = name.and_then(|name| Segment::new(name.to_str()?).ok());
                if mask.intersects(AddWatchFlags::IN_CREATE | AddWatchFlags::IN_MOVED_TO) {
                    new_names.extend(segment.clone().map(|segment| Name { folder, segment }));
                }
                reported.entry(folder).or_default().extend(segment);
            }
        }

        for Name { folder, segment } in self.redrafted_names(store_files) {
            if let Ok(node) = self.tree.nodes.get_mut(folder) {
                // The listing differs, although the host's folder does not.
                node.cached = None;
            }
            reported.entry(folder).or_default().insert(segment);
        }
        for number in std::mem::take(&mut self.unannounced) {
            self.expire_attributes(number);
        }
        let mut outdated = Outdated::default();
        for (number, segments) in reported {
            let folder = self.tree.find(number).ok();
            self.expire_attributes(number);
            for segment in segments {
                let name = Name { folder: number, segment };
                let before = self.holder_of(&name);
                if let Some(file) = self.review_name(folder.as_ref(), &name, &mut outdated) {
                    self.review_reported_file(file, &mut outdated);
                }
                let is_new = new_names.contains(&name);
                self.echo(name, before, is_new);
            }
        }
        outdated
    }

    /// Takes in that these `files` of the drafts' folder have changed. Gives the names that may now
    /// lead elsewhere, as far as the operating system knows their folders.
    fn redrafted_names(&mut self, files: HashSet<OsString>) -> Vec<Name> {
        let mut paths = std::mem::take(&mut self.redrafted);
        let overlay = &mut self.tree.overlay;
        paths.extend(files.iter().filter_map(|file| match Drafts::name_recorded_in(file) {
            Some(name) => overlay.reload(name).ok()?,
            None => overlay.path_named(file.to_str()?),
        }));
        let name_at = |path: &String| {
            let resource = file_at(path)?;
            let mut name = None::<Name>;
            for segment in resource.path.strip_prefix(&*self.tree.base.path)? {
                let folder =
                    name.as_ref().map_or(Some(INodeNo::ROOT), |it| self.tree.nodes.child(it));
                let Some(folder) = folder else { break };
                name = Some(Name { folder, segment: segment.clone() });
            }
            name
        };
        paths.iter().filter_map(name_at).collect()
    }

    /// Two edits within one tick of the clock leave the same stamp, so a report is believed even if
    /// nothing differs, unless the process itself may be writing.
    fn review_reported_file(&mut self, number: INodeNo, outdated: &mut Outdated) {
        let has_changed = self.expire_attributes(number);
        let is_being_written = self.tree.open_descriptors(number).any(|it| it.writes);
        let Ok(node) = self.tree.nodes.get_mut(number) else { return };
        node.cached = None;
        if !node.descriptors.is_empty() && (has_changed || !is_being_written) {
            outdated.notices.push(Notice::Content(number.0));
        }
    }

    /// Compares `name` with the disk. Gives its node, if that still has the name and is visible.
    fn review_name(
        &mut self,
        folder: Option<&Found>,
        name: &Name,
        outdated: &mut Outdated,
    ) -> Option<INodeNo> {
        let cached = self.tree.nodes.child(name);
        let layer = cached.and_then(|it| self.tree.nodes.get(it).ok()).map(|node| &node.layer);
        if let Some(Layer::Substitute(_)) = layer {
            // Its name is never cached.
            return None;
        }
        let resource = folder.and_then(|folder| folder.resource.join(name.segment.as_str()).ok());
        let is_draft = resource.as_ref().is_some_and(|it| self.tree.overlay.draft(it).is_some());
        let file = folder.zip(resource.clone()).and_then(|(folder, resource)| match is_draft {
            true => self.tree.overlay.file(&Layer::Draft(resource)).ok()?,
            false => folder.file.below(name.segment.as_str()).ok()?,
        });
        let nodes = &mut self.tree.nodes;
        let number = file.as_ref().and_then(|file| nodes.known(&file.metadata));
        if number != cached {
            let moved_folder = number.filter(|it| nodes.get(*it).is_ok_and(Node::is_folder));
            outdated.moved_folders.extend(moved_folder.map(|number| (name.clone(), number)));
            if let Some(cached) = cached {
                nodes.lose_name(name);
                // A lookup that is under way can renew the name. The next `stat` then still asks.
                self.expire_attributes(cached);
                outdated.has_lost_names = true;
                outdated.expire(name);
            }
            return None;
        }
        let (resource, file, number) = (resource?, file?, number?);
        let is_observed = nodes.get_mut(number).and_then(|it| it.observe(&file.metadata)).is_ok();
        // With no process there is nobody to hide it from, and the next one may well see it.
        // An outage hides nothing either, and its end brings another review.
        let shows = || match is_draft {
            true => self.judge.shows_draft(&resource),
            false => self.judge.shows(&resource, &file.metadata),
        };
        let is_visible = !self.judge.is_attached() || shows().unwrap_or(true);
        if !is_observed || !is_visible {
            outdated.expire(name);
            return None;
        }
        Some(number)
    }

    pub(super) fn follow_moved_folders(&mut self, moved_folders: Vec<(Name, INodeNo)>) {
        for (name, number) in moved_folders {
            // The process may have moved it on meanwhile.
            let dentry = self.tree.dentry(name.folder, name.segment.as_str().as_ref());
            let file = dentry.and_then(|dentry| dentry.file()).ok().flatten();
            if file.and_then(|file| self.tree.nodes.known(&file.metadata)) == Some(number) {
                self.tree.nodes.add_name(&name, number);
                self.tree.nodes.has_moved_folder = true;
            }
        }
    }

    /// Has every cached listing dropped at its next open, and every cached name reviewed.
    pub(super) fn doubt_all_names(&mut self) {
        self.names_epoch = None;
        self.tree.nodes.all().filter(|node| node.is_folder()).for_each(|node| node.cached = None);
    }

    /// Cached pages and listings are read with no request, so they go when the right to them may have.
    pub(super) fn review_descriptors(&mut self) -> Vec<Notice> {
        let mut unreadable = HashSet::default();
        for (handle, number) in self.tree.descriptors.all() {
            let is_file = self.tree.descriptors.file(handle).is_ok();
            let is_readable = self.tree.find_open(handle).and_then(|it| self.judge.would_read(&it));
            if !is_file || !is_readable.unwrap_or(false) {
                unreadable.insert(number.0);
            }
        }
        unreadable.into_iter().map(Notice::Content).collect()
    }

    /// Has these nodes looked up and decided again before their next use.
    ///
    /// Before Linux 6.2 an expired name shows as deleted to a program that is using it. So a folder
    /// or an open file keeps its name if that still holds.
    pub(super) fn review_nodes(&mut self, numbers: &[INodeNo]) -> Outdated {
        let mut outdated = Outdated::default();
        for number in numbers {
            let Ok(node) = self.tree.nodes.get(*number) else { continue };
            let may_be_in_use = node.is_folder() || !node.descriptors.is_empty();
            for name in node.names.clone() {
                if !may_be_in_use {
                    outdated.expire(&name);
                    continue;
                }
                let folder = self.tree.find(name.folder).ok();
                self.review_name(folder.as_ref(), &name, &mut outdated);
            }
            if self.expire_attributes(*number) && may_be_in_use {
                outdated.notices.push(Notice::Content(number.0));
            }
        }
        outdated
    }
}
