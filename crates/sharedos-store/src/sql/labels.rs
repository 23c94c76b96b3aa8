//! The labels of sessions.

use sharedos_ports::{AccessContext, Label, LabelStore, PortError, RaisedLabel, async_trait};

use super::Store;
use super::db::{Value, values};

fn session_of(context: &AccessContext) -> Vec<Value> {
    values![&context.namespace_id, &context.actor, &context.session]
}

#[async_trait]
impl LabelStore for Store {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        let sql = "SELECT label FROM labels WHERE namespace = $1 AND actor = $2 AND session = $3";
        let rows = self.readers.peek(sql, session_of(context)).await?;
        Ok(rows.iter().map(|row| row.parse(0)).collect::<Result<_, _>>()?)
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        let mut rows = Vec::new();
        for raised in labels {
            let mut row = session_of(context);
            row.extend(values![raised.label.as_str(), Value::json(raised)?]);
            rows.push(row);
        }
        let sql = "INSERT INTO labels VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        Ok(self.writer.execute(sql, rows).await?)
    }
}
