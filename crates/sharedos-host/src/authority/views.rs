//! Catching views that would hide less than they seem to.

use sharedos_admin::Result;
use sharedos_ports::{Action, Address, Capability, CapabilityGrant, GrantId, Scope};

use crate::host::Host;
use crate::warning::Warning;

impl Host {
    /// A warning for each grant of the same holder that undoes a view of `new`, or whose view `new`
    /// undoes.
    pub(super) async fn views_undone_with(&self, new: &CapabilityGrant) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for (grant, held) in self.capabilities_of(&new.subject).await? {
            for added in new.capabilities.iter().filter(|added| overlap(added, &held)) {
                let grant = grant.clone();
                match (&held.view, &added.view) {
                    (None, Some(_)) => warnings.push(Warning::ViewUndoneBy(grant)),
                    (Some(view), None) => {
                        warnings.push(Warning::DisclosesMore { grant, view: view.clone() });
                    }
                    (Some(earlier), Some(later)) if earlier != later => {
                        warnings.push(Warning::ViewsDoNotAddUp(grant));
                    }
                    _ => {}
                }
            }
        }
        Ok(warnings)
    }

    pub(crate) async fn holds_a_view(&self, holder: &Address) -> Result<bool> {
        Ok(self.capabilities_of(holder).await?.iter().any(|(_, held)| held.view.is_some()))
    }

    /// A warning for each view of `holder` that an approval of `approved` would disclose more than.
    pub(crate) async fn views_exceeded_by(
        &self,
        holder: &Address,
        approved: &[Capability],
    ) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for (grant, held) in self.capabilities_of(holder).await? {
            let Some(view) = &held.view else { continue };
            // All records of a bound namespace have one shape, but each tool of a server has its own.
            let is_server = self.settings().servers.contains_key(held.resource.namespace.as_str());
            let exceeds = |added: &Capability| {
                let is_alike =
                    if is_server { overlap(added, &held) } else { share_an_action(added, &held) };
                is_alike && !added.view.as_ref().is_some_and(|its| view.contains(its))
            };
            if approved.iter().any(exceeds) {
                warnings.push(Warning::DisclosesMore { grant, view: view.clone() });
            }
        }
        Ok(warnings)
    }

    /// What `holder` has by grants that have not ended. An approval that rests on others has their
    /// views, and is left out.
    async fn capabilities_of(&self, holder: &Address) -> Result<Vec<(GrantId, Capability)>> {
        let mut held = Vec::new();
        for record in self.grants().await? {
            if record.subject == *holder
                && !record.ended
                && let Ok(grant) = record.grant
                && grant.constraints.rests_on.is_none()
            {
                for capability in grant.capabilities {
                    // A spent grant discloses nothing, but its view still shows what the owner wants hidden.
                    if capability.view.is_some() || !record.spent_for_good {
                        held.push((record.id.clone(), capability));
                    }
                }
            }
        }
        Ok(held)
    }
}

/// Whether some request would meet both.
fn overlap(one: &Capability, other: &Capability) -> bool {
    let reaches = |from: &Capability, to: &Capability| match from.scope {
        Scope::Exact => to.resource.path == from.resource.path,
        Scope::Descendants => to.resource.path.starts_with(&from.resource.path),
    };
    share_an_action(one, other) && (reaches(one, other) || reaches(other, one))
}

/// Whether both list the same action in the same namespace.
pub(super) fn share_an_action(one: &Capability, other: &Capability) -> bool {
    let has_all = |capability: &Capability| capability.actions.contains(&Action::ANY);
    let is_shared = |action| other.actions.contains(action);
    one.resource.namespace == other.resource.namespace
        && (has_all(one) || has_all(other) || one.actions.iter().any(is_shared))
}
