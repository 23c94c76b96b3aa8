//! Brings a process's changes from its entry of the journal to the record.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sharedos_files::Files;
use sharedos_files::journal::{Author, Changed, EntryWriter, OuterRepository, file_at};
use sharedos_kernel::Process;
use sharedos_ports::{AuditEvent, ReasonCode};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::channel::blocking;
use super::view::Act;
use crate::OUTSIDE_THE_ROOT;

const INTERVAL: Duration = Duration::from_millis(500);
/// An event can name hundreds of files.
const EVENTS_PER_WRITE: usize = 16;

pub(super) struct Recorder {
    pub(super) entry: Arc<EntryWriter>,
    process: Process,
    task: JoinHandle<io::Result<()>>,
    /// Dropping it tells the task that the process has ended.
    running: DropGuard,
}

impl Recorder {
    pub(super) fn start(
        process: &Process,
        (root, files): &(PathBuf, Files),
        repository: Option<OuterRepository>,
    ) -> Self {
        let author = Author::of_process(process.start_event());
        let entry = Arc::new(files.begin_entry(author, root.clone(), repository));
        let ended = CancellationToken::new();
        let task = tokio::spawn(keep_recording(process.clone(), Arc::clone(&entry), ended.clone()));
        Self { entry, process: process.clone(), task, running: ended.drop_guard() }
    }

    /// Records the last changes. While the record is down, they are left in the journal instead.
    pub(super) async fn finish(self) -> Option<Changed> {
        let Self { entry, process, mut task, running } = self;
        drop(running);
        while timeout(2 * INTERVAL, &mut task).await.is_err() {
            if process.is_record_down() {
                task.abort();
            }
        }
        let changed = blocking(move || entry.finish()).await;
        changed.inspect_err(|error| tracing::warn!(%error, "the journal cannot be written")).ok()?
    }
}

async fn keep_recording(
    process: Process,
    entry: Arc<EntryWriter>,
    ended: CancellationToken,
) -> io::Result<()> {
    while ended.run_until_cancelled(sleep(INTERVAL)).await.is_some() {
        // A journal that cannot be written refuses changes meanwhile, and gets another try.
        drop(record(&process, &entry, EntryWriter::due).await);
    }
    while record(&process, &entry, EntryWriter::remaining).await? {}
    Ok(())
}

/// Records the events that `take` gives, and says whether there were any. What the journal has
/// refused goes on the record too.
async fn record(
    process: &Process,
    entry: &Arc<EntryWriter>,
    take: fn(&EntryWriter) -> io::Result<Vec<AuditEvent>>,
) -> io::Result<bool> {
    let taken_from = Arc::clone(entry);
    let refused_to = process.clone();
    let events = blocking(move || {
        for file in taken_from.take_refused_outside_the_root().iter().filter_map(|it| file_at(it)) {
            refused_to.refuse(&Act::Replace.on(&file), ReasonCode::custom(OUTSIDE_THE_ROOT));
        }
        take(&taken_from)
    });
    let events = events.await?;
    if events.is_empty() {
        return Ok(false);
    }
    for batch in events.chunks(EVENTS_PER_WRITE) {
        process.record(batch.to_vec()).await;
    }
    let entry = Arc::clone(entry);
    blocking(move || entry.recorded()).await.map(|()| true)
}
