//! Views of the types that bear authority, for code that must not overlook a field.
//!
//! Those types may grow, so outside this crate a pattern over one ends in `..`. A view does not
//! grow in silence: whoever destructures it stops compiling when a field is added, and has to
//! decide what it means. The rule for delegation and the authority hash are written so.

use std::num::NonZeroU64;

use super::arguments::ArgumentSchema;
use super::capability::{Capability, Scope};
use super::grant::{CapabilityGrant, Constraints};
use super::view::View;
use crate::json::Object;
use crate::names::{
    Action, Address, Amount, Digest, GrantId, Id, NamespaceId, Period, Purpose, ResourceRef,
    RuleName, Timestamp,
};

macro_rules! views {
    ($($view:ident of $whole:ident { $($field:ident: $type:ty,)* })*) => {$(
        #[doc = concat!("Every field of a [`", stringify!($whole), "`]. A new one breaks a pattern over this, on purpose.")]
        #[derive(Debug, Clone, Copy)]
        #[allow(missing_docs, reason = "the fields are documented where they are defined")]
        pub struct $view<'a> {
            $(pub $field: &'a $type,)*
        }

        impl $whole {
            /// Every field, for a pattern that must leave none out.
            pub fn fields(&self) -> $view<'_> {
                let Self { $($field),* } = self;
                $view { $($field),* }
            }
        }
    )*};
}

views! {
    CapabilityFields of Capability {
        actions: Vec<Action>,
        resource: ResourceRef,
        scope: Scope,
        view: Option<View>,
    }
    ConstraintFields of Constraints {
        arguments: Option<ArgumentSchema>,
        call: Option<Digest>,
        delegation_depth: Option<u32>,
        expires_at: Option<Timestamp>,
        max_amount: Option<Amount>,
        max_uses: Option<NonZeroU64>,
        not_before: Option<Timestamp>,
        per: Option<Period>,
        purposes: Option<Vec<Purpose>>,
        rests_on: Option<Vec<GrantId>>,
        session: Option<Id>,
        waives: Option<Vec<RuleName>>,
    }
    GrantFields of CapabilityGrant {
        capabilities: Vec<Capability>,
        constraints: Constraints,
        id: GrantId,
        issued_at: Timestamp,
        issuer: Address,
        metadata: Option<Object>,
        namespace_id: NamespaceId,
        parent_grant_id: Option<GrantId>,
        revoked_at: Option<Timestamp>,
        subject: Address,
    }
}
