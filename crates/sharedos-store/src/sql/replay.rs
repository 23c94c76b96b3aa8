//! Replay records.

use sharedos_ports::{PortError, ReplayRecord, ReplayStore, async_trait};

use super::Store;
use super::db::{Value, values};

fn columns(record: &ReplayRecord) -> super::Result<Vec<Value>> {
    let ReplayRecord { namespace_id, key, holder, outcome, keep_until, .. } = record;
    Ok(values![
        namespace_id,
        key,
        holder,
        i64::from(outcome.is_some()),
        *keep_until,
        Value::json(record)?
    ])
}

#[async_trait]
impl ReplayStore for Store {
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError> {
        let key = values![&record.namespace_id, &record.key];
        let row = columns(record)?;
        let held = self.bookkeeper.write(|batch| {
            Box::pin(async move {
                let sql = "SELECT body FROM replays WHERE namespace = $1 AND key = $2";
                if let Some(held) = batch.query(sql, key).await?.pop() {
                    return held.json(0).map(Some);
                }
                batch.transaction.insert("replays", 6, row).await?;
                Ok(None)
            })
        });
        Ok(held.await?)
    }

    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError> {
        let sql = "UPDATE replays SET settled = $4, keep_until = $5, body = $6 \
            WHERE namespace = $1 AND key = $2 AND holder = $3 AND settled = 0";
        Ok(self.bookkeeper.execute(sql, vec![columns(record)?]).await?)
    }

    async fn release(&self, record: &ReplayRecord) -> Result<(), PortError> {
        let sql = "DELETE FROM replays WHERE namespace = $1 AND key = $2 AND holder = $3";
        let key = values![&record.namespace_id, &record.key, &record.holder];
        Ok(self.bookkeeper.execute(sql, vec![key]).await?)
    }
}
