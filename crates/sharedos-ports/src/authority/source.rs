//! The one way in which authority enters the kernel.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use async_trait::async_trait;

use super::context::AccessContext;
use super::grant::CapabilityGrant;
use crate::error::PortError;

/// An immutable list of grants that is cheap to clone.
///
/// A source that hands out clones of one set while nothing has changed spares the kernel from
/// validating, indexing and hashing it again.
#[derive(Clone, Default)]
pub struct GrantSet(Arc<Vec<CapabilityGrant>>);

impl GrantSet {
    /// The list that all clones share. The kernel knows a set again by this pointer.
    pub fn shared(&self) -> &Arc<Vec<CapabilityGrant>> {
        &self.0
    }
}

impl From<Vec<CapabilityGrant>> for GrantSet {
    fn from(grants: Vec<CapabilityGrant>) -> Self {
        Self(Arc::new(grants))
    }
}

impl FromIterator<CapabilityGrant> for GrantSet {
    fn from_iter<I: IntoIterator<Item = CapabilityGrant>>(grants: I) -> Self {
        Vec::from_iter(grants).into()
    }
}

impl Deref for GrantSet {
    type Target = [CapabilityGrant];

    #[inline]
    fn deref(&self) -> &[CapabilityGrant] {
        &self.0
    }
}

impl fmt::Debug for GrantSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Why a [`GrantSource`] has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GrantSourceError {
    /// The store could not be read.
    #[error("the grants could not be read: {0}")]
    Unavailable(PortError),
    /// The store holds something that is not a grant.
    #[error("a stored grant is not valid: {0}")]
    InvalidMaterial(PortError),
}

/// The trusted store of grants, asked once a turn.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait GrantSource: Send + Sync {
    /// Every grant that `context.actor` holds from `context.authority` in `context.namespace_id`,
    /// in a stable order. Grants that have expired or been revoked may be left out.
    ///
    /// One grant from any other scope voids the whole set. Apply no policy here: a grant that is
    /// withheld is recorded as never given, while one that a ceiling overrides is recorded as such.
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError>;
}
