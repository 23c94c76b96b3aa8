//! What an actor can use, told without naming a grant.

use std::collections::{BTreeMap, BTreeSet};

use sharedos_ports::{AuthorizationRequest, Capability, Phase, Reach, ReachEntry};

use super::{Turn, TurnState};
use crate::authority::ResolvedAuthority;
use crate::decision::Uses;
use crate::operation::{Operation, Subject};
use crate::search::{Refusal, discovery_extent};
use crate::stop::Stop;

impl Turn {
    /// Where the actor may act right now: the capabilities of its active grants that have a use
    /// left, less what policy refuses outright.
    pub async fn reach(&self) -> Reach {
        let reach =
            Operation::new(&self.state, Subject::default()).detached(|mut operation| async move {
                let reach = match operation.begin().await {
                    Ok(authority) => operation.turn.usable(&authority).await,
                    Err(stop) => Err(stop),
                };
                operation.disclose(reach).await
            });
        into_reach(reach.await)
    }
}

fn into_reach(computed: Result<Vec<ReachEntry>, Stop>) -> Reach {
    match computed {
        Ok(reach) => Reach::Computed { reach },
        Err(stop) => Reach::Unavailable { reason_code: stop.into_error().code },
    }
}

impl TurnState {
    pub(crate) async fn reach_under(&self, authority: &ResolvedAuthority) -> Reach {
        into_reach(self.usable(authority).await)
    }

    async fn usable(&self, authority: &ResolvedAuthority) -> Result<Vec<ReachEntry>, Stop> {
        let (judge, authorizer) = (self.judge(authority)?, &authority.authorizer);
        let mut uses = Uses::new(judge, self.ports.usage.as_deref());
        let mut usable = BTreeMap::<_, BTreeSet<_>>::new();
        let mut outage = None;

        for grant in authority.grants() {
            if authorizer.test_terms(grant, judge.moment).is_err()
                || !uses.remain(grant).await.map_err(|denial| Stop::refused(&denial))?
            {
                continue;
            }
            let ours = grant.capabilities.iter().filter(|held| authorizer.is_ours(&held.resource));
            for Capability { actions, resource, scope } in ours {
                for action in actions {
                    let (extent, phase) = (discovery_extent(*scope), Phase::Discovery);
                    let request = AuthorizationRequest {
                        extent,
                        ..AuthorizationRequest::new(resource, action, phase)
                    };
                    match judge.vet(grant, &request) {
                        Ok(()) => {
                            let place = (&resource.namespace, &resource.path, *scope);
                            usable.entry(place).or_default().insert(action);
                        }
                        Err(Refusal::Grant(_, denial)) if denial.reason.is_infrastructure() => {
                            outage = Some(denial)
                        }
                        Err(Refusal::Grant(..)) => {}
                        Err(Refusal::All(denial)) => return Err(Stop::refused(&denial)),
                    }
                }
            }
        }
        if let Some(denial) = outage.filter(|_| usable.is_empty()) {
            return Err(Stop::refused(&denial));
        }
        let entries = usable.into_iter().map(|((namespace, path, scope), actions)| ReachEntry {
            namespace: namespace.clone(),
            path: path.clone(),
            actions: actions.into_iter().cloned().collect(),
            scope,
        });
        Ok(entries.collect())
    }
}
