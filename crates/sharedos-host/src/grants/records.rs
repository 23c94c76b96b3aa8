//! The stored grants, what has become of each, and revoking them.

use std::collections::HashMap;

use sharedos_kernel::{Delegation, Lapse, Lineages, derive_grant};
use sharedos_ports::{Address, CapabilityGrant, DelegationFault, GrantId, Timestamp};
use sharedos_store::sql::StoredGrant;

use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;
use crate::lookup::{by_prefix, one_of};
use crate::text::short_id;

/// A stored grant, and what has become of it and its ancestors.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct GrantRecord {
    /// Its id.
    pub id: GrantId,
    /// Who holds it.
    pub subject: Address,
    /// The grant. A damaged one stops all that its holder has from that issuer, until it is revoked.
    pub grant: Result<CapabilityGrant>,
    /// Whether it or an ancestor has expired or been revoked.
    pub ended: bool,
    /// Whether it or an ancestor has been revoked. A `revoked_at` alone is only a scheduled end.
    pub revoked: bool,
    /// The fewest uses that it or any ancestor has left, if one of them is bounded.
    pub uses_left: Option<u64>,
}

impl GrantRecord {
    /// `wanted`, as a child of this grant.
    pub(crate) fn derive(&self, wanted: CapabilityGrant) -> Result<CapabilityGrant> {
        let parent = self.grant.as_ref().map_err(Error::clone)?;
        let refused = |reason: &dyn std::fmt::Display| {
            let parent = short_id(self.id.as_str());
            Error::new(ErrorKind::Denied, format!("it cannot be derived from {parent}: {reason}"))
        };
        if self.ended {
            return Err(refused(&DelegationFault::ParentInactive));
        }
        if self.uses_left == Some(0) {
            return Err(refused(&"it has no use left"));
        }
        derive_grant(parent, delegation_of(wanted)).map_err(|error| refused(&error))
    }
}

pub(super) fn delegation_of(child: CapabilityGrant) -> Delegation {
    let CapabilityGrant { id, subject, capabilities, constraints, issued_at, .. } = child;
    let mut delegation = Delegation::new(id, subject, capabilities);
    delegation.constraints = constraints;
    delegation.issued_at = issued_at;
    delegation
}

/// The grant as the kernel is shown it: a revocation counts whatever the clock says.
fn for_kernel(stored: &StoredGrant) -> Option<CapabilityGrant> {
    let mut grant = stored.grant.clone().ok()?;
    if stored.revoked {
        grant.revoked_at = Some(Timestamp::MIN);
    }
    Some(grant)
}

/// Asks the kernel how each grant stands among the others.
pub(super) fn records_of(all: &[StoredGrant], owner: &Address) -> Vec<GrantRecord> {
    let lineages = Lineages::new(all.iter().filter_map(for_kernel));
    let used: HashMap<_, _> = all.iter().map(|stored| (&stored.id, &stored.spent)).collect();
    let spent = |id: &GrantId| used.get(id).copied().cloned().unwrap_or_default();
    let now = Timestamp::now();

    let mut records = Vec::new();
    for stored in all {
        let mut record = GrantRecord {
            id: stored.id.clone(),
            subject: stored.subject.clone(),
            grant: stored.grant.clone().map_err(Error::from),
            ended: stored.ended,
            revoked: stored.revoked,
            uses_left: None,
        };
        if let Some(grant) = for_kernel(stored) {
            let standing = lineages.standing(&grant, owner, now, spent);
            record.ended |= is_an_end(standing.lapse);
            record.uses_left = standing.uses_left;
            // At the start of time nothing has expired, and only a revocation can have ended it.
            let at_the_start = lineages.standing(&grant, owner, Timestamp::MIN, spent);
            record.revoked |= is_an_end(at_the_start.lapse);
        }
        records.push(record);
    }
    records
}

/// Any other fault in a chain can be mended, as by restoring the owner, so its grant stays listed.
fn is_an_end(lapse: Option<Lapse>) -> bool {
    matches!(
        lapse,
        Some(Lapse::Revoked | Lapse::Expired | Lapse::Delegation(DelegationFault::ParentInactive))
    )
}

impl Host {
    /// Every grant of the tenant, ended or not, oldest first.
    pub async fn grants(&self) -> Result<Vec<GrantRecord>> {
        let stored = self.store.grants(&self.settings().tenant).await?;
        Ok(records_of(&stored, &self.settings().owner))
    }

    /// Ends the grant whose id is or starts with `id`, and all that was derived from it.
    /// Returns its whole id, or nothing if it had been revoked already.
    pub async fn revoke(&self, id: &str) -> Result<Vec<GrantId>> {
        let all = self.store.grants(&self.settings().tenant).await?;
        let found = by_prefix("grant", id, &all, |stored| stored.id.as_str())?;
        Ok(self.store.revoke(vec![found.id.clone()], &self.operator()).await?)
    }

    /// Ends every grant that `holder` has, and returns those that had not been revoked yet.
    pub async fn revoke_all_of(&self, holder: &Address) -> Result<Vec<GrantId>> {
        let all = self.store.grants(&self.settings().tenant).await?;
        // Saying "done" of a mistyped name would leave the real actor's grants in force.
        let holders = all.iter().map(|stored| stored.subject.to_string());
        one_of("holder of grants", &holder.to_string(), holders)
            .map_err(|error| Error::new(ErrorKind::NotFound, error))?;

        let held = all.into_iter().filter(|stored| stored.subject == *holder);
        Ok(self.store.revoke(held.map(|stored| stored.id).collect(), &self.operator()).await?)
    }
}
