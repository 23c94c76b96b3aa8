//! Moving grants between stores.
//!
//! What has become of a grant travels in its `metadata`, so that an export is a plain list of grants.

use std::collections::{HashMap, HashSet};

use serde::de::DeserializeOwned;
use serde_json::json;
use sharedos_kernel::{DeriveError, Lineages, derive_grant};
use sharedos_ports::json::Object;
use sharedos_ports::limits::MAX_ANCESTORS;
use sharedos_ports::{
    Address, Amount, Capability, CapabilityGrant, DelegationFault, GrantId, Spending, Timestamp,
};
use sharedos_store::sql::{ImportedGrant, StoredGrant};

use super::records::{GrantRecord, delegation_of, records_of};

use crate::error::{Error, Result};
use crate::owner::Owner;
use crate::tenant::Tenant;

/// The fewest uses that the grant or any ancestor has left.
const USES_LEFT: &str = "usesLeft";
/// The least amount that it or any ancestor has left.
const AMOUNT_LEFT: &str = "amountLeft";
/// What the grant itself has spent and when, where `usesLeft` does not tell enough.
const SPENDING: &str = "spending";
/// Whether it or an ancestor was revoked. A `revokedAt` cannot tell that without a clock.
const REVOKED: &str = "revoked";

impl GrantRecord {
    /// The grant with notes of what has become of it, as [`Tenant::import`] takes it.
    pub fn exported(&self) -> Result<CapabilityGrant> {
        let mut grant = self.grant.clone()?;
        if let Some(left) = self.uses_left {
            grant.metadata.get_or_insert_default().insert(USES_LEFT.into(), left.into());
        }
        if let Some(left) = self.amount_left {
            grant.metadata.get_or_insert_default().insert(AMOUNT_LEFT.into(), json!(left));
        }
        if grant.budget().is_some_and(|budget| self.renews || budget.max_amount.is_some()) {
            grant.metadata.get_or_insert_default().insert(SPENDING.into(), json!(self.spent));
        }
        if self.revoked {
            grant.metadata.get_or_insert_default().insert(REVOKED.into(), true.into());
        }
        Ok(grant)
    }
}

impl Tenant {
    /// Stores all of `grants` or none, and returns how each now stands. No grant regains what it
    /// spent or sheds a revocation by coming here, and each must descend from the owner.
    ///
    /// Each of their capabilities must also pass `check`.
    pub async fn import(
        &self,
        grants: &[CapabilityGrant],
        check: impl Fn(&Capability) -> Result,
    ) -> Result<Vec<GrantRecord>> {
        self.check_guard()?;
        let mut arrivals = Vec::new();
        for grant in grants {
            sharedos_kernel::validate_grant(grant).map_err(Error::invalid)?;
            check_tenant(grant, self)
                .and_then(|()| grant.capabilities.iter().try_for_each(&check))
                .map_err(|problem| refusal(grant, &problem))?;
            arrivals.push(Arrival::read(grant).map_err(|problem| refusal(grant, &problem))?);
        }

        let stored = self.store.grants(&self.id).await?;
        let combined = Combined::new(&stored, &arrivals, &self.owner);
        for arrival in &arrivals {
            combined
                .check_chain(&arrival.imported)
                .and_then(|()| combined.check_left(arrival))
                .map_err(|problem| refusal(&arrival.imported.grant, &problem))?;
        }

        let imported = arrivals.into_iter().map(|arrival| arrival.imported).collect();
        self.store.import(imported, &self.operator()).await?;
        let all = self.grants().await?;
        let mut by_id: HashMap<_, _> = all.into_iter().map(|it| (it.id.clone(), it)).collect();
        Ok(grants.iter().filter_map(|grant| by_id.remove(&grant.id)).collect())
    }
}

fn refusal(grant: &CapabilityGrant, problem: &Error) -> Error {
    Error::invalid(format!("nothing was imported, because of the grant {:?}: {problem}", grant.id))
}

/// A grant to import, with the notes of the export taken out of it.
struct Arrival {
    imported: ImportedGrant,
    uses_left: Option<u64>,
    amount_left: Option<Amount>,
}

impl Arrival {
    fn read(grant: &CapabilityGrant) -> Result<Self> {
        let mut grant = grant.clone();
        let mut notes = grant.metadata.take().unwrap_or_default();
        let uses_left = take_note(&mut notes, USES_LEFT, "a whole number, 0 or more")?;
        let amount_left = take_note(&mut notes, AMOUNT_LEFT, "a number, 0 or more")?;
        let spending = take_note(&mut notes, SPENDING, "as `sharedos grants --json` wrote it")?;
        let noted_as_revoked = take_note(&mut notes, REVOKED, "true or false")?;
        grant.metadata = Some(notes).filter(|notes| !notes.is_empty());

        let spent = spending.unwrap_or_else(|| spent_to_leave(&grant, uses_left));
        let revoked = noted_as_revoked == Some(true)
            || grant.revoked_at.is_some_and(|at| at <= Timestamp::now());
        Ok(Self { imported: ImportedGrant { grant, spent, revoked }, uses_left, amount_left })
    }
}

fn take_note<T: DeserializeOwned>(notes: &mut Object, key: &str, form: &str) -> Result<Option<T>> {
    let note = notes.remove(key).map(serde_json::from_value).transpose();
    note.map_err(|_| Error::invalid(format!("make metadata.{key} {form}")))
}

/// A number of uses says nothing of when they were made, so it cannot fill a window.
fn spent_to_leave(grant: &CapabilityGrant, uses_left: Option<u64>) -> Spending {
    match (grant.constraints.max_uses, uses_left) {
        (Some(most), Some(left)) if grant.constraints.per.is_none() => {
            Spending::of_uses(most.get().saturating_sub(left))
        }
        _ => Spending::default(),
    }
}

/// Checks that `grant` speaks of this tenant and its owner.
fn check_tenant(grant: &CapabilityGrant, Owner { id: tenant, owner, .. }: &Owner) -> Result {
    if grant.namespace_id != *tenant {
        return Err(Error::invalid(format!(
            "it has the namespaceId {:?}; make it {tenant:?}, or set `tenant` in the configuration",
            grant.namespace_id
        )));
    }
    for capability in &grant.capabilities {
        if let Some(other) = capability.resource.owner.as_ref().filter(|named| *named != owner) {
            return Err(Error::invalid(format!(
                "it is for the resources of {other}, and the owner here is {owner}; \
                 name that owner in the file, or set `owner` in the configuration"
            )));
        }
    }
    Ok(())
}

/// The store as it would be after the import.
struct Combined<'a> {
    owner: &'a Address,
    grants: HashMap<&'a GrantId, &'a CapabilityGrant>,
    used: HashMap<&'a GrantId, &'a Spending>,
    ended_in_the_store: HashSet<GrantId>,
    lineages: Lineages,
}

impl<'a> Combined<'a> {
    fn new(stored: &'a [StoredGrant], arrivals: &'a [Arrival], owner: &'a Address) -> Self {
        let ended = records_of(stored, owner).into_iter().filter(|record| record.ended);
        let mut ended_in_the_store: HashSet<_> = ended.map(|record| record.id).collect();
        let mut grants = HashMap::new();
        let mut used = HashMap::new();
        for stored in stored {
            if let Ok(grant) = &stored.grant {
                grants.insert(&grant.id, grant);
                used.insert(&grant.id, &stored.spent);
            }
        }
        for Arrival { imported, .. } in arrivals {
            grants.insert(&imported.grant.id, &imported.grant);
            used.insert(&imported.grant.id, &imported.spent);
            ended_in_the_store.remove(&imported.grant.id);
        }
        let lineages = Lineages::new(grants.values().copied().cloned());
        Self { owner, grants, used, ended_in_the_store, lineages }
    }

    /// Checks that the grant descends from the owner. It goes link by link to name the one at fault.
    fn check_chain(&self, arriving: &ImportedGrant) -> Result {
        let mut child = &arriving.grant;
        // An approval allows nothing by itself, and the grants that it rests on are checked in turn.
        if child.constraints.rests_on.is_some() {
            return Ok(());
        }
        let mut ancestors = 0;
        while let Some(id) = &child.parent_grant_id {
            let parent = *self.grants.get(id).ok_or_else(|| {
                Error::invalid(format!(
                    "its ancestor {id:?} is neither in the file nor in this store; \
                     add it to the file, from `sharedos grants --all --json`"
                ))
            })?;
            ancestors += 1;
            let supported = if ancestors > MAX_ANCESTORS {
                Err(DelegationFault::ChainTooLong.into())
            } else if self.ended_in_the_store.contains(id) && !arriving.revoked {
                Err(DelegationFault::ParentInactive.into())
            } else {
                check_link(parent, child)
            };
            supported.map_err(|fault| {
                Error::invalid(format!(
                    "its ancestor {id:?} does not support it: {fault}; \
                     take it out of the file, and derive it anew with `sharedos grant --from`"
                ))
            })?;
            child = parent;
        }

        if child.issuer != *self.owner {
            return Err(Error::invalid(format!(
                "it comes from {}, who is not the owner here and has no parent grant; \
                 make the issuer {}, or set `owner` in the configuration",
                child.issuer, self.owner
            )));
        }
        Ok(())
    }

    /// Checks that the grant gains no use and no amount by coming here.
    fn check_left(&self, arrival: &Arrival) -> Result {
        let spent = |id: &GrantId| self.used.get(id).copied().cloned().unwrap_or_default();
        // Compare at the earliest time, so that a window that has renewed does not count as a gain.
        let here =
            self.lineages.standing(&arrival.imported.grant, self.owner, Timestamp::MIN, spent);
        if let Some(left) = arrival.uses_left
            && here.uses_left.is_none_or(|left_here| left_here > left)
        {
            return Err(Error::invalid(format!(
                "its usesLeft is {left}, but nothing here would hold it to that; \
                 give it a maxUses, keep any metadata.spending in its chain, \
                 or take it out of the file"
            )));
        }
        if let Some(left) = arrival.amount_left
            && here.amount_left.is_none_or(|left_here| left_here > left)
        {
            return Err(Error::invalid(format!(
                "its amountLeft is {left}, but nothing here would hold it to that; \
                 import its chain with the metadata.spending of each, or take it out of the file"
            )));
        }
        Ok(())
    }
}

/// Asks the kernel whether `child` could have been derived from `parent`.
fn check_link(parent: &CapabilityGrant, child: &CapabilityGrant) -> Result<(), DeriveError> {
    if child.issuer != parent.subject {
        return Err(DelegationFault::IssuerNotParentSubject.into());
    }
    // The time of a revocation may come from a wrong clock, and so seem to precede the child.
    let mut parent = parent.clone();
    parent.revoked_at = None;
    let derived = derive_grant(&parent, delegation_of(child.clone()))?.constraints;

    // Deriving fills in the bounds that are left out, but a stored child must state these two.
    let stated = &child.constraints;
    if derived.expires_at != stated.expires_at || derived.purposes != stated.purposes {
        return Err(DelegationFault::ConstraintsWidened.into());
    }
    Ok(())
}
