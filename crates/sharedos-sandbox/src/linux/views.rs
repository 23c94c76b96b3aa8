//! The mounted views of a project, which are kept warm from one command to the next.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sharedos_files::Files;
use sharedos_files::journal::EntryWriter;
use sharedos_ports::{AccessContext, ResourcePath, ResourceRef, Segment};

use super::barrier::Barrier;
use super::mount::Mounts;
use super::view::{View, ViewSpec};
use crate::error::Error;
use crate::options::SandboxOptions;
use crate::worktree::common_git_folder;

const MAX_IDLE: usize = 4;
/// An idle view holds memory, and watches that the user's editor may need.
const MAX_IDLE_TIME: Duration = Duration::from_mins(5);

/// The root and, for a linked worktree, git's common folder. One process uses them at a time, so
/// that every access has one author.
pub(super) struct Views {
    /// Whose they are. What the system has cached in them was decided for this context.
    context: AccessContext,
    views: Vec<View>,
    pub(super) mounts: Mounts,
}

impl Views {
    pub(super) async fn mount(
        options: &SandboxOptions,
        (root, files): &(PathBuf, Files),
        context: &AccessContext,
    ) -> Result<Self, Error> {
        let mut folders = vec![(root.clone(), ResourcePath::default())];
        folders.extend(common_git_folder(root).map(|it| (it, [Segment::literal(".git")].into())));
        let targets = folders.iter().map(|(folder, _)| folder.clone()).collect();
        let (mounts, devices) = Mounts::new(&options.helper, targets).await?;

        let mut views = Vec::new();
        for ((folder, base), device) in folders.into_iter().zip(devices) {
            let spec = ViewSpec {
                folder,
                base,
                helper: options.helper.clone(),
                files: files.clone(),
                never_visible: options.never_visible.clone(),
                read_only: options.read_only.clone(),
                direct: options.direct.clone(),
            };
            views.push(View::serve(device, spec)?);
        }
        Ok(Self { context: context.clone(), views, mounts })
    }

    /// It blocks, as do the next two.
    pub(super) fn attach(
        &self,
        barrier: &Arc<Barrier>,
        entry: &Arc<EntryWriter>,
    ) -> io::Result<()> {
        self.views.iter().try_for_each(|view| view.attach(Arc::clone(barrier), Arc::clone(entry)))
    }

    pub(super) fn authority_changed(&self) -> io::Result<()> {
        self.views.iter().try_for_each(View::authority_changed)
    }

    /// Gives the files to which a write of the process was lost.
    pub(super) fn detach(&self) -> Vec<ResourceRef> {
        self.views.iter().flat_map(View::detach).collect()
    }

    fn are_for(&self, other: &AccessContext) -> bool {
        let own = &self.context;
        own.namespace_id == other.namespace_id
            && own.actor == other.actor
            && own.authority == other.authority
            && own.owner == other.owner
            && own.purpose == other.purpose
            && own.session == other.session
    }
}

/// Views that no process is using, oldest first, each with the time until which it is kept.
#[derive(Default)]
pub(crate) struct IdleViews(Mutex<VecDeque<(Arc<Views>, Instant)>>);

impl IdleViews {
    pub(super) fn take(&self, context: &AccessContext) -> Option<Arc<Views>> {
        let mut idle = self.0.lock();
        let position = idle.iter().rposition(|(views, _)| views.are_for(context))?;
        idle.remove(position).map(|(views, _)| views)
    }

    /// It blocks if it has to unmount the oldest.
    pub(super) fn keep(self: &Arc<Self>, views: Arc<Views>) {
        self.0.lock().push_back((views, Instant::now() + MAX_IDLE_TIME));
        self.trim();
        let later = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(MAX_IDLE_TIME).await;
            tokio::task::spawn_blocking(move || later.upgrade().inspect(|idle| idle.trim()));
        });
    }

    fn trim(&self) {
        let mut idle = self.0.lock();
        let expired = idle.partition_point(|(_, until)| *until <= Instant::now());
        let surplus = idle.len().saturating_sub(MAX_IDLE);
        let unmounted: Vec<_> = idle.drain(..expired.max(surplus)).collect();
        drop(idle);
        drop(unmounted);
    }
}
