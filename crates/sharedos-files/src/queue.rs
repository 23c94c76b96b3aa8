//! Calls that change one folder wait their turn here, where that takes no thread.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use sharedos_ports::{Address, CallContext, NamespaceId, Segment};
use tokio::sync::{Mutex, OwnedMutexGuard};

type Folder = (NamespaceId, Address, Vec<Segment>);

#[derive(Clone, Default)]
pub(crate) struct Queues(Arc<Mutex<HashMap<Folder, Weak<Mutex<()>>>>>);

impl Queues {
    /// Waits, in order of arrival, for the folder that holds what `call` is about. Other processes
    /// are kept out by the folder's own lock.
    pub(crate) async fn wait_for_folder(&self, call: &CallContext) -> OwnedMutexGuard<()> {
        let subject = call.requirements().first().and_then(|it| it.resource.path.split_last());
        let path = subject.map(|(_, folder)| folder.to_vec()).unwrap_or_default();
        let folder = (call.access().namespace_id.clone(), call.access().owner.clone(), path);

        let mut queues = self.0.lock().await;
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(&folder).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(folder, Arc::downgrade(&queue));
        drop(queues);
        queue.lock_owned().await
    }
}
