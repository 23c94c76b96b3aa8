//! Bringing a database up to this release's format. A released migration never changes.

use super::db::{Durability, Pool, only, values};
use super::{IfMissing, Result, StoreError};

/// The scripts of each format, in order.
fn migrations(pool: &Pool) -> [&'static [&'static str]; 3] {
    let (first, third): (&[_], &[_]) = match pool {
        #[cfg(feature = "sqlite")]
        Pool::Sqlite(_) => (
            &[include_str!("migrations/1.sql"), include_str!("migrations/1.sqlite.sql")],
            &[include_str!("migrations/3.sql"), include_str!("migrations/3.sqlite.sql")],
        ),
        #[cfg(feature = "postgres")]
        Pool::Postgres(_) => (
            &[include_str!("migrations/1.sql"), include_str!("migrations/1.postgres.sql")],
            &[include_str!("migrations/3.sql"), include_str!("migrations/3.postgres.sql")],
        ),
    };
    [first, &[include_str!("migrations/2.sql")], third]
}

const FORMAT: &str = "SELECT COALESCE(MAX(version), 0) FROM migrations";

pub(super) async fn run(pool: &Pool, if_missing: IfMissing) -> Result<()> {
    let all = migrations(pool);
    let latest = all.len() as i64;
    // An ordinary start takes no write lock.
    let format = pool.query(FORMAT, vec![]).await.and_then(|rows| only(rows)?.int(0));
    if format.is_ok_and(|format| format == latest) {
        return Ok(());
    }
    let mut transaction = pool.begin(Durability::Synced).await?;
    transaction
        .script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")
        .await?;
    let found = only(transaction.query(FORMAT, vec![]).await?)?.int(0)?;
    if found > latest {
        return Err(StoreError::Newer(found));
    }
    if found == 0 && if_missing == IfMissing::Refuse {
        return Err(StoreError::Missing);
    }
    for (version, scripts) in (1..).zip(all).filter(|(version, _)| *version > found) {
        for script in scripts {
            transaction.script(script).await?;
        }
        transaction.insert("migrations", 1, values![version]).await?;
    }
    transaction.commit().await?;
    // The watch on a SQLite store looks for the tables in its main file.
    #[cfg(feature = "sqlite")]
    if matches!(pool, Pool::Sqlite(_)) {
        pool.query("PRAGMA wal_checkpoint(PASSIVE)", vec![]).await?;
    }
    Ok(())
}
