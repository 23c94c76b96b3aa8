//! Bringing a database up to this release's format. A released migration never changes.

use super::db::{Pool, only, values};
use super::{Result, StoreError};

/// For each format, the shared statements and then the database's own.
fn migrations(pool: &Pool) -> [[&'static str; 2]; 1] {
    let own = match pool {
        #[cfg(feature = "sqlite")]
        Pool::Sqlite(_) => include_str!("migrations/1.sqlite.sql"),
        #[cfg(feature = "postgres")]
        Pool::Postgres(_) => include_str!("migrations/1.postgres.sql"),
    };
    [[include_str!("migrations/1.sql"), own]]
}

const FORMAT: &str = "SELECT COALESCE(MAX(version), 0) FROM migrations";

pub(super) async fn run(pool: &Pool) -> Result<()> {
    let all = migrations(pool);
    let latest = all.len() as i64;
    // An ordinary start takes no write lock.
    if pool
        .query(FORMAT, vec![])
        .await
        .and_then(|rows| only(rows)?.int(0))
        .is_ok_and(|it| it == latest)
    {
        return Ok(());
    }
    let mut transaction = pool.begin().await?;
    transaction
        .script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
        .await?;
    let found = only(transaction.query(FORMAT, vec![]).await?)?.int(0)?;
    if found > latest {
        return Err(StoreError::Newer(found));
    }
    for (version, scripts) in (1..).zip(all).filter(|(version, _)| *version > found) {
        for script in scripts {
            transaction.script(script).await?;
        }
        transaction.insert("migrations", 1, values![version]).await?;
    }
    transaction.commit().await
}
