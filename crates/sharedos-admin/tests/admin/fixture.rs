//! A tenant in a SQLite store of its own.

use std::ops::Deref;
use std::path::PathBuf;

use serde_json::json;
use sharedos_admin::{Acting, NewGrant, Tenant};
use sharedos_files::Files;
use sharedos_kernel::Kernel;
use sharedos_ports::{Capability, CapabilityGrant, Constraints, Outcome};
use sharedos_store::sql::Store;
use tempfile::TempDir;

pub(crate) struct Fixture {
    tenant: Tenant,
    pub(crate) store: Store,
    folder: TempDir,
}

impl Deref for Fixture {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}

fn tenant_of(store: &Store) -> Tenant {
    Tenant::new(store.clone(), "default".parse().unwrap(), "human:ana".parse().unwrap())
}

/// A grant to read every file, derived from `parent` if there is one.
pub(crate) fn reading(holder: &str, parent: Option<&CapabilityGrant>) -> NewGrant {
    let capability = Capability::descendants("files:/", ["read"]).unwrap();
    let mut new = NewGrant::new(holder.parse().unwrap(), capability);
    new.parent = parent.map(|parent| parent.id.to_string());
    new
}

impl Fixture {
    pub(crate) async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("README.md"), "hello").unwrap();
        let store = Store::sqlite(folder.path().join("state.db")).await.unwrap();
        Self { tenant: tenant_of(&store), store, folder }
    }

    /// `agent:lead` holds the returned grant, with these bounds, and `agent:a` holds a child of it.
    pub(crate) async fn with_a_family(bound: impl Fn(&mut Constraints)) -> (Self, CapabilityGrant) {
        let fixture = Self::new().await;
        let mut parent = reading("agent:lead", None);
        parent.constraints.delegation_depth = Some(1);
        bound(&mut parent.constraints);
        let parent = fixture.grant(parent).await.unwrap();
        fixture.grant(reading("agent:a", Some(&parent))).await.unwrap();
        (fixture, parent)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The same tenant as another process would see it, with nothing cached.
    pub(crate) fn reopened(&self) -> Tenant {
        tenant_of(&self.store)
    }

    /// Changes the store behind the tenant's back.
    pub(crate) fn tamper(&self, sql: &str) {
        rusqlite::Connection::open(self.path("state.db")).unwrap().execute_batch(sql).unwrap();
    }

    pub(crate) async fn lead_can_read(&self) -> bool {
        self.can_read("agent:lead", None).await
    }

    pub(crate) async fn child_can_read(&self) -> bool {
        self.can_read("agent:a", Some("agent:lead")).await
    }

    async fn can_read(&self, actor: &str, via: Option<&str>) -> bool {
        let kernel = Kernel::builder(self.store.clone(), self.tenant.clone())
            .usage_store(self.store.clone())
            .delegation_resolver(self.store.clone())
            .tools(Files::open(self.folder.path()).unwrap().tools())
            .build()
            .unwrap();
        let mut acting = Acting::new(actor.parse().unwrap(), "general".parse().unwrap());
        acting.via = via.map(|via| via.parse().unwrap());
        let mut context = self.bare_context(&acting);
        context.enabled_tool_namespaces.insert("files".parse().unwrap());

        let turn = kernel.open_turn(context).await;
        let result = turn.call("files.read".parse().unwrap(), json!({ "path": "README.md" })).await;
        match result.outcome {
            Outcome::Succeeded { .. } => true,
            Outcome::Denied { error } if !error.code.is_infrastructure() => false,
            other => panic!("{other:?}"),
        }
    }
}
