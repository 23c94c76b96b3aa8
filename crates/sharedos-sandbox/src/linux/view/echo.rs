//! Lets the file watchers inside hear of the host's edits.
//!
//! Linux raises an inotify event only for a change that is made through the mount. So a
//! [helper](crate::linux::helper::echo) makes each edit again there. Its requests get the answers that
//! a real change would, and never reach the disk, the kernel's decisions or the journal.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use fuser::{FileAttr, FileType, Generation, INodeNo};
use parking_lot::Mutex;
use rustix::io::Errno;

use super::judge::Act;
use super::lookup::Lookup;
use super::nodes::Name;
use super::overlay::Layer;
use super::sight::{Seen, Sight};
use super::state::State;
use super::tree::Thread;
use crate::linux::channel::Channel;
use crate::linux::helper::{self, echo::Gesture, echo::Step};

/// Further edits go untold, as they do when inotify's own queue is full.
const MAX_WAITING: usize = 16_384;
/// Stands for a removed file whose node has been forgotten.
const NO_NODE: INodeNo = INodeNo(u64::MAX);

/// How a helper reaches a view's mount.
pub(crate) struct Entrance {
    pub(crate) helper: PathBuf,
    pub(crate) namespaces: Vec<OwnedFd>,
    pub(crate) mount: PathBuf,
}

/// A node that had a name. Watchers may still be watching it.
#[derive(Clone, Copy)]
pub(super) struct Former {
    number: INodeNo,
    generation: Generation,
    is_folder: bool,
}

#[derive(Clone)]
enum Edit {
    Made(Name),
    Changed(Name),
    Removed(Name, Former),
}

#[derive(Default)]
pub(super) struct Echoes {
    waiting: Option<SyncSender<Edit>>,
    helper: Option<Thread>,
    /// What the helper is repeating now.
    current: Option<Edit>,
}

impl Echoes {
    pub(super) fn stop(&mut self) {
        self.waiting = None;
    }

    pub(super) fn come_from(&self, thread: Thread) -> bool {
        self.helper == Some(thread)
    }

    pub(super) fn end_pretence(&mut self) {
        self.current = None;
    }

    fn add(&self, edit: Edit) {
        self.waiting.iter().for_each(|waiting| drop(waiting.try_send(edit.clone())));
    }
}

/// Echoes until [`Echoes::stop`]. The helper is started for the first edit.
pub(super) fn start(state: &Arc<Mutex<State>>, entrance: Entrance) -> io::Result<()> {
    let (waiting, edits) = sync_channel(MAX_WAITING);
    state.lock().echoes.waiting = Some(waiting);
    let state = Arc::clone(state);
    thread::Builder::new().name("view-echo".into()).spawn(move || {
        let mut steps = edits.iter().filter_map(|edit| state.lock().begin_echo(edit)).peekable();
        while steps.peek().is_some() {
            if let Err(error) = repeat(&state, &entrance, &mut steps) {
                tracing::debug!(%error, "file watchers in the sandbox have missed an edit");
                steps.next();
            }
        }
    })?;
    Ok(())
}

/// Starts a helper, and has it take the `steps`.
fn repeat(
    state: &Mutex<State>,
    entrance: &Entrance,
    steps: impl Iterator<Item = Step>,
) -> io::Result<()> {
    let (channel, theirs) = Channel::pair()?;
    let mut helper = helper::command(&entrance.helper, helper::echo::STAGE)?
        .stdin(theirs)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    state.lock().echoes.helper = Some(Thread(helper.id()));
    let converse = || {
        let namespaces: Vec<_> = entrance.namespaces.iter().map(AsFd::as_fd).collect();
        channel.send(&entrance.mount.as_os_str(), &namespaces)?;
        for step in steps {
            channel.send(&step, &[])?;
            channel.receive::<()>()?;
        }
        Ok(())
    };
    let outcome = converse();
    channel.close();
    // Until it is gone, its requests must not be taken for real ones.
    helper.wait()?;
    state.lock().echoes.helper = None;
    outcome
}

impl State {
    /// The node that has `name`, before the host's edits to that are taken in.
    pub(super) fn holder_of(&self, name: &Name) -> Option<Former> {
        let number = self.tree.nodes.child(name)?;
        let node = self.tree.nodes.get(number).ok()?;
        Some(Former { number, generation: node.generation, is_folder: node.is_folder() })
    }

    /// Echoes what the host has done to a reported name, which has since been reviewed. What the
    /// process did itself leaves no difference, and Linux has told of it already.
    pub(super) fn echo(&mut self, name: Name, before: Option<Former>, is_new: bool) {
        if !self.judge.is_attached() {
            return;
        }
        if let Some(number) = self.tree.nodes.child(&name) {
            let node = self.tree.nodes.get_mut(number);
            if node.is_ok_and(|it| std::mem::take(&mut it.is_unheard) && !it.is_folder()) {
                self.echoes.add(Edit::Changed(name));
            }
            return;
        }
        if let Some(former) = before {
            self.echoes.add(Edit::Removed(name.clone(), former));
        }
        if is_new {
            self.echoes.add(Edit::Made(name.clone()));
        }
        self.echoes.add(Edit::Changed(name));
    }

    /// Gives what the helper is to do, if the process may know of the edit.
    fn begin_echo(&mut self, edit: Edit) -> Option<Step> {
        let (Edit::Made(name) | Edit::Changed(name) | Edit::Removed(name, _)) = &edit;
        let mut path = self.tree.nodes.path(name)?;
        let mut last = path.pop()?.to_string();
        let dentry = self.dentry(name.folder, last.as_ref()).ok()?;
        if self.direct.iter().any(|folder| dentry.resource.path.starts_with(folder)) {
            // The process has that folder itself, with its events.
            return None;
        }

        // Anyone can watch a folder, so an event must say no more than a listing that is free to have.
        let folder = self.tree.find(name.folder).ok()?.resource;
        let may_list = self.judge.would(Act::List, &folder).ok()?
            && !self.judge.is_labelled(Act::List, &folder).ok()?;
        let is_known = self.tree.nodes.child(name).is_some();
        let gesture = match (&edit, self.see(&dentry).ok()?) {
            (_, Sight::Shown(Seen { layer: Layer::Substitute(_), .. })) => return None,
            (Edit::Changed(_), Sight::Shown(_)) if is_known => Gesture::Touch,
            _ if !may_list || !self.judge.may_name(&dentry.resource).ok()? => return None,
            (Edit::Removed(_, former), _) if former.is_folder => {
                // Linux would take the folder for dead, even if it has only been moved.
                last = ".".into();
                Gesture::Touch
            }
            (Edit::Removed(..), _) => Gesture::Remove,
            (Edit::Made(_), Sight::Shown(it)) if it.file.metadata.is_dir() => Gesture::MakeFolder,
            (Edit::Made(_), Sight::Shown(it)) if it.file.metadata.is_file() => Gesture::MakeFile,
            (Edit::Changed(_), Sight::Shown(_)) => Gesture::Touch,
            _ => return None,
        };
        self.echoes.current = Some(edit);
        let folder = path.iter().fold(".".to_owned(), |path, part| format!("{path}/{part}"));
        Some(Step { gesture, folder, name: last })
    }

    /// Answers the helper's lookup of the name that it is repeating an edit to, as of before the edit.
    pub(super) fn look_up_before_edit(
        &mut self,
        folder: INodeNo,
        segment: &OsStr,
    ) -> Option<io::Result<Lookup>> {
        let is_asked = |name: &Name| name.folder == folder && segment == name.segment.as_str();
        match self.echoes.current.as_ref()? {
            Edit::Made(name) if is_asked(name) && self.tree.nodes.child(name).is_none() => {
                Some(Err(Errno::NOENT.into()))
            }
            Edit::Removed(name, former) if is_asked(name) => Some(self.revive(*former, folder)),
            _ => None,
        }
    }

    /// The answer is not cached, so nobody else comes by the name to the node.
    fn revive(&mut self, former: Former, folder: INodeNo) -> io::Result<Lookup> {
        let like_folder = self.tree.nodes.get(folder)?.attributes;
        let (attributes, generation) = match self.tree.nodes.get_mut(former.number) {
            Ok(node) if node.generation == former.generation => {
                node.lookups += 1;
                (node.attributes, node.generation)
            }
            _ => (
                FileAttr { ino: NO_NODE, kind: FileType::RegularFile, ..like_folder },
                Generation(0),
            ),
        };
        Ok(Lookup {
            attributes: FileAttr { nlink: attributes.nlink.max(1), ..attributes },
            generation,
            attribute_lifetime: Duration::ZERO,
            lifetime: Duration::ZERO,
        })
    }
}
