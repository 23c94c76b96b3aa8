use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{
    AccessContext, Address, Id, Label, LabelStore, NamespaceId, PortError, RaisedLabel, async_trait,
};

type Session = (NamespaceId, Address, Id);

fn session_of(context: &AccessContext) -> Session {
    (context.namespace_id.clone(), context.actor.clone(), context.session.clone())
}

/// A [`LabelStore`] for agents whose own memory also ends with the process. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct MemoryLabels {
    sessions: Arc<Mutex<HashMap<Session, Vec<RaisedLabel>>>>,
}

impl MemoryLabels {
    /// The labels of the context's session, oldest first, each with what raised it.
    pub fn raised(&self, context: &AccessContext) -> Vec<RaisedLabel> {
        self.sessions.lock().get(&session_of(context)).cloned().unwrap_or_default()
    }

    /// Forgets them. Do so only once the agent has forgotten what it was shown.
    pub fn clear(&self, context: &AccessContext) {
        self.sessions.lock().remove(&session_of(context));
    }
}

#[async_trait]
impl LabelStore for MemoryLabels {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        Ok(self.raised(context).into_iter().map(|raised| raised.label).collect())
    }

    async fn raise(
        &self,
        context: &AccessContext,
        labels: &[RaisedLabel],
    ) -> Result<(), PortError> {
        let mut sessions = self.sessions.lock();
        let held = sessions.entry(session_of(context)).or_default();
        for raised in labels {
            if held.iter().all(|known| known.label != raised.label) {
                held.push(raised.clone());
            }
        }
        Ok(())
    }
}
