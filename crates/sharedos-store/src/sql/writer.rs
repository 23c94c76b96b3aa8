//! The one task that writes. Whatever is waiting when it becomes free shares the next commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sharedos_ports::AuditEvent;
use tokio::sync::{mpsc, oneshot};

use super::db::{Pool, Row, Transaction, Value};
use super::{Result, StoreError, chain};

const JOBS_PER_COMMIT: usize = 256;
/// After this long, a database that has gone silent is given up on, so that it can be dialled anew.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(30);

/// A transaction that several jobs share.
pub(super) struct Batch {
    pub(super) transaction: Transaction,
    /// As JSON. They join the chain just before the commit.
    pub(super) events: Vec<String>,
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
        self.events.push(serde_json::to_string(event).map_err(StoreError::unavailable)?);
        Ok(())
    }
}

type Work = Box<dyn FnOnce(&mut Batch) -> BoxFuture<'_, Result<()>> + Send>;

struct Job {
    work: Work,
    committed: oneshot::Sender<Result<()>>,
}

#[derive(Debug, Clone)]
pub(super) struct Writer {
    pub(super) pool: Pool,
    jobs: mpsc::Sender<Job>,
    has_failed: Arc<AtomicBool>,
}

impl Writer {
    pub(super) fn start(pool: Pool) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel(4 * JOBS_PER_COMMIT);
        let has_failed = Arc::default();
        pool.spawn(serve(pool.clone(), waiting, Arc::clone(&has_failed)))?;
        Ok(Self { pool, jobs, has_failed })
    }

    /// Whether the last commit failed.
    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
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

    /// Runs `work` with every other writer shut out, and returns once it is on disk.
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
        self.jobs.send(Job { work, committed }).await.map_err(|_| stopped())?;
        done.await.map_err(|_| stopped())??;
        answered.await.map_err(|_| stopped())?
    }
}

async fn serve(pool: Pool, mut waiting: mpsc::Receiver<Job>, has_failed: Arc<AtomicBool>) {
    let mut jobs = Vec::new();
    while waiting.recv_many(&mut jobs, JOBS_PER_COMMIT).await > 0 {
        let mut replies = Vec::new();
        let commit = async {
            let mut batch = Batch { transaction: pool.begin().await?, events: Vec::new() };
            // Those that came while the lock was awaited need not wait for another commit.
            jobs.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(JOBS_PER_COMMIT));
            // Taken one by one, oldest first, so that after a failure the rest are still here.
            jobs.reverse();
            while let Some(Job { work, committed }) = jobs.pop() {
                // A caller that gave up has been told that nothing happened.
                if !committed.is_closed() {
                    replies.push(committed);
                    work(&mut batch).await?;
                }
            }
            chain::append(&mut batch.transaction, batch.events).await?;
            batch.transaction.commit().await
        };
        let result = tokio::time::timeout(COMMIT_TIMEOUT, commit).await;
        let result = result.unwrap_or_else(|late| Err(StoreError::unavailable(late)));
        has_failed.store(result.is_err(), Ordering::Relaxed);
        for reply in replies.into_iter().chain(jobs.drain(..).map(|job| job.committed)) {
            drop(reply.send(result.clone()));
        }
    }
}
