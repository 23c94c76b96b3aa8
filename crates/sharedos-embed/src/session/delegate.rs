//! Passing part of a session's authority on to a sub-agent.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sharedos_kernel::{Delegation, DeriveError, derive_grant};
use sharedos_ports::{CapabilityGrant, Digest, OperationError, ReasonCode};

use super::Acting;
use crate::error::{Error, ErrorKind, Result};
use crate::exchange::Exchange;
use crate::terms::Terms;

/// A delegation that nobody has given a length ends after a day, so that old ones do not pile up.
const DEFAULT_LENGTH: Duration = Duration::from_hours(24);

impl Acting {
    /// The new grants count only in a session of this one's id, so that one ticket's helper cannot
    /// use what another's was given.
    pub(super) async fn delegate(self: Arc<Self>, _: Arc<Exchange>, terms: Terms) -> Result<Value> {
        if terms.id.is_some() {
            return Err(Error::invalid("a delegation has no `id`; remove it"));
        }
        // The part would pass for the owner's own grant, and its holder for no delegate.
        if self.context.actor == self.context.owner {
            return Err(Error::invalid(
                "the owner's session cannot delegate; issue a grant instead",
            ));
        }
        let (holder, length) = (terms.holder()?, terms.length()?);
        let mut constraints = terms.constraints()?;
        constraints.session = Some(self.context.session.clone());

        let turn = self.turn(BTreeSet::new()).await;
        let parts = turn.delegate(&holder, terms.capabilities()?).await.map_err(not_derived)?;
        let held = turn.authority().map_or(&[][..], |authority| authority.grants());
        for CapabilityGrant { id, capabilities, parent_grant_id, issued_at, .. } in parts {
            let parent = held.iter().find(|grant| Some(&grant.id) == parent_grant_id.as_ref());
            let parent = parent.ok_or_else(|| Error::unavailable("the parent grant is gone"))?;
            let meaning = json!([parent.id, holder, capabilities, constraints, length]);
            let meaning = Digest::of_exact_json(&meaning).map_err(Error::invalid)?;

            let mut delegation = Delegation::new(id, holder.clone(), capabilities);
            delegation.issued_at = issued_at;
            delegation.constraints = constraints.clone();
            if constraints.expires_at.is_none() {
                let end = issued_at.saturating_add(length.unwrap_or(DEFAULT_LENGTH));
                delegation.constraints.expires_at = parent.ends_at().into_iter().chain([end]).min();
            }
            self.issue_unless_live(derive_grant(parent, delegation).map_err(not_derived)?, meaning)
                .await?;
        }
        Ok(Value::Null)
    }

    /// A run that is resumed delegates again. It must find the same grant, on which an approval may
    /// rest, and no second budget. Only one that has expired is followed by another.
    async fn issue_unless_live(&self, mut grant: CapabilityGrant, meaning: Digest) -> Result {
        let issuing = self.scope.administer(move |owner| async move {
            for edition in 1_u32.. {
                grant.id =
                    format!("{:.22}", Digest::of_bytes(format!("{meaning} {edition}"))).parse()?;
                let is_new = owner.grant_record(&grant.id).await?.is_none();
                let record = owner.issue_once(grant.clone()).await?;
                if is_new || record.revoked || !record.ended {
                    break;
                }
            }
            Ok(())
        });
        issuing.await.map_err(|error| match error.kind() {
            ErrorKind::Invalid => error.with_note("Delegations end sooner with a shorter `for`."),
            _ => error,
        })
    }
}

fn not_derived(error: DeriveError) -> Error {
    match error {
        DeriveError::Unavailable(code) => Error::refused(code.into()),
        DeriveError::Invalid(error) => error.into(),
        DeriveError::NotDelegable(wanted) => {
            let (actions, resource) = (&wanted.actions, &wanted.resource);
            let message =
                format!("No grant in force is `delegable` and covers {actions:?} on {resource}.");
            Error::refused(OperationError::new(ReasonCode::NoMatchingGrant, message))
        }
        error => Error::refused(OperationError::new(
            ReasonCode::DelegationChainInvalid,
            error.to_string(),
        )),
    }
}
