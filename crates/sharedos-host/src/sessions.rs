//! Sessions, and the labels of what each has been shown.

use sharedos_ports::Address;
use sharedos_store::sql::Session;

use crate::error::Result;
use crate::host::Host;

impl Host {
    /// The sessions that have a label, of one `actor` or of all.
    pub async fn sessions(&self, actor: Option<&Address>) -> Result<Vec<Session>> {
        let mut sessions = self.store.sessions(&self.settings().tenant).await?;
        sessions.retain(|session| actor.is_none_or(|actor| session.actor == *actor));
        Ok(sessions)
    }
}
