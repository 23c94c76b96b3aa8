//! Issuing one grant.

use sharedos_ports::{Address, Capability, CapabilityGrant, Constraints, GrantId, Id, Timestamp};
use sharedos_store::IssueError;
use sharedos_store::sql::StoreError;

use super::records::GrantRecord;
use crate::error::{Error, Result};
use crate::lookup::by_prefix;
use crate::owner::Owner;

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
    /// Its id, if that is not to be made up. A store takes each id once.
    pub id: Option<GrantId>,
}

impl NewGrant {
    /// A grant from the owner that lasts until it is revoked.
    pub fn new(subject: Address, capability: Capability) -> Self {
        Self {
            subject,
            capabilities: vec![capability],
            constraints: Constraints::default(),
            parent: None,
            id: None,
        }
    }
}

impl Owner {
    /// Issues a grant, and returns it.
    pub async fn grant(&self, new: NewGrant) -> Result<CapabilityGrant> {
        self.check_guard()?;
        let grant = self.prepare_grant(new).await?;
        self.store.issue(grant.clone(), &self.operator()).await?;
        Ok(grant)
    }

    /// Issues a grant that names its own id, unless that has been used. Either way it returns how the
    /// grant of that id now stands, so that any number of processes can ask for it at once.
    pub async fn issue_once(&self, grant: CapabilityGrant) -> Result<GrantRecord> {
        self.check_guard()?;
        let id = grant.id.clone();
        if let Some(known) = self.grant_record(&id).await? {
            return Ok(known);
        }
        match self.store.issue(grant, &self.operator()).await {
            Ok(()) | Err(StoreError::Issue(IssueError::IdTaken(_))) => {}
            Err(StoreError::Issue(refusal)) => return Err(Error::invalid(refusal)),
            Err(error) => return Err(error.into()),
        }
        let issued = self.grant_record(&id).await?;
        issued.ok_or_else(|| Error::failed(format!("the grant {id} was issued, and is gone")))
    }

    /// The grant that `new` would be. Nothing is stored.
    pub async fn prepare_grant(&self, new: NewGrant) -> Result<CapabilityGrant> {
        let NewGrant { subject, capabilities, constraints, parent, id } = new;
        check_window(&constraints)?;
        let mut grant = self.grant_from_owner(subject, capabilities)?;
        grant.id = id.unwrap_or(grant.id);
        grant.constraints = constraints;
        sharedos_kernel::validate_grant(&grant).map_err(Error::invalid)?;
        let Some(parent) = parent else { return Ok(grant) };
        let all = self.grants().await?;
        by_prefix("grant", &parent, &all, |record| record.id.as_str())?.derive(grant)
    }

    /// A new grant that names the owner in each capability. Nothing is stored.
    fn grant_from_owner(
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
