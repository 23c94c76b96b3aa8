//! Authority, and requests for it.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::ArgumentSchema;
use super::capability::Capability;
use super::context::AccessContext;
use super::usage::Budget;
use crate::error::InvalidValue;
use crate::json::{self, Object};
use crate::limits::{MAX_ACTIONS, MAX_CAPABILITIES, MAX_PURPOSES, MAX_USES, MAX_WAIVERS};
use crate::names::{
    Address, Amount, Digest, GrantId, Id, NamespaceId, Period, Purpose, RuleName, Timestamp,
};

/// The bounds on a grant. The default has none, and permits no delegation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Constraints {
    /// A JSON Schema that the call's arguments must fit. Those of its ancestors are tested too.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Object>")]
    pub arguments: Option<ArgumentSchema>,
    /// The one call that it allows; see [`Digest::of_call`].
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub call: Option<Digest>,
    /// How many further links may be derived from this grant.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub delegation_depth: Option<u32>,
    /// The first instant at which it no longer holds.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// The most that the amounts of its calls may add up to. A call with no amount cannot use it.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<Amount>,
    /// How many effects it may authorize.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub max_uses: Option<NonZeroU64>,
    /// The first instant at which it holds.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// With this, `maxUses` and `maxAmount` hold for any span of this length, and not for all time.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub per: Option<Period>,
    /// The purposes that it serves. Absent means any.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub purposes: Option<Vec<Purpose>>,
    /// For an approval: other grants of the same holder, one of which must cover each request too.
    /// Their budgets are not drawn on.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub rests_on: Option<Vec<GrantId>>,
    /// The one session in which it holds.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub session: Option<Id>,
    /// The rules that ask, and that yield to this grant. A child waives only what its parent does.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub waives: Option<Vec<RuleName>>,
}

/// Authority that an issuer gave to a subject. It counts only when the kernel itself loads it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct CapabilityGrant {
    /// What it allows. Each capability stands alone; their fields never combine.
    #[schemars(length(min = 1, max = MAX_CAPABILITIES))]
    pub capabilities: Vec<Capability>,
    /// Its bounds.
    pub constraints: Constraints,
    /// Its id within the namespace.
    pub id: GrantId,
    /// When it was issued. It does not hold before then.
    pub issued_at: Timestamp,
    /// Who gave it.
    pub issuer: Address,
    /// The host's own notes, which decide nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// The tenant.
    pub namespace_id: NamespaceId,
    /// The grant that it was derived from.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub parent_grant_id: Option<GrantId>,
    /// When it was withdrawn.
    #[serde(default, deserialize_with = "json::not_null", skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<Timestamp>,
    /// Who holds it.
    pub subject: Address,
}

impl CapabilityGrant {
    /// An unconstrained grant, issued now.
    pub fn new(
        id: GrantId,
        namespace_id: NamespaceId,
        issuer: Address,
        subject: Address,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Self {
        Self {
            capabilities: capabilities.into_iter().collect(),
            constraints: Constraints::default(),
            id,
            issued_at: Timestamp::now(),
            issuer,
            metadata: None,
            namespace_id,
            parent_grant_id: None,
            revoked_at: None,
            subject,
        }
    }

    /// An unconstrained grant from the context's authority to its actor, issued at `context.now`.
    ///
    /// An agent can only pass on what it holds, so make a delegate's grant with `Turn::delegate` or
    /// `derive_grant`. On a delegate's context, whose authority is an agent other than the owner,
    /// this gives a grant whose parent does not exist, and the kernel refuses to use it.
    pub fn for_context(
        id: GrantId,
        context: &AccessContext,
        capabilities: impl IntoIterator<Item = Capability>,
    ) -> Self {
        let (issuer, subject) = (context.authority.clone(), context.actor.clone());
        let grant = Self::new(id, context.namespace_id.clone(), issuer, subject, capabilities);
        let is_delegated = matches!(context.authority, Address::Agent { .. })
            && context.authority != context.owner;
        let parent_grant_id = is_delegated.then_some(GrantId::literal("none-use-derive_grant"));
        Self { issued_at: context.now, parent_grant_id, ..grant }
    }

    /// The first instant at which the grant holds.
    pub fn starts_at(&self) -> Timestamp {
        self.constraints.not_before.map_or(self.issued_at, |start| start.max(self.issued_at))
    }

    /// The first instant at which it has expired or is revoked.
    pub fn ends_at(&self) -> Option<Timestamp> {
        self.constraints.expires_at.into_iter().chain(self.revoked_at).min()
    }

    /// What it may spend, if it is bounded.
    #[inline]
    pub fn budget(&self) -> Option<Budget> {
        let Constraints { max_amount, max_uses, per, .. } = self.constraints;
        let is_bounded = max_uses.is_some() || max_amount.is_some();
        is_bounded.then(|| Budget { grant_id: self.id.clone(), max_uses, max_amount, per })
    }

    /// The rules that it waives.
    #[inline]
    pub fn waives(&self) -> &[RuleName] {
        self.constraints.waives.as_deref().unwrap_or_default()
    }

    /// Checks the rules that span fields. The kernel does this for every grant that it loads, and
    /// a store should before it keeps one.
    pub fn validate(&self) -> Result<(), InvalidValue> {
        let invalid = |problem: String| Err(InvalidValue::text("grant", self.id.as_str(), problem));
        let count = |found: usize, what: &str, most: usize| match (1..=most).contains(&found) {
            true => Ok(()),
            false => invalid(format!("it has {found} {what}, and needs 1 to {most}")),
        };
        let Constraints { expires_at, max_amount, max_uses, not_before, per, .. } =
            &self.constraints;
        let Constraints { delegation_depth, purposes, rests_on, waives, .. } = &self.constraints;

        count(self.capabilities.len(), "capabilities", MAX_CAPABILITIES)?;
        for capability in &self.capabilities {
            count(capability.actions.len(), "actions in a capability", MAX_ACTIONS)?;
        }
        if let Some(purposes) = purposes {
            count(purposes.len(), "purposes", MAX_PURPOSES)?;
        }
        if let Some(rules) = waives {
            count(rules.len(), "rules to waive", MAX_WAIVERS)?;
        }
        if let Some(grants) = rests_on {
            count(grants.len(), "grants to rest on", MAX_CAPABILITIES)?;
            if delegation_depth.is_some() || self.parent_grant_id.is_some() {
                return invalid("one that rests on others can have no parent or depth".into());
            }
        }
        if *max_amount == Some(Amount::UNKNOWN) {
            return invalid("maxAmount is not a number; leave it out for no limit".into());
        }
        if per.is_some() && self.budget().is_none() {
            return invalid("it has a window and no limit; give it uses or an amount".into());
        }
        if max_uses.is_some_and(|uses| uses.get() > MAX_USES) {
            return invalid(format!("maxUses is above {MAX_USES}; leave it out for no limit"));
        }
        if not_before.zip(*expires_at).is_some_and(|(start, end)| start > end) {
            return invalid("notBefore is after expiresAt".into());
        }
        if self.parent_grant_id.as_ref() == Some(&self.id) {
            return invalid("it is its own parent".into());
        }
        if !self.metadata.iter().flat_map(Object::values).all(json::is_shallow) {
            return invalid("its metadata nests too deeply".into());
        }
        Ok(())
    }
}

/// Authority that someone lacks and might ask for. It confers none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct CapabilityRequest {
    /// `capreq-` and a hash of what is asked, so that asking twice is one request.
    pub id: Id,
    /// The tenant.
    pub namespace_id: NamespaceId,
    /// Who would hold it.
    pub requester: Address,
    /// Whose resources it concerns.
    pub owner: Address,
    /// What is lacking.
    pub capabilities: Vec<Capability>,
    /// What it is wanted for.
    pub purpose: Purpose,
    /// Bounds that the requester proposes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraints: Option<Constraints>,
    /// When it was found lacking.
    pub requested_at: Timestamp,
    /// The host's own notes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
}

impl CapabilityRequest {
    /// A request by the context's actor, for the context's purpose.
    pub fn new(
        id: Id,
        context: &AccessContext,
        capabilities: Vec<Capability>,
        requested_at: Timestamp,
    ) -> Self {
        Self {
            id,
            namespace_id: context.namespace_id.clone(),
            requester: context.actor.clone(),
            owner: context.owner.clone(),
            capabilities,
            purpose: context.purpose.clone(),
            constraints: None,
            requested_at,
            metadata: None,
        }
    }
}
