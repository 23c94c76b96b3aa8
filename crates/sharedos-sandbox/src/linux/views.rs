//! The mounted views of a project, which are kept warm from one command to the next.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sharedos_files::Files;
use sharedos_files::journal::{Drafts, EntryWriter, OuterRepository, file_at};
use sharedos_kernel::{Answer, Process};
use sharedos_ports::{AccessContext, Digest, ResourcePath, ResourceRef, Segment};

use super::barrier::Barrier;
use super::mount::Mounts;
use super::rest_of_tree::RestOfTree;
use super::view::{Act, Entrance, View, ViewSpec};
use crate::error::Error;
use crate::options::SandboxOptions;
use crate::worktree::borrowed_objects;

const ALTERNATES: &str = ".git/objects/info/alternates";
const MAX_IDLE: usize = 4;
/// An idle view holds memory, and watches that the user's editor may need.
const MAX_IDLE_TIME: Duration = Duration::from_mins(5);

/// The root, and the parts of its repository that lie outside it. One process uses them at a time, so
/// that every access has one author.
pub(super) struct Views {
    /// Whose they are. What the system has cached in them was decided for this context.
    context: AccessContext,
    views: Vec<View>,
    pub(super) mounts: Mounts,
    pub(super) repository: Option<OuterRepository>,
    /// The folders of other repositories' objects, which must be mounted read-only.
    pub(super) borrowed: Vec<PathBuf>,
    /// Present if the root is a subfolder of its work tree.
    pub(super) rest_of_tree: Option<RestOfTree>,
}

impl Views {
    pub(super) async fn mount(
        options: &SandboxOptions,
        (root, files): &(PathBuf, Files),
        process: &Process,
    ) -> Result<Self, Error> {
        let repository = options.outer_repository();
        let git_folder = repository.as_ref().map(|it| it.folder.clone());
        let mut borrowed =
            borrowed_objects(git_folder.as_ref().unwrap_or(&root.join(".git")), root);
        if !borrowed.is_empty() && !do_rules_protect_alternates(process) {
            tracing::warn!(
                "git's borrowed objects are left out, since no rule refuses a change to \
                 {ALTERNATES}; add the rule for `@git-programs`"
            );
            borrowed.clear();
        }
        let [git, objects] = [".git", "objects"].map(Segment::literal);
        let mut folders = vec![(root.clone(), ResourcePath::default())];
        folders.extend(git_folder.map(|it| (it, [git.clone()].into())));
        folders
            .extend(borrowed.iter().map(|it| (it.clone(), [git.clone(), objects.clone()].into())));

        let above = repository.as_ref().filter(|it| it.top != *root);
        let targets = folders.iter().map(|(folder, _)| folder).chain(above.map(|it| &it.top));
        let (mounts, mut devices) =
            Mounts::new(&options.helper, targets.cloned().collect()).await?;
        let rest_of_tree = above.and_then(|it| Some(RestOfTree::serve(devices.pop()?, it)));
        let rest_of_tree = rest_of_tree.transpose()?;

        let substitutes = format!("{:.32}", Digest::of_bytes(root.as_os_str().as_encoded_bytes()));
        let mut views = Vec::new();
        for ((folder, base), device) in folders.into_iter().zip(devices) {
            let spec = ViewSpec {
                folder,
                base,
                project: (root.clone(), repository.clone()),
                substitutes: options.homes.join("substitutes").join(&substitutes),
                helper: options.helper.clone(),
                files: files.clone(),
                never_visible: options.never_visible.clone(),
                read_only: options.read_only.clone(),
                direct: options.direct.clone(),
            };
            let view = View::serve(device, spec)?;
            view.echo_through(Entrance {
                helper: options.helper.clone(),
                namespaces: mounts
                    .namespaces()
                    .iter()
                    .map(OwnedFd::try_clone)
                    .collect::<io::Result<_>>()?,
                mount: mounts.source(views.len()),
            })?;
            views.push(view);
        }
        let context = process.context().clone();
        Ok(Self { context, views, mounts, repository, borrowed, rest_of_tree })
    }

    /// It blocks, as do the next two.
    pub(super) fn attach(
        &self,
        barrier: &Arc<Barrier>,
        entry: &Arc<EntryWriter>,
        drafts: Option<&Drafts>,
    ) -> io::Result<()> {
        self.rest_of_tree.iter().for_each(|rest| rest.attach(Some(Arc::clone(barrier))));
        let attach = |view: &View| view.attach(barrier.clone(), entry.clone(), drafts.cloned());
        self.views.iter().try_for_each(attach)
    }

    pub(super) fn authority_changed(&self) -> io::Result<()> {
        self.views.iter().try_for_each(View::authority_changed)
    }

    /// Gives the files to which a write of the process was lost.
    pub(super) fn detach(&self) -> Vec<ResourceRef> {
        self.rest_of_tree.iter().for_each(|rest| rest.attach(None));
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

/// Whoever could write that list, or point `.git` at another, could name any repository of the
/// machine and then read it.
fn do_rules_protect_alternates(process: &Process) -> bool {
    [ALTERNATES, ".git"].into_iter().filter_map(file_at).all(|file| {
        let is_refused = |act: Act| process.is_against_policy(&act.on(&file)) == Answer::Yes;
        [Act::Create, Act::Replace, Act::Append].into_iter().all(is_refused)
    })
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
