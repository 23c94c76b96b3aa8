//! Opening a store on a PostgreSQL server.

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection};

use super::db::Pool;
use super::{PATIENCE, Result, Store, StoreError};

/// The lock is advisory, and not on a row, so that it also orders the instances that create the
/// tables. The timeouts free it from an instance that has frozen while holding it.
pub(super) const BEGIN: &str = "\
    BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL lock_timeout = '20s'; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; \
    SELECT pg_advisory_xact_lock(8316003855878885235)";

impl Store {
    /// Opens the PostgreSQL database at `url`, creating or upgrading its tables as needed. The URL
    /// takes libpq's `sslmode` and `sslrootcert`. It uses up to nine connections.
    pub async fn postgres(url: &str) -> Result<Self> {
        let options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
        // A pool would try again and again, and then report only that it had waited.
        let first = tokio::time::timeout(PATIENCE, options.connect()).await;
        first.map_err(StoreError::unavailable)??.close().await?;
        let pool = |size| {
            let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE);
            Pool::Postgres(pool.connect_lazy_with(options.clone()))
        };
        Self::start(pool(8), pool(1)).await
    }
}
