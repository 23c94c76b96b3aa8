//! Summaries of stretches of the trail, with which a reader can skip most of it.

use super::db::{Row, Value, values};
use super::{Result, Store};

/// What a reader has worked out from a stretch of events. The store does not look inside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    /// The number of the event before the stretch.
    pub start: i64,
    /// Where to look for what.
    pub contents: String,
    /// How many of each outcome it has.
    pub counts: String,
}

impl Store {
    /// Keeps `summary`, in place of any other with its start.
    pub async fn keep_summary(&self, summary: Summary) -> Result<()> {
        let Summary { start, contents, counts } = summary;
        let sql = "INSERT INTO summaries VALUES ($1, $2, $3) \
            ON CONFLICT (start) DO UPDATE SET contents = $2, counts = $3";
        let row = values![start, Value::Text(contents), Value::Text(counts)];
        self.writer.execute(sql, vec![row]).await
    }

    /// The start of the latest summary.
    pub async fn last_summary(&self) -> Result<Option<i64>> {
        let sql = "SELECT start FROM summaries ORDER BY start DESC LIMIT 1";
        self.readers.query(sql, vec![]).await?.first().map(|row| row.int(0)).transpose()
    }

    /// The start and the contents of each summary from `start` on.
    pub async fn summarised_contents(&self, start: i64) -> Result<Vec<(i64, String)>> {
        self.texts("SELECT start, contents FROM summaries WHERE start >= $1", start).await
    }

    /// The start and the counts of each summary from `start` on.
    pub async fn summarised_counts(&self, start: i64) -> Result<Vec<(i64, String)>> {
        self.texts("SELECT start, counts FROM summaries WHERE start >= $1", start).await
    }

    async fn texts(&self, sql: &'static str, start: i64) -> Result<Vec<(i64, String)>> {
        let read = |row: Row| Ok((row.int(0)?, row.text(1)?.to_owned()));
        self.readers.query(sql, values![start]).await?.into_iter().map(read).collect()
    }
}
