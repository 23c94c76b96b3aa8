//! Sessions, and the labels of what each has been shown.

use sharedos_ports::{Address, Id, Label, RaisedLabel};
use sharedos_store::sql::Session;

use crate::error::Result;
use crate::tenant::Tenant;

impl Tenant {
    /// The sessions that have a label, of one `actor` or of all.
    pub async fn sessions(&self, actor: Option<&Address>) -> Result<Vec<Session>> {
        let mut sessions = self.store.sessions(&self.id).await?;
        sessions.retain(|session| actor.is_none_or(|actor| session.actor == *actor));
        Ok(sessions)
    }

    /// The labels of one session, oldest first.
    pub async fn session_labels(&self, actor: &Address, id: &Id) -> Result<Vec<RaisedLabel>> {
        let sessions = self.sessions(Some(actor)).await?;
        let session = sessions.into_iter().find(|session| session.id == *id);
        Ok(session.map(|session| session.labels).unwrap_or_default())
    }

    /// Removes a session's labels, on the record, and returns them. Call it only once the agent has
    /// forgotten what it was shown.
    pub async fn clear_session(&self, actor: &Address, id: &Id) -> Result<Vec<Label>> {
        self.check_guard()?;
        Ok(self.store.clear_session(actor, id, &self.operator()).await?)
    }
}
