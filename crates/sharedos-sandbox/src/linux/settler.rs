//! Settles the drafts of a command's session: before it starts, whenever they go quiet, and as it ends.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_files::journal::{Drafts, EntryWriter, Settled, Signs, Standing, file_at};
use sharedos_kernel::{Answer, Process};
use sharedos_ports::{Action, Requirement};
use tokio::time::sleep;

use super::channel::blocking;
use crate::options::SandboxOptions;

/// Drafts are quiet once nothing about them has changed for this long.
const QUIET_SPELL: Duration = Duration::from_millis(250);

pub(super) struct Settler {
    drafts: Drafts,
    entry: Arc<EntryWriter>,
    process: Process,
    /// The host's own files, which change only on a person's word.
    own_files: Vec<PathBuf>,
    /// All that has been settled since the command began.
    settled: Mutex<Settled>,
}

impl Settler {
    /// Settles what earlier commands left. There are no drafts without a journal.
    pub(super) async fn start(
        options: &SandboxOptions,
        process: &Process,
        entry: &Arc<EntryWriter>,
    ) -> io::Result<Option<Arc<Self>>> {
        let (entry, process) = (Arc::clone(entry), process.clone());
        let own_files = options.read_only.clone();
        blocking(move || {
            let Some(drafts) = entry.drafts()? else { return Ok(None) };
            let settler = Self { drafts, entry, process, own_files, settled: Mutex::default() };
            settler.settle();
            Ok(Some(Arc::new(settler)))
        })
        .await
    }

    /// Settles after each spell of changes. It returns only if the runtime is shutting down.
    pub(super) async fn follow(self: &Arc<Self>) -> io::Result<()> {
        let (mut last, mut settled_at) = (None, None);
        loop {
            sleep(QUIET_SPELL).await;
            let now = Some(self.aside(Self::signs).await?);
            if now == last && now != settled_at {
                self.aside(Self::settle).await?;
                settled_at.clone_from(&now);
            }
            last = now;
        }
    }

    /// Call it once the command has ended, and before its entry is closed.
    pub(super) async fn finish(self: Arc<Self>) -> Settled {
        let last = |this: &Self| {
            this.settle();
            this.settled.lock().clone()
        };
        self.aside(last).await.unwrap_or_default()
    }

    /// The drafts, and the paths of those that were last found to need an approval. It blocks.
    pub(super) fn offered(&self) -> (Drafts, Vec<String>) {
        let settled = self.settled.lock();
        let paths = settled.with(Standing::Offered).map(|draft| draft.path.clone());
        (self.drafts.clone(), paths.collect())
    }

    async fn aside<T: Send + 'static>(self: &Arc<Self>, step: fn(&Self) -> T) -> io::Result<T> {
        let this = Arc::clone(self);
        blocking(move || Ok(step(&this))).await
    }

    fn signs(&self) -> Signs {
        self.drafts.signs(&self.settled.lock())
    }

    fn settle(&self) {
        let mut settled = self.settled.lock();
        match self.drafts.settle(&self.entry, &|path| self.is_protected(path)) {
            Ok(later) => settled.extend(later),
            Err(error) => tracing::warn!(%error, "the drafts cannot be settled"),
        }
    }

    /// Whether a rule keeps the actor from the file at `path`, and that is none of the host's own.
    fn is_protected(&self, path: &str) -> bool {
        let Some(file) = file_at(path) else { return false };
        let is_refused = |action| {
            let wanted = Requirement::new(file.clone(), Action::literal(action));
            self.process.is_against_policy(&wanted) == Answer::Yes
        };
        !self.own_files.contains(&self.drafts.root().join(path))
            && ["create", "replace", "delete"].into_iter().any(is_refused)
    }
}
