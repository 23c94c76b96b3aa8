//! All that can be worked out from a set of grants without knowing who asks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use sharedos_ports::limits::MAX_RESOLVED_GRANTS;
use sharedos_ports::{
    AccessContext, Address, CapabilityGrant, Digest, NamespaceId, ReasonCode, Timestamp,
};

use super::chain::Chains;
use super::hash;
use super::index::Index;
use super::validate::validate_grant;

/// Why a set of grants cannot be used at all.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}: {detail}")]
pub struct AuthorityUnavailable {
    cause: ReasonCode,
    detail: String,
}

impl AuthorityUnavailable {
    pub(crate) fn new(cause: ReasonCode, detail: impl ToString) -> Self {
        Self { cause, detail: detail.to_string() }
    }

    /// `grant_source_failed`, `grant_limit_exceeded`, `invalid_grant_material`,
    /// `grant_scope_mismatch` or `clock_failed`.
    pub fn cause(&self) -> &ReasonCode {
        &self.cause
    }
}

impl From<ReasonCode> for AuthorityUnavailable {
    fn from(cause: ReasonCode) -> Self {
        let detail = cause.meaning();
        Self::new(cause, detail)
    }
}

/// A set of grants that has been found valid.
#[derive(Debug)]
pub(super) struct IndexedGrants {
    pub(super) index: Index,
    pub(super) hash: Digest,
    /// The positions of the grants that have a parent.
    pub(super) derived: Vec<usize>,
    /// Whether any capability has a view.
    pub(super) has_views: bool,
    /// When the newest was issued.
    pub(super) last_issued: Timestamp,
    /// Whether all have the same tenant, subject and issuer, so that the first speaks for the rest.
    has_one_scope: bool,
    /// The chains as they were last followed.
    pub(super) followed: Mutex<Option<Followed>>,
    /// For each grant, whether it had no use left when all were last read. It is only a hint.
    pub(super) seems_spent: Vec<AtomicBool>,
}

/// Chains, and all that they depend on besides the grants.
#[derive(Debug)]
pub(super) struct Followed {
    pub(super) revision: u64,
    pub(super) owner: Address,
    pub(super) chains: Arc<Chains>,
}

fn scope(grant: &CapabilityGrant) -> (&NamespaceId, &Address, &Address) {
    (&grant.namespace_id, &grant.subject, &grant.issuer)
}

fn invalid(detail: impl ToString) -> AuthorityUnavailable {
    AuthorityUnavailable::new(ReasonCode::InvalidGrantMaterial, detail)
}

impl IndexedGrants {
    pub(super) fn new(grants: &[CapabilityGrant]) -> Result<Self, AuthorityUnavailable> {
        if grants.len() > MAX_RESOLVED_GRANTS {
            let detail = format!("{} grants, and the limit is {MAX_RESOLVED_GRANTS}", grants.len());
            return Err(AuthorityUnavailable::new(ReasonCode::GrantLimitExceeded, detail));
        }
        for grant in grants {
            validate_grant(grant).map_err(invalid)?;
        }
        let mut by_id: Vec<_> = grants.iter().collect();
        by_id.sort_unstable_by_key(|grant| &grant.id);
        if let Some([repeated, _]) = by_id.array_windows().find(|[a, b]| a.id == b.id) {
            return Err(invalid(format!("two grants have the id {:?}", repeated.id)));
        }
        let derived = grants.iter().enumerate().filter(|(_, it)| it.parent_grant_id.is_some());
        Ok(Self {
            index: Index::new(grants),
            hash: hash::of_grants(&by_id).map_err(invalid)?,
            derived: derived.map(|(position, _)| position).collect(),
            has_views: grants.iter().flat_map(|it| &it.capabilities).any(|it| it.view.is_some()),
            last_issued: grants.iter().map(|it| it.issued_at).max().unwrap_or(Timestamp::MIN),
            has_one_scope: grants.array_windows().all(|[a, b]| scope(a) == scope(b)),
            followed: Mutex::default(),
            seems_spent: grants.iter().map(|_| AtomicBool::new(false)).collect(),
        })
    }

    /// Checks that each of `grants`, from which this was made, is the context's own.
    pub(super) fn check_scope(
        &self,
        grants: &[CapabilityGrant],
        context: &AccessContext,
    ) -> Result<(), AuthorityUnavailable> {
        let expected = (&context.namespace_id, &context.actor, &context.authority);
        let to_check = if self.has_one_scope { 1 } else { grants.len() };
        match grants.iter().take(to_check).find(|grant| scope(grant) != expected) {
            None => Ok(()),
            Some(CapabilityGrant { id, namespace_id, subject, issuer, .. }) => {
                let detail =
                    format!("grant {id:?} is from {issuer} to {subject} in {namespace_id}");
                Err(AuthorityUnavailable::new(ReasonCode::GrantScopeMismatch, detail))
            }
        }
    }
}
