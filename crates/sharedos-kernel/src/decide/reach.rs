//! What an actor can use, told without naming a grant.

use std::collections::{BTreeMap, BTreeSet};

use sharedos_ports::{Amount, AuthorizationRequest, Capability, Denial, Phase, ReachEntry};

use super::allowance::Match;
use super::budgets::Balances;
use super::decider::{Decider, Unusable};
use super::matching::discovery_extent;

/// The capabilities of the active grants that have a use left, less what policy refuses outright.
pub(crate) async fn reach(decider: Decider<'_>) -> Result<Vec<ReachEntry>, Denial> {
    let authority = decider.authority;
    let mut balances = Balances::new(decider);
    balances.read_all().await?;
    let mut usable = BTreeMap::<_, BTreeSet<_>>::new();
    let mut outage = None;

    for grant in authority.grants() {
        // An approval of one call, or one that rests on other grants, opens no place of its own.
        if grant.constraints.call.is_some() || grant.constraints.rests_on.is_some() {
            continue;
        }
        if !decider.is_in_force(grant) || !balances.can_pay(grant, Amount::ZERO).await? {
            continue;
        }
        let ours = grant.capabilities.iter().filter(|held| authority.is_ours(&held.resource));
        for capability in ours {
            let Capability { actions, resource, scope, .. } = capability;
            for action in actions {
                let mut request = AuthorizationRequest::new(resource, action, Phase::Discovery);
                request.extent = discovery_extent(*scope);
                match decider.check_usable(Match::plain(grant, capability), &request) {
                    Ok(()) => {
                        let place = (&resource.namespace, &resource.path, *scope);
                        usable.entry(place).or_default().insert(action);
                    }
                    Err(Unusable::ThisGrant(_, denial)) if denial.reason.is_infrastructure() => {
                        outage = Some(denial);
                    }
                    Err(Unusable::ThisGrant(..)) => {}
                    Err(Unusable::AnyGrant(denial)) => return Err(denial),
                }
            }
        }
    }
    // A chain that cannot be verified costs only its own grant, but is no reason to say "nothing".
    if let Some(denial) = outage.filter(|_| usable.is_empty()) {
        return Err(denial);
    }
    let entries = usable.into_iter().map(|((namespace, path, scope), actions)| ReachEntry {
        namespace: namespace.clone(),
        path: path.clone(),
        actions: actions.into_iter().cloned().collect(),
        scope,
    });
    Ok(entries.collect())
}
