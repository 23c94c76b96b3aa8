//! Each owner's choice of tool namespaces.

use sharedos_ports::{
    AccessContext, NamespaceChoices, PortError, ToolNamespaceSettingsStore, ToolNamespaceUpdate,
    async_trait,
};

use super::Store;
use super::db::values;

#[async_trait]
impl ToolNamespaceSettingsStore for Store {
    async fn choices(&self, context: &AccessContext) -> Result<NamespaceChoices, PortError> {
        let sql = "SELECT tools, enabled FROM choices WHERE namespace = $1 AND owner = $2";
        let rows =
            self.readers.query_inline(sql, values![&context.namespace_id, &context.owner]).await?;
        rows.iter().map(|row| Ok((row.parse(0)?, row.int(1)? == 1))).collect()
    }

    async fn choose(
        &self,
        context: &AccessContext,
        update: &ToolNamespaceUpdate,
    ) -> Result<(), PortError> {
        let sql = "INSERT INTO choices VALUES ($1, $2, $3, $4) \
            ON CONFLICT (namespace, owner, tools) DO UPDATE SET enabled = $4";
        let row =
            |(tools, on)| values![&context.namespace_id, &context.owner, &tools, i64::from(on)];
        Ok(self.writer.execute(sql, update.choices().map(row).collect()).await?)
    }
}
