//! Hands a session's drafts to the host, which asks a person: after a quiet minute, and at the end.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use sharedos_files::journal::Drafts;
use sharedos_kernel::Process;
use sharedos_ports::Receipt;
use tokio::time::{Instant, sleep};

use super::channel::blocking;
use super::settler::Settler;
use crate::start::OnDrafts;

const QUIET_SPELL: Duration = Duration::from_mins(1);
const TIME_BETWEEN_LOOKS: Duration = Duration::from_secs(5);

pub(super) struct Offering {
    pub(super) on_drafts: OnDrafts,
    pub(super) settler: Arc<Settler>,
    pub(super) process: Process,
}

impl Offering {
    /// Offers the drafts each time that they have changed and then been left alone.
    pub(super) async fn follow(&self) -> Infallible {
        let (mut last, mut due) = (Vec::new(), None);
        loop {
            sleep(TIME_BETWEEN_LOOKS).await;
            let look = self.aside(|drafts, paths| {
                let offered = paths.iter().filter_map(|path| drafts.get(path).ok()?);
                Vec::from_iter(offered.map(|draft| (drafts.changed_at(&draft), draft.path)))
            });
            let Some(now) = look.await else { continue };
            if now != last {
                (last, due) = (now, Some(Instant::now() + QUIET_SPELL));
            } else if due.take_if(|due| *due <= Instant::now()).is_some() {
                self.offer().await;
            }
        }
    }

    /// Call it after the last settling. It gives the requests that the agent should hear of.
    pub(super) async fn finish(self) -> Vec<Receipt> {
        let rejected = self.aside(|drafts, _| drafts.take_rejection()).await.flatten();
        rejected.into_iter().chain(self.offer().await).collect()
    }

    async fn offer(&self) -> Option<Receipt> {
        let (drafts, paths) = self.aside(|drafts, paths| (drafts, paths)).await?;
        (self.on_drafts)(drafts, paths, self.process.context().clone()).await
    }

    /// Gives `step` the drafts and the paths of those that need an approval, where it may block.
    async fn aside<T: Send + 'static>(&self, step: fn(Drafts, Vec<String>) -> T) -> Option<T> {
        let settler = Arc::clone(&self.settler);
        let taken = blocking(move || {
            let (drafts, paths) = settler.offered();
            io::Result::Ok(step(drafts, paths))
        });
        taken.await.ok()
    }
}
