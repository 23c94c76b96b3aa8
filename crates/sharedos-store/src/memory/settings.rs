use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{
    AccessContext, Address, NamespaceChoices, NamespaceId, PortError, ToolNamespaceSettingsStore,
    ToolNamespaceUpdate, async_trait,
};

/// A [`ToolNamespaceSettingsStore`] that starts again with the process. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct MemorySettings {
    by_owner: Arc<Mutex<HashMap<(NamespaceId, Address), NamespaceChoices>>>,
}

fn key(context: &AccessContext) -> (NamespaceId, Address) {
    (context.namespace_id.clone(), context.owner.clone())
}

#[async_trait]
impl ToolNamespaceSettingsStore for MemorySettings {
    async fn choices(&self, context: &AccessContext) -> Result<NamespaceChoices, PortError> {
        Ok(self.by_owner.lock().get(&key(context)).cloned().unwrap_or_default())
    }

    async fn choose(
        &self,
        context: &AccessContext,
        update: &ToolNamespaceUpdate,
    ) -> Result<(), PortError> {
        self.by_owner.lock().entry(key(context)).or_default().extend(update.choices());
        Ok(())
    }
}
