//! Passing part of what an actor holds on to another.

use sharedos_ports::{Address, Capability, CapabilityGrant, Id};

use super::turn::Turn;
use crate::authority::{Delegation, DeriveError, derive_grant};
use crate::pipeline::{Record, Subject};

impl Turn {
    /// Derives grants that give `delegate` these capabilities, each from the first of the actor's
    /// own grants that is in force, may be delegated and contains it. There is one grant for each
    /// parent, within that parent's bounds and drawing on its uses.
    ///
    /// They count once the grant source serves them, in a context from
    /// [`for_delegate`](sharedos_ports::AccessContext::for_delegate).
    pub async fn delegate(
        &self,
        delegate: &Address,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Result<Vec<CapabilityGrant>, DeriveError> {
        let mut unrecorded = Record::new(self.state(), Subject::default());
        let basis = unrecorded
            .begin()
            .await
            .map_err(|it| DeriveError::Unavailable(it.into_error().code))?;
        let decider = basis.decider();
        let derive = |parent: &CapabilityGrant, capabilities: Vec<Capability>| {
            let id = Id::random().as_str().parse()?;
            let mut delegation = Delegation::new(id, delegate.clone(), capabilities);
            // So that it counts in any context that is made from this turn's.
            delegation.issued_at = decider.moment.admitted;
            derive_grant(parent, delegation)
        };
        let held = basis.authority.grants().iter();
        let usable: Vec<_> =
            held.filter(|it| decider.is_in_force(it) && decider.check_chain(it).is_ok()).collect();

        let mut shares = vec![Vec::new(); usable.len()];
        for capability in capabilities {
            let supports =
                |parent: &&CapabilityGrant| derive(parent, vec![capability.clone()]).is_ok();
            let share = usable.iter().position(supports).and_then(|at| shares.get_mut(at));
            share.ok_or_else(|| DeriveError::NotDelegable(capability.clone()))?.push(capability);
        }
        let shared = usable.into_iter().zip(shares).filter(|(_, share)| !share.is_empty());
        shared.map(|(parent, share)| derive(parent, share)).collect()
    }
}
