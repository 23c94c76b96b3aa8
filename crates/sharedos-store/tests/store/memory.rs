use sharedos_conformance::contract;
use sharedos_ports::*;
use sharedos_store::*;

async fn issued(grants: Vec<CapabilityGrant>) -> Result<MemoryGrants, PortError> {
    let store = MemoryGrants::default();
    grants.into_iter().try_for_each(|grant| store.issue(grant))?;
    Ok(store)
}

#[tokio::test]
async fn the_memory_stores_keep_their_contracts() -> Result<(), PortError> {
    contract::grant_source(issued).await?;
    contract::delegation_resolver(issued).await?;
    contract::grant_source(async |grants| Ok(FixedGrants::new(grants))).await?;
    contract::delegation_resolver(async |grants| Ok(FixedGrants::new(grants))).await?;
    contract::usage_store(&MemoryUsage::default()).await?;
    contract::replay_store(&MemoryReplay::default()).await?;
    let labels = MemoryLabels::default();
    contract::label_store(&labels, &labels.clone()).await?;
    let audit = MemoryAudit::default();
    contract::audit_sink(&audit, async || Ok(audit.events())).await
}

/// Forgets that there are tenants.
#[derive(Default)]
struct OneTenant(MemoryUsage, MemoryReplay);

const ONE: &NamespaceId = &NamespaceId::literal("one");

#[async_trait]
impl UsageStore for OneTenant {
    async fn spent(&self, _: &NamespaceId, grants: &[GrantId]) -> Result<Vec<Spending>, PortError> {
        self.0.spent(ONE, grants).await
    }

    async fn charge(&self, _: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError> {
        self.0.charge(ONE, draws).await
    }

    async fn refund(&self, _: &NamespaceId, draws: &[Draw]) -> Result<(), PortError> {
        self.0.refund(ONE, draws).await
    }
}

#[async_trait]
impl ReplayStore for OneTenant {
    async fn claim(&self, record: &ReplayRecord) -> Result<Option<ReplayRecord>, PortError> {
        self.1.claim(&ReplayRecord { namespace_id: ONE.clone(), ..record.clone() }).await
    }

    async fn settle(&self, record: &ReplayRecord) -> Result<(), PortError> {
        self.1.settle(record).await
    }

    async fn release(&self, record: &ReplayRecord) -> Result<(), PortError> {
        self.1.release(record).await
    }
}

#[tokio::test]
async fn each_suite_catches_a_broken_store() {
    let dropping = |drops: fn(&CapabilityGrant) -> bool| {
        async move |all: Vec<CapabilityGrant>| {
            Ok(FixedGrants::new(all.into_iter().filter(|it| !drops(it))))
        }
    };
    let audit = MemoryAudit::default();
    for (result, promise) in [
        (contract::usage_store(&OneTenant::default()).await, "tenants"),
        (contract::replay_store(&OneTenant::default()).await, "tenants"),
        (contract::grant_source(dropping(|grant| grant.id == "a")).await, "unfiltered"),
        (
            contract::delegation_resolver(dropping(|grant| grant.revoked_at.is_some())).await,
            "revoked",
        ),
        (contract::audit_sink(&audit, async || Ok(audit.events().split_off(1))).await, "kept once"),
    ] {
        assert!(result.unwrap_err().to_string().contains(promise));
    }
}
