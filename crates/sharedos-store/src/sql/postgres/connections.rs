//! The connections to a server, of which only those that have just answered are used again.
//!
//! sqlx's own pool pings each connection that it takes back, with no deadline. One that has fallen
//! silent would keep its place there for good.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::{refuse_standby, with_timeout};
use crate::sql::{ACQUIRE_TIMEOUT, Result, StoreError};

/// A connection that was in use this recently is not tested first, which saves a round trip.
const RECENT_USE: Duration = Duration::from_millis(50);
/// Short enough to leave time for dialling anew.
const PING_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE_BEFORE_REDIAL: Duration = Duration::from_millis(200);

pub(super) struct Connections {
    options: PgConnectOptions,
    places: Arc<Semaphore>,
    /// Each with the time of its last use, the latest last.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
}

/// Dropping it closes the connection, and the server then undoes any open transaction.
pub(super) struct Lease {
    pub(super) connection: PgConnection,
    from: Arc<Connections>,
    _place: OwnedSemaphorePermit,
}

impl Connections {
    pub(super) fn new(options: PgConnectOptions, size: usize) -> Arc<Self> {
        Arc::new(Self { options, places: Arc::new(Semaphore::new(size)), idle: Mutex::default() })
    }

    pub(super) async fn lease(self: &Arc<Self>) -> Result<Lease> {
        let leasing = async {
            let place = Arc::clone(&self.places).acquire_owned().await;
            let place = place.map_err(|_| StoreError::unavailable("it has been closed"))?;
            let connection = match self.reuse().await {
                Some(connection) => connection,
                // Boxed, or every query's future would have room for this rare and large one.
                None => Box::pin(self.dial()).await?,
            };
            Result::Ok(Lease { connection, from: Arc::clone(self), _place: place })
        };
        with_timeout(ACQUIRE_TIMEOUT, leasing).await
    }

    async fn reuse(&self) -> Option<PgConnection> {
        let (mut connection, last_use) = self.idle.lock().pop()?;
        if last_use.elapsed() > RECENT_USE
            && with_timeout(PING_TIMEOUT, connection.ping()).await.is_err()
        {
            // The others have been idle for longer, so they are presumed dead too.
            self.idle.lock().clear();
            return None;
        }
        Some(connection)
    }

    async fn dial(&self) -> Result<PgConnection> {
        let give_up_at = Instant::now() + ACQUIRE_TIMEOUT - PING_TIMEOUT;
        let mut connection = loop {
            match self.options.connect().await {
                Err(error) if is_transient(&error) && Instant::now() < give_up_at => {
                    sleep(PAUSE_BEFORE_REDIAL).await;
                }
                dialled => break dialled?,
            }
        };
        refuse_standby(&mut connection).await?;
        Ok(connection)
    }

    pub(super) async fn close(&self) {
        self.places.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        for (connection, _) in idle {
            drop(timeout(PING_TIMEOUT, connection.close()).await);
        }
    }
}

impl Lease {
    /// Lets the connection be used again. All that was asked on it must have been answered.
    pub(super) fn release(self) {
        let mut idle = self.from.idle.lock();
        if !self.from.places.is_closed() {
            idle.push((self.connection, Instant::now()));
        }
    }
}

/// Whether the server is restarting, or has no room for a connection just now.
fn is_transient(error: &sqlx::Error) -> bool {
    const TOO_MANY_CONNECTIONS: &str = "53300";
    const CANNOT_CONNECT_NOW: &str = "57P03";

    match error {
        sqlx::Error::Io(cause) => cause.kind() == ErrorKind::ConnectionRefused,
        sqlx::Error::Database(cause) => {
            matches!(cause.code().as_deref(), Some(TOO_MANY_CONNECTIONS | CANNOT_CONNECT_NOW))
        }
        _ => false,
    }
}
