//! The one task that writes. Whatever is waiting when it becomes free shares the next commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sharedos_ports::{AuditEvent, EventId};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::db::{Durability, Pool, Row, Transaction, Value};
use super::unconfirmed::Unconfirmed;
use super::{Result, StoreError, chain};

const JOBS_PER_COMMIT: usize = 256;
/// For a whole batch, with its wait for the lock.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(30);
/// How soon an unsynced commit is synced.
const SYNC_DELAY: Duration = Duration::from_millis(200);

/// A transaction that several jobs share.
pub(super) struct Batch {
    pub(super) transaction: Transaction,
    /// As JSON. They join the chain just before the commit.
    events: Vec<String>,
    /// The ids of those among them that their caller may record again.
    appended: Vec<EventId>,
}

impl Batch {
    pub(super) async fn query(
        &mut self,
        sql: &'static str,
        values: Vec<Value>,
    ) -> Result<Vec<Row>> {
        self.transaction.query(sql, values).await
    }

    pub(super) fn record(&mut self, event: &AuditEvent) -> Result<()> {
        self.events.push(text_of(event)?);
        Ok(())
    }
}

fn text_of(event: &AuditEvent) -> Result<String> {
    serde_json::to_string(event).map_err(StoreError::unavailable)
}

type Work = Box<dyn FnOnce(&mut Batch) -> BoxFuture<'_, Result<()>> + Send>;

struct Job {
    work: Work,
    durability: Durability,
    committed: oneshot::Sender<Result<()>>,
}

#[derive(Debug, Clone)]
pub(super) struct Writer {
    pub(super) pool: Pool,
    jobs: mpsc::Sender<Job>,
    has_failed: Arc<AtomicBool>,
    unconfirmed: Arc<Unconfirmed>,
    durability: Durability,
}

impl Writer {
    pub(super) fn start(pool: Pool) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel(4 * JOBS_PER_COMMIT);
        let (has_failed, unconfirmed) = Default::default();
        pool.spawn(serve(
            pool.clone(),
            waiting,
            Arc::clone(&has_failed),
            Arc::clone(&unconfirmed),
        ))?;
        Ok(Self { pool, jobs, has_failed, unconfirmed, durability: Durability::Synced })
    }

    /// The same writer, for jobs that do not wait for the disk.
    pub(super) fn unsynced(&self) -> Self {
        Self { durability: Durability::Written, ..self.clone() }
    }

    /// Whether the last commit failed.
    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    /// Adds `events` to the chain, except those that an unconfirmed earlier attempt has stored.
    pub(super) async fn append(&self, events: &[AuditEvent]) -> Result<()> {
        let ids: Vec<_> = events.iter().map(|event| event.id).collect();
        let texts: Vec<_> = events.iter().map(text_of).collect::<Result<_>>()?;
        let unconfirmed = Arc::clone(&self.unconfirmed);
        let written = self.write(move |batch| {
            Box::pin(async move {
                let stored = unconfirmed.stored(&ids, &mut batch.transaction).await?;
                for (id, text) in ids.into_iter().zip(texts).filter(|(id, _)| !stored.contains(id))
                {
                    batch.appended.push(id);
                    batch.events.push(text);
                }
                Ok(())
            })
        });
        written.await?;
        self.unconfirmed.confirm(events.iter().map(|event| event.id));
        Ok(())
    }

    /// Runs one statement with each list of values.
    pub(super) async fn execute(&self, sql: &'static str, each: Vec<Vec<Value>>) -> Result<()> {
        let written = self.write(move |batch| {
            Box::pin(async move {
                for values in each {
                    batch.query(sql, values).await?;
                }
                Ok(())
            })
        });
        written.await
    }

    /// Runs `work` with every other writer shut out, and returns once it is committed.
    ///
    /// A failure of the database undoes the whole batch. Any other error is this job's alone and
    /// undoes nothing, so `work` must make all its checks before its first change.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Batch) -> BoxFuture<'_, Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        let (committed, done) = oneshot::channel();
        let work: Work = Box::new(|batch| {
            Box::pin(async {
                match work(batch).await {
                    Err(error @ StoreError::Unavailable(_)) => return Err(error),
                    result => drop(answer.send(result)),
                }
                Ok(())
            })
        });
        let stopped = || StoreError::unavailable("its writer has stopped");
        let job = Job { work, durability: self.durability, committed };
        self.jobs.send(job).await.map_err(|_| stopped())?;
        done.await.map_err(|_| stopped())??;
        answered.await.map_err(|_| stopped())?
    }
}

async fn serve(
    pool: Pool,
    mut waiting: mpsc::Receiver<Job>,
    has_failed: Arc<AtomicBool>,
    unconfirmed: Arc<Unconfirmed>,
) {
    let mut jobs = Vec::new();
    let mut sync_at = None;
    loop {
        if sync_at.take_if(|at| *at <= Instant::now()).is_some() && pool.sync().is_err() {
            has_failed.store(true, Ordering::Relaxed);
        }
        let receiving = waiting.recv_many(&mut jobs, JOBS_PER_COMMIT);
        let received = match sync_at {
            Some(at) => tokio::time::timeout_at(at, receiving).await,
            None => Ok(receiving.await),
        };
        match received {
            Ok(0) => break,
            Ok(_) => {}
            Err(_time_to_sync) => continue,
        }
        let durability = jobs.iter().map(|job| job.durability).fold(Durability::Written, Ord::max);
        if durability == Durability::Written {
            sync_at.get_or_insert_with(|| Instant::now() + SYNC_DELAY);
        }
        let mut replies = Vec::new();
        let committing =
            commit(&pool, &unconfirmed, durability, &mut jobs, &mut waiting, &mut replies);
        let result = tokio::time::timeout(COMMIT_TIMEOUT, committing).await;
        let result = result.unwrap_or_else(|late| Err(StoreError::unavailable(late)));
        has_failed.store(result.is_err(), Ordering::Relaxed);
        for reply in replies.into_iter().chain(jobs.drain(..).map(|job| job.committed)) {
            drop(reply.send(result.clone()));
        }
    }
    if sync_at.is_some() {
        drop(pool.sync());
    }
}

/// Does `jobs` in one transaction. Each that is begun moves to `replies`.
async fn commit(
    pool: &Pool,
    unconfirmed: &Unconfirmed,
    durability: Durability,
    jobs: &mut Vec<Job>,
    waiting: &mut mpsc::Receiver<Job>,
    replies: &mut Vec<oneshot::Sender<Result<()>>>,
) -> Result<()> {
    let transaction = pool.begin(durability).await?;
    let mut batch = Batch { transaction, events: Vec::new(), appended: Vec::new() };
    // Those that came while the lock was awaited need not wait for another sync.
    if durability == Durability::Synced {
        jobs.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(JOBS_PER_COMMIT));
    }
    // Taken one by one, oldest first, so that after a failure the rest are still here.
    jobs.reverse();
    while let Some(Job { work, committed, .. }) = jobs.pop() {
        // A caller that gave up has been told that nothing happened.
        if !committed.is_closed() {
            replies.push(committed);
            work(&mut batch).await?;
        }
    }
    if !batch.events.is_empty() {
        let head = chain::append(&mut batch.transaction, batch.events).await?;
        unconfirmed.note(&batch.appended, head);
    }
    batch.transaction.commit().await
}
