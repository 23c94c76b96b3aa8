//! Issuing one grant.

use sharedos_ports::{Address, Capability, CapabilityGrant, Constraints, Id, Timestamp};

use crate::error::{Error, Result};
use crate::lookup::by_prefix;
use crate::tenant::Tenant;

/// A grant to issue.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewGrant {
    /// Who will hold it.
    pub subject: Address,
    /// What it allows.
    pub capabilities: Vec<Capability>,
    /// Its bounds, and the rules that it waives.
    pub constraints: Constraints,
    /// The id, or the start of the id, of a grant to derive it from. It is then issued in the name
    /// of that grant's holder.
    pub parent: Option<String>,
}

impl NewGrant {
    /// A grant from the owner that lasts until it is revoked.
    pub fn new(subject: Address, capability: Capability) -> Self {
        Self {
            subject,
            capabilities: vec![capability],
            constraints: Constraints::default(),
            parent: None,
        }
    }
}

impl Tenant {
    /// Issues a grant, and returns it.
    pub async fn grant(&self, new: NewGrant) -> Result<CapabilityGrant> {
        self.check_guard()?;
        let grant = self.prepare_grant(new).await?;
        self.store.issue(vec![grant.clone()], &self.operator()).await?;
        Ok(grant)
    }

    /// The grant that `new` would be. Nothing is stored.
    pub async fn prepare_grant(&self, new: NewGrant) -> Result<CapabilityGrant> {
        let NewGrant { subject, capabilities, constraints, parent } = new;
        check_window(&constraints)?;
        let mut grant = self.grant_from_owner(subject, capabilities)?;
        grant.constraints = constraints;
        sharedos_kernel::validate_grant(&grant).map_err(Error::invalid)?;
        let Some(parent) = parent else { return Ok(grant) };
        let all = self.grants().await?;
        by_prefix("grant", &parent, &all, |record| record.id.as_str())?.derive(grant)
    }

    /// A new grant that names the owner in each capability. Nothing is stored.
    pub fn grant_from_owner(
        &self,
        subject: Address,
        mut capabilities: Vec<Capability>,
    ) -> Result<CapabilityGrant> {
        for capability in &mut capabilities {
            capability.resource.owner = Some(self.owner.clone());
        }
        let mut grant = CapabilityGrant::new(
            Id::random().as_str().parse()?,
            self.id.clone(),
            self.owner.clone(),
            subject,
            capabilities,
        );
        grant.issued_at = Timestamp::now();
        Ok(grant)
    }
}

fn check_window(constraints: &Constraints) -> Result {
    let has_limit = constraints.max_uses.is_some() || constraints.max_amount.is_some();
    if constraints.per.is_some() && !has_limit {
        return Err(Error::invalid(
            "--per needs a limit to renew; add --uses or --amount, or end the grant with --for",
        ));
    }
    Ok(())
}
