//! The stored grants, what has become of each, and revoking them.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use sharedos_kernel::{Delegation, Lapse, Lineages, derive_grant};
use sharedos_ports::limits::MAX_ANCESTORS;
use sharedos_ports::{
    Address, Amount, CapabilityGrant, DelegationFault, GrantId, Spending, Timestamp, View,
};
use sharedos_store::sql::StoredGrant;

use crate::error::{Error, ErrorKind, Result};
use crate::lookup::{by_prefix, one_of};
use crate::owner::Owner;
use crate::tenant::Tenant;
use crate::text::{shell_word, short_id};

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
    /// Whether it or an ancestor has expired or been revoked, or all that it rests on has.
    pub ended: bool,
    /// Whether it or an ancestor has been revoked. A `revoked_at` alone is only a scheduled end.
    pub revoked: bool,
    /// The fewest uses that it or any ancestor has left, if one of them is bounded.
    pub uses_left: Option<u64>,
    /// The least amount that it or any ancestor has left, if one of them has a `maxAmount`.
    pub amount_left: Option<Amount>,
    /// Whether it or an ancestor has no use or no amount left, and no window that would renew it.
    pub spent_for_good: bool,
    /// Whether it or an ancestor has a window, so that what is left can grow.
    pub(super) renews: bool,
    pub(super) spent: Spending,
}

impl GrantRecord {
    /// `wanted`, as a child of this grant.
    pub(super) fn derive(&self, wanted: CapabilityGrant) -> Result<CapabilityGrant> {
        let parent = self.grant.as_ref().map_err(Error::clone)?;
        let refused = |reason: &dyn std::fmt::Display| {
            let parent = short_id(self.id.as_str());
            Error::new(ErrorKind::Denied, format!("it cannot be derived from {parent}: {reason}"))
        };
        if self.ended {
            return Err(refused(&DelegationFault::ParentInactive));
        }
        if self.spent_for_good {
            let what = if self.uses_left == Some(0) { "use" } else { "amount" };
            return Err(refused(&format!("it has no {what} left")));
        }
        if let Some(rule) = wanted.waives().iter().find(|rule| !parent.waives().contains(rule)) {
            return Err(refused(&format!("it does not waive the rule {:?}", rule.as_str())));
        }
        derive_grant(parent, delegation_of(wanted.clone())).map_err(|error| {
            match view_that_would_fit(parent, &wanted) {
                Some(view) => refused(&format!(
                    "it shows only {}; give --view with those fields, or some of them",
                    shell_word(view)
                )),
                None => refused(&error),
            }
        })
    }
}

/// A view of `parent` under which `child` could be derived from it.
fn view_that_would_fit<'a>(
    parent: &'a CapabilityGrant,
    child: &CapabilityGrant,
) -> Option<&'a View> {
    let fits = |view: &&View| {
        let mut narrowed = child.clone();
        for capability in &mut narrowed.capabilities {
            capability.view = Some((*view).clone());
        }
        derive_grant(parent, delegation_of(narrowed)).is_ok()
    };
    parent.capabilities.iter().filter_map(|held| held.view.as_ref()).find(fits)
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
    let sound = all.iter().flat_map(|stored| &stored.grant);
    let by_id: HashMap<_, _> = sound.map(|grant| (&grant.id, grant)).collect();
    let has_window = |id: &GrantId| by_id.get(id).is_some_and(|it| it.constraints.per.is_some());
    let parent_of = |id: &&GrantId| by_id.get(*id)?.parent_grant_id.as_ref();
    let never_renewed = |id: &GrantId| if has_window(id) { Spending::default() } else { spent(id) };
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
            amount_left: None,
            spent_for_good: false,
            renews: successors(Some(&stored.id), parent_of).take(1 + MAX_ANCESTORS).any(has_window),
            spent: stored.spent.clone(),
        };
        if let Some(grant) = for_kernel(stored) {
            let standing = lineages.standing(&grant, owner, now, spent);
            record.ended |= is_an_end(standing.lapse);
            record.uses_left = standing.uses_left;
            record.amount_left = standing.amount_left;
            let at_best = lineages.standing(&grant, owner, now, never_renewed);
            record.spent_for_good =
                at_best.uses_left == Some(0) || at_best.amount_left == Some(Amount::ZERO);
            // At the start of time nothing has expired, and only a revocation can have ended it.
            let at_the_start = lineages.standing(&grant, owner, Timestamp::MIN, spent);
            record.revoked |= is_an_end(at_the_start.lapse);
        }
        records.push(record);
    }
    end_unsupported_approvals(&mut records);
    records
}

fn end_unsupported_approvals(records: &mut [GrantRecord]) {
    let ended = records.iter().filter(|record| record.ended);
    let ended: HashSet<_> = ended.map(|record| record.id.clone()).collect();
    for record in records {
        if let Ok(grant) = &record.grant
            && let Some(supports) = &grant.constraints.rests_on
        {
            record.ended |= supports.iter().all(|support| ended.contains(support));
        }
    }
}

/// Any other fault in a chain can be mended, as by restoring the owner, so its grant stays listed.
fn is_an_end(lapse: Option<Lapse>) -> bool {
    matches!(
        lapse,
        Some(Lapse::Revoked | Lapse::Expired | Lapse::Delegation(DelegationFault::ParentInactive))
    )
}

impl Owner {
    /// Every grant of the tenant, ended or not, oldest first.
    pub async fn grants(&self) -> Result<Vec<GrantRecord>> {
        let stored = self.store.grants(&self.id).await?;
        Ok(records_of(&stored, &self.owner))
    }

    /// The grant with exactly this id. It reads no other grants but those that this one rests on.
    pub async fn grant_record(&self, id: &GrantId) -> Result<Option<GrantRecord>> {
        let mut related = Vec::<StoredGrant>::new();
        let mut wanted = vec![id.clone()];
        while let Some(id) = wanted.pop() {
            if related.iter().all(|known| known.id != id)
                && let Some(stored) = self.store.grant(&self.id, &id).await?
            {
                if let Ok(grant) = &stored.grant {
                    wanted.extend(grant.parent_grant_id.clone());
                    wanted.extend(grant.constraints.rests_on.iter().flatten().cloned());
                }
                related.push(stored);
            }
        }
        Ok(records_of(&related, &self.owner).into_iter().next())
    }

    /// Ends the grant whose id is or starts with `id`, and all that was derived from it.
    /// Returns its whole id, or nothing if it had been revoked already.
    pub async fn revoke(&self, id: &str) -> Result<Vec<GrantId>> {
        self.revoke_each(&[id]).await
    }

    /// As [`revoke`](Self::revoke), in one commit. If any of `ids` names no grant, none is ended.
    pub async fn revoke_each(&self, ids: &[impl AsRef<str> + Sync]) -> Result<Vec<GrantId>> {
        let mut found = Vec::new();
        for id in ids {
            let prefix = id.as_ref().trim();
            let fitting = self.store.grant_ids(&self.id, prefix).await?;
            found.push(by_prefix("grant", prefix, &fitting, GrantId::as_str)?.clone());
        }
        Ok(self.store.revoke(found, &self.operator()).await?)
    }
}

impl Tenant {
    /// Ends every grant that `holder` has, and returns those that had not been revoked yet. It also
    /// withdraws the requests that offer its drafts.
    pub async fn revoke_all_of(&self, holder: &Address) -> Result<Vec<GrantId>> {
        let all = self.store.grants(&self.id).await?;
        // A mistyped name must fail, or the real actor's grants would stay in force unnoticed.
        let holders = all.iter().map(|stored| stored.subject.to_string());
        one_of("holder of grants", &holder.to_string(), holders)
            .map_err(|error| Error::new(ErrorKind::NotFound, error))?;

        let held = all.into_iter().filter(|stored| stored.subject == *holder);
        let revoked = self.store.revoke(held.map(|it| it.id).collect(), &self.operator()).await?;
        self.withdraw_offers(|asker, _| asker.actor == *holder).await?;
        Ok(revoked)
    }
}
