//! What a tenant and its sessions share.

use std::collections::BTreeSet;
use std::sync::Arc;

use sharedos_admin::Owner;
use sharedos_kernel::Kernel;
use sharedos_ports::{Address, Namespace, NamespaceId};

use crate::error::Result;
use crate::setup::Setup;

pub(crate) struct Scope {
    pub(crate) setup: Arc<Setup>,
    pub(crate) kernel: Kernel,
    pub(crate) id: NamespaceId,
    pub(crate) owner: Address,
    /// Those of all the tools that it has.
    pub(crate) namespaces: BTreeSet<Namespace>,
}

impl Scope {
    /// Does `work` as the tenant's owner. It must call no port of the program's.
    pub(crate) async fn administer<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        work: impl FnOnce(Owner) -> F + Send + 'static,
    ) -> Result<T> {
        self.setup.storage.administer(self.id.clone(), self.owner.clone(), work).await
    }
}
