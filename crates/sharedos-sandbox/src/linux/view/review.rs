//! Works out which of the operating system's caches have become wrong.
//!
//! The host reports the process's own changes along with everyone else's. They are told apart by
//! comparing the disk with the nodes, which the process's changes have already updated.

use foldhash::HashSet;
use fuser::INodeNo;
use nix::sys::inotify::{AddWatchFlags, InotifyEvent};
use sharedos_ports::Segment;

use super::nodes::Name;
use super::state::{Located, State};

/// How much is reviewed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// What the host has reported.
    Edits,
    /// That, and each open file.
    Descriptors,
    /// All that may be cached.
    Everything,
}

/// What the operating system must be told to drop.
#[derive(Default)]
pub(super) struct Outdated {
    pub(super) names: Vec<Name>,
    /// Their attributes, and their pages or listings.
    pub(super) nodes: HashSet<INodeNo>,
}

/// The entries of each folder that are to be compared with the disk.
type Suspects = foldhash::HashMap<INodeNo, HashSet<Segment>>;

impl State {
    pub(super) fn review(&mut self, events: Vec<InotifyEvent>, mut scope: Scope) -> Outdated {
        let mut outdated = Outdated::default();
        let mut suspects = Suspects::default();
        for event in events {
            if event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
                scope = Scope::Everything;
            }
            self.take_in(event, &mut suspects);
        }
        for (folder, segments) in suspects {
            self.review_folder(folder, segments, true, &mut outdated);
        }

        if std::mem::take(&mut self.nodes.has_moved_folder) || scope == Scope::Everything {
            let mut suspects = Suspects::default();
            for folder in self.nodes.all().filter(|node| node.is_folder()) {
                let segments = folder.children.keys().chain(&folder.absent).cloned();
                suspects.insert(folder.attributes.ino, segments.collect());
            }
            for (folder, segments) in suspects {
                outdated.nodes.insert(folder);
                self.review_folder(folder, segments, false, &mut outdated);
            }
        }

        if scope != Scope::Edits || !outdated.names.is_empty() {
            // Cached pages are read with no request, so they go when the right to read them does.
            for number in self.descriptors.open_files() {
                if !self.may_still_read(number) {
                    outdated.nodes.insert(number);
                }
            }
        }
        outdated
    }

    fn take_in(&mut self, event: InotifyEvent, suspects: &mut Suspects) {
        if event.mask.contains(AddWatchFlags::IN_IGNORED) {
            return self.nodes.watch_ended(event.wd);
        }
        let Some(folder) = self.nodes.watched_by(event.wd) else { return };
        let segments = suspects.entry(folder).or_default();
        let Some(segment) = event.name.and_then(|name| Segment::new(name.to_str()?).ok()) else {
            return;
        };
        segments.insert(segment.clone());
        if event.mask.contains(AddWatchFlags::IN_MOVED_FROM)
            && let Some(number) = self.nodes.child(&Name { folder, segment })
            && let Ok(node) = self.nodes.get_mut(number)
            && !node.expects_echo
        {
            // Wherever it went, it must not be judged by this name once it is deleted.
            node.last_resource = None;
        }
    }

    fn review_folder(
        &mut self,
        number: INodeNo,
        segments: HashSet<Segment>,
        is_reported: bool,
        outdated: &mut Outdated,
    ) {
        let folder = self.locate(number).ok();
        self.review_node(number, is_reported, outdated);
        for segment in segments {
            let name = Name { folder: number, segment };
            match folder.as_ref().map(|folder| self.review_name(folder, &name)) {
                Some(Finding::Absent) => {}
                Some(Finding::Same(file)) => self.review_node(file, is_reported, outdated),
                Some(Finding::Different) | None => {
                    outdated.nodes.insert(number);
                    outdated.names.push(name);
                }
            }
        }
    }

    /// Two edits within one tick of the clock can leave the same size and times, so a report that the
    /// process did not cause is believed even if nothing differs.
    fn review_node(&mut self, number: INodeNo, is_reported: bool, outdated: &mut Outdated) {
        let Ok(node) = self.nodes.get_mut(number) else { return };
        let is_hosts_edit = is_reported && !std::mem::take(&mut node.expects_echo);
        if node.is_outdated || is_hosts_edit {
            outdated.nodes.insert(number);
        }
    }

    fn review_name(&mut self, folder: &Located, name: &Name) -> Finding {
        let cached = self.nodes.child(name);
        let Ok(Some(file)) = folder.held.below(name.segment.as_str()) else {
            if self.nodes.get(name.folder).is_ok_and(|node| node.absent.contains(&name.segment)) {
                return Finding::Absent;
            }
            self.nodes.remove_name(name);
            return Finding::Different;
        };
        let Some(number) = self.nodes.known(&file.metadata) else {
            self.nodes.remove_name(name);
            return Finding::Different;
        };
        let Ok(node) = self.nodes.get_mut(number) else { return Finding::Different };
        let is_observed = node.observe(&file.metadata).is_ok();
        if cached != Some(number) {
            // The host has moved or linked it here. A descriptor or a working folder follows it.
            self.nodes.has_moved_folder |= file.metadata.is_dir();
            self.nodes.add_name(name, number);
            return Finding::Different;
        }
        // With no process there is nobody to hide it from, and the next one may well see it.
        let is_visible = !self.judge.is_attached()
            || (folder.resource.join(name.segment.as_str()))
                .is_ok_and(|resource| self.judge.shows(&resource, &file.metadata));
        if is_observed && is_visible { Finding::Same(number) } else { Finding::Different }
    }
}

/// How an entry on the disk compares with what may be cached of it.
enum Finding {
    Absent,
    Same(INodeNo),
    Different,
}
