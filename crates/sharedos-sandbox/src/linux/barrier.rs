//! What must happen between a new label and the first byte that bears it.
//!
//! A write to a file or a connection needs nothing here, since each is checked as it is made. What
//! remains is all that a process can use without asking: cached pages, and direct folders.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use sharedos_kernel::Process;
use sharedos_ports::ResourcePath;

use super::channel::blocking;
use super::git_gate::GitGate;
use super::pause::{PATIENCE, Pause};
use super::project;
use super::views::Views;

pub(crate) struct Barrier {
    pub(super) process: Process,
    pub(super) pause: Pause,
    pub(super) git: GitGate,
    /// They hold the barrier in turn.
    views: Weak<Views>,
    direct_folders: Vec<ResourcePath>,
    /// How many labels the last review took in. Those of a process only grow.
    labels_reviewed: AtomicUsize,
}

impl Barrier {
    /// The views and folders were settled when the process had `labels_reviewed` labels.
    pub(super) fn new(
        process: Process,
        git: GitGate,
        views: Weak<Views>,
        direct_folders: Vec<ResourcePath>,
        labels_reviewed: usize,
    ) -> Arc<Self> {
        let labels_reviewed = AtomicUsize::new(labels_reviewed);
        let pause = Pause::new(process.clone(), PATIENCE);
        Arc::new(Self { process, pause, git, views, direct_folders, labels_reviewed })
    }

    #[cfg(test)]
    pub(super) fn of_process_alone(process: &Process) -> Arc<Self> {
        Self::with_patience(process, std::time::Duration::ZERO, Vec::new())
    }

    #[cfg(test)]
    pub(super) fn with_patience(
        process: &Process,
        patience: std::time::Duration,
        direct_folders: Vec<ResourcePath>,
    ) -> Arc<Self> {
        Arc::new(Self {
            process: process.clone(),
            pause: Pause::new(process.clone(), patience),
            git: GitGate::default(),
            views: Weak::new(),
            direct_folders,
            labels_reviewed: AtomicUsize::new(0),
        })
    }

    /// Whether all has been decided under the labels that the process has now.
    pub(super) fn is_clear(&self) -> bool {
        self.labels_reviewed.load(Ordering::Acquire) >= self.process.session_labels().len()
    }

    /// Decides again on the views and the direct folders. It fails if such a folder is lost, since
    /// nothing but ending the process takes that away.
    ///
    /// It blocks on requests that the views have yet to answer, so their own threads must not call it.
    pub(super) fn review(&self) -> io::Result<()> {
        let labels = self.process.session_labels().len();
        if let Some(views) = self.views.upgrade() {
            views.authority_changed()?;
        }
        for folder in &self.direct_folders {
            if !project::may_use_directly(&self.process, folder)? {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
        }
        self.labels_reviewed.fetch_max(labels, Ordering::AcqRel);
        Ok(())
    }

    /// Returns once something with the process's labels may be handed to it.
    pub(super) async fn pass(self: &Arc<Self>) -> io::Result<()> {
        if self.is_clear() {
            return Ok(());
        }
        self.review_patiently().await
    }

    /// As [`review`](Self::review), waiting out an outage.
    pub(super) async fn review_patiently(self: &Arc<Self>) -> io::Result<()> {
        let review = || {
            let barrier = Arc::clone(self);
            blocking(move || barrier.review())
        };
        self.pause.retry(review).await
    }
}
