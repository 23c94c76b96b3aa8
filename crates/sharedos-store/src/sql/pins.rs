//! The tool definitions that have been accepted from each outside server.

use sharedos_ports::NamespaceId;
use sharedos_ports::json::Object;

use super::db::{Value, values};
use super::{Result, Store};

impl Store {
    /// The definitions that are pinned for `server`, by name.
    pub async fn pins(&self, namespace: &NamespaceId, server: &str) -> Result<Option<Object>> {
        let sql = "SELECT body FROM pins WHERE namespace = $1 AND server = $2";
        let row = self.readers.query(sql, values![namespace, server]).await?.pop();
        row.map(|row| row.json(0)).transpose()
    }

    /// Pins `definitions`. Those pinned before give way only if `replace` is set.
    pub async fn pin(
        &self,
        namespace: &NamespaceId,
        server: &str,
        definitions: &Object,
        replace: bool,
    ) -> Result<()> {
        let sql = "INSERT INTO pins VALUES ($1, $2, $3) \
            ON CONFLICT (namespace, server) DO UPDATE SET body = $3 WHERE $4 = 1";
        let row = values![namespace, server, Value::json(definitions)?, i64::from(replace)];
        self.writer.execute(sql, vec![row]).await
    }
}
