//! A stored grant among its ancestors.

use std::collections::HashSet;

use sharedos_kernel::{Delegation, derive_grant};
use sharedos_ports::CapabilityGrant;
use sharedos_store::sql::StoredGrant;

use crate::failure::{Result, Status};
use crate::show;

/// `wanted`, as a child of `parent` whose ancestors among `all` still hold.
pub(super) fn derive(
    parent: &CapabilityGrant,
    wanted: CapabilityGrant,
    all: &[StoredGrant],
) -> Result<CapabilityGrant> {
    let refused = |why: &dyn ToString| {
        Status::Denied.saying(format!(
            "it cannot be derived from {}: {}",
            show::short(parent.id.as_str()),
            why.to_string()
        ))
    };
    if lineage(parent, all).any(|(stored, _)| stored.ended) {
        return Err(refused(&sharedos_ports::DelegationFault::ParentInactive));
    }
    if lineage(parent, all).any(|(stored, grant)| own_uses_left(stored, grant) == Some(0)) {
        return Err(refused(&"it has no use left"));
    }
    let CapabilityGrant { id, subject, capabilities, constraints, issued_at, .. } = wanted;
    derive_grant(parent, Delegation { id, subject, capabilities, constraints, issued_at })
        .map_err(|error| refused(&error))
}

/// Marks as ended each grant that has an ended ancestor, and likewise as revoked.
pub(super) fn end_descendants(all: &mut [StoredGrant]) {
    pass_down(all, |stored| &mut stored.ended);
    pass_down(all, |stored| &mut stored.revoked);
}

/// Sets `flag` on the descendants of each grant that has it.
fn pass_down(all: &mut [StoredGrant], flag: fn(&mut StoredGrant) -> &mut bool) {
    let mut newly: HashSet<_> =
        all.iter_mut().filter_map(|stored| flag(stored).then(|| stored.id.clone())).collect();
    while !newly.is_empty() {
        let parents = std::mem::take(&mut newly);
        for stored in all.iter_mut() {
            let parent = stored.grant.as_ref().ok().and_then(|it| it.parent_grant_id.as_ref());
            if parent.is_some_and(|parent| parents.contains(parent)) && !*flag(stored) {
                *flag(stored) = true;
                newly.insert(stored.id.clone());
            }
        }
    }
}

/// `grant` and its ancestors.
fn lineage<'a>(
    grant: &CapabilityGrant,
    all: &'a [StoredGrant],
) -> impl Iterator<Item = (&'a StoredGrant, &'a CapabilityGrant)> {
    let find = |id: &_| {
        all.iter()
            .find(|stored| stored.id == *id)
            .and_then(|it| Some((it, it.grant.as_ref().ok()?)))
    };
    let chain = std::iter::successors(find(&grant.id), move |(_, child)| {
        find(child.parent_grant_id.as_ref()?)
    });
    chain.take(sharedos_ports::limits::MAX_ANCESTORS + 1)
}

/// The fewest that `grant` or any ancestor has left.
pub(super) fn uses_left(
    stored: &StoredGrant,
    grant: &CapabilityGrant,
    all: &[StoredGrant],
) -> Option<u64> {
    match grant.parent_grant_id {
        None => own_uses_left(stored, grant),
        Some(_) => lineage(grant, all).filter_map(|(stored, it)| own_uses_left(stored, it)).min(),
    }
}

/// What `grant` has left, were it not for its ancestors.
pub(super) fn own_uses_left(stored: &StoredGrant, grant: &CapabilityGrant) -> Option<u64> {
    Some(grant.constraints.max_uses?.get().saturating_sub(stored.used))
}
