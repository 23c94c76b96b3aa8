//! The one grant that the configuration makes: a confined server may read its own installation.
//!
//! Outside the root the sandbox shows an installation by itself. Under the root it is a file of the
//! project, so it takes a grant, and answers to the rules.

use std::path::Path;

use sharedos_admin::Result;
use sharedos_ports::{
    AccessContext, Capability, CapabilityGrant, GrantId, GrantSet, GrantSource, GrantSourceError,
    Namespace, ResourcePath, ResourceRef, Scope, async_trait,
};
use sharedos_store::sql::Store;

use super::server::server_program;
use crate::config::{parse_actions, server_actor};
use crate::host::Host;

/// The store's grants, and those on installations.
pub(super) struct WithInstallations {
    store: Store,
    installations: Vec<CapabilityGrant>,
}

impl WithInstallations {
    pub(super) fn new(host: &Host) -> Result<Self> {
        let settings = host.settings();
        let root = settings.root.as_deref();
        let reading = parse_actions("@read")?;
        let mut installations = Vec::new();
        for (name, server) in &settings.servers {
            let Some(program) = server_program(settings, server) else { continue };
            let mut capabilities = Vec::new();
            for resource in program.installation(root).iter().flat_map(|it| below(root?, it)) {
                capabilities.push(Capability::new(resource, reading.clone(), Scope::Descendants));
            }
            if !capabilities.is_empty() {
                installations.push(CapabilityGrant::new(
                    GrantId::literal("own-installation"),
                    settings.tenant.clone(),
                    settings.owner.clone(),
                    server_actor(name)?,
                    capabilities,
                ));
            }
        }
        Ok(Self { store: host.store.clone(), installations })
    }
}

/// The root itself is never taken for an installation, whatever it holds.
fn below(root: &Path, path: &Path) -> Option<ResourceRef> {
    let names: Option<Vec<_>> =
        path.strip_prefix(root).ok()?.iter().map(|it| it.to_str()).collect();
    let path = ResourcePath::new(names?).ok().filter(|path| !path.is_empty())?;
    Some(ResourceRef::new(Namespace::literal(sharedos_files::NAMESPACE), path))
}

#[async_trait]
impl GrantSource for WithInstallations {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        let stored = GrantSource::load(&self.store, context).await?;
        match self.installations.iter().find(|grant| grant.subject == context.actor) {
            Some(own) => Ok(stored.iter().chain([own]).cloned().collect()),
            None => Ok(stored),
        }
    }
}
