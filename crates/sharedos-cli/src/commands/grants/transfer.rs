//! Moving grants between stores: `grants --json` and `grants --import`.
//!
//! What has become of a grant travels in its `metadata`, so that an export is a plain list of grants.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::path::Path;

use sharedos_kernel::{Delegation, DeriveError, derive_grant};
use sharedos_ports::limits::MAX_ANCESTORS;
use sharedos_ports::{Address, CapabilityGrant, DelegationFault, GrantId, Timestamp};
use sharedos_store::sql::{ImportedGrant, StoredGrant};

use super::announce;
use crate::commands::family::{own_uses_left, uses_left};
use crate::config::Settings;
use crate::failure::{Failure, Result, usage};
use crate::host::Host;
use crate::show::{self, safe};
use crate::typed;

/// The fewest uses that the grant or any ancestor has left.
const USES_LEFT: &str = "usesLeft";
/// Whether it or an ancestor was revoked. A `revokedAt` cannot tell that without a clock.
const REVOKED: &str = "revoked";

/// A cause and its remedy.
type Checked<T = ()> = std::result::Result<T, String>;

pub(super) fn exported(
    grant: &CapabilityGrant,
    uses_left: Option<u64>,
    revoked: bool,
) -> CapabilityGrant {
    let mut grant = grant.clone();
    if let Some(left) = uses_left {
        grant.metadata.get_or_insert_default().insert(USES_LEFT.into(), left.into());
    }
    if revoked {
        grant.metadata.get_or_insert_default().insert(REVOKED.into(), true.into());
    }
    grant
}

pub(crate) async fn import(host: &Host, file: &Path, json: bool) -> Result {
    let grants: Vec<CapabilityGrant> = typed::json_file(file)?;
    let mut arrivals = Vec::new();
    for grant in &grants {
        grant.validate().map_err(usage)?;
        check_place(grant, host.settings()).map_err(|problem| refusal(grant, &problem))?;
        arrivals.push(Arrival::read(grant).map_err(|problem| refusal(grant, &problem))?);
    }

    let stored = host.grants().await?;
    let mut known: HashMap<_, _> =
        stored.iter().filter_map(Link::stored).map(|link| (&link.grant.id, link)).collect();
    known.extend(arrivals.iter().map(Link::arriving).map(|link| (&link.grant.id, link)));
    for arrival in &arrivals {
        check_chain(arrival, &known, &host.settings().owner)
            .map_err(|problem| refusal(&arrival.imported.grant, &problem))?;
    }

    let imported = arrivals.into_iter().map(|arrival| arrival.imported).collect();
    host.store.import(imported, &host.operator()).await?;
    if json {
        return show::json(&grants);
    }
    let all = host.grants().await?;
    let by_id: HashMap<_, _> = all.iter().map(|stored| (&stored.id, stored)).collect();
    for stored in grants.iter().filter_map(|grant| by_id.get(&grant.id)) {
        report(stored, &all)?;
    }
    Ok(())
}

fn refusal(grant: &CapabilityGrant, problem: &str) -> Failure {
    usage(format!("nothing was imported, because of the grant {:?}: {problem}", grant.id))
}

/// Says "Granted" only of a grant that can be used now, and with the uses that it really has.
fn report(stored: &StoredGrant, all: &[StoredGrant]) -> Result {
    let mut grant = stored.grant.clone()?;
    let left = uses_left(stored, &grant, all);
    let state = if stored.revoked {
        "was revoked".to_owned()
    } else if stored.ended {
        "has ended".to_owned()
    } else if left == Some(0) {
        "has no use left".to_owned()
    } else if grant.starts_at() > Timestamp::now() {
        format!("starts at {}", show::time(grant.starts_at()))
    } else {
        grant.constraints.max_uses = left.and_then(NonZeroU64::new);
        return announce(&grant, false);
    };
    let id = safe(show::short(grant.id.as_str()));
    say!("Recorded {id} for {}; it {state}.", safe(&grant.subject));
    Ok(())
}

/// A grant of the file, with the notes of the export taken out of it.
struct Arrival {
    imported: ImportedGrant,
    uses_left: Option<u64>,
}

impl Arrival {
    fn read(grant: &CapabilityGrant) -> Checked<Self> {
        let mut grant = grant.clone();
        let mut notes = grant.metadata.take().unwrap_or_default();
        let uses_left = notes
            .remove(USES_LEFT)
            .map(|left| left.as_u64().ok_or("make metadata.usesLeft a whole number, 0 or more"))
            .transpose()?;
        let noted_as_revoked = notes
            .remove(REVOKED)
            .map(|revoked| revoked.as_bool().ok_or("make metadata.revoked true or false"))
            .transpose()?;
        grant.metadata = Some(notes).filter(|notes| !notes.is_empty());

        let used = match (grant.constraints.max_uses, uses_left) {
            (Some(most), Some(left)) => most.get().saturating_sub(left),
            _ => 0,
        };
        let revoked = noted_as_revoked == Some(true)
            || grant.revoked_at.is_some_and(|at| at <= Timestamp::now());
        Ok(Self { imported: ImportedGrant { grant, used, revoked }, uses_left })
    }
}

/// A grant that can be part of a chain, from the store or from the file.
#[derive(Clone, Copy)]
struct Link<'a> {
    grant: &'a CapabilityGrant,
    own_uses_left: Option<u64>,
    ended_in_the_store: bool,
}

impl<'a> Link<'a> {
    fn stored(stored: &'a StoredGrant) -> Option<Self> {
        let grant = stored.grant.as_ref().ok()?;
        let own_uses_left = own_uses_left(stored, grant);
        Some(Self { grant, own_uses_left, ended_in_the_store: stored.ended })
    }

    fn arriving(arrival: &'a Arrival) -> Self {
        let ImportedGrant { grant, used, .. } = &arrival.imported;
        let own_uses_left = grant.constraints.max_uses.map(|most| most.get().saturating_sub(*used));
        Self { grant, own_uses_left, ended_in_the_store: false }
    }
}

/// Checks that `grant` speaks of this project's tenant, owner and resources.
fn check_place(grant: &CapabilityGrant, settings: &Settings) -> Checked {
    let Settings { tenant, owner, .. } = settings;
    if grant.namespace_id != *tenant {
        return Err(format!(
            "it has the namespaceId {:?}; make it {tenant:?}, or set `tenant` in the configuration",
            grant.namespace_id
        ));
    }
    for capability in &grant.capabilities {
        if let Some(other) = capability.resource.owner.as_ref().filter(|named| *named != owner) {
            return Err(format!(
                "it is for the resources of {other}, and the owner here is {owner}; \
                 name that owner in the file, or set `owner` in the configuration"
            ));
        }
        settings.check_capability(capability)?;
    }
    Ok(())
}

/// Checks that the grant descends from the owner link by link, and gains no use by coming here.
fn check_chain(arrival: &Arrival, known: &HashMap<&GrantId, Link<'_>>, owner: &Address) -> Checked {
    let mut child = Link::arriving(arrival);
    let mut chain = vec![child];
    while let Some(id) = &child.grant.parent_grant_id {
        let parent = *known.get(id).ok_or_else(|| {
            format!(
                "its ancestor {id:?} is neither in the file nor in this store; \
                 add it to the file, from `sharedos grants --all --json`"
            )
        })?;
        let supported = if chain.len() > MAX_ANCESTORS {
            Err(DelegationFault::ChainTooLong.into())
        } else if parent.ended_in_the_store && !arrival.imported.revoked {
            Err(DelegationFault::ParentInactive.into())
        } else {
            check_link(parent.grant, child.grant)
        };
        supported.map_err(|fault| {
            format!(
                "its ancestor {id:?} does not support it: {fault}; \
                 take it out of the file, and derive it anew with `sharedos grant --from`"
            )
        })?;
        chain.push(parent);
        child = parent;
    }

    if child.grant.issuer != *owner {
        return Err(format!(
            "it comes from {}, who is not the owner here and has no parent grant; \
             make the issuer {owner}, or set `owner` in the configuration",
            child.grant.issuer
        ));
    }
    let left_here = chain.iter().filter_map(|link| link.own_uses_left).min();
    match arrival.uses_left {
        Some(left) if left_here.is_none_or(|here| here > left) => Err(format!(
            "its usesLeft is {left}, but nothing here would hold it to that; \
             give it a maxUses, or take it out of the file"
        )),
        _ => Ok(()),
    }
}

/// Asks the kernel whether `child` could have been derived from `parent`.
fn check_link(
    parent: &CapabilityGrant,
    child: &CapabilityGrant,
) -> std::result::Result<(), DeriveError> {
    if child.issuer != parent.subject {
        return Err(DelegationFault::IssuerNotParentSubject.into());
    }
    // The time of a revocation may come from a wrong clock, and so seem to precede the child.
    let parent = CapabilityGrant { revoked_at: None, ..parent.clone() };
    let CapabilityGrant { id, subject, capabilities, constraints, issued_at, .. } = child.clone();
    let delegation = Delegation { id, subject, capabilities, constraints, issued_at };
    let derived = derive_grant(&parent, delegation)?.constraints;

    // Deriving fills in the bounds that are left out, but a stored child must state these two.
    let stated = &child.constraints;
    if derived.expires_at != stated.expires_at || derived.purposes != stated.purposes {
        return Err(DelegationFault::ConstraintsWidened.into());
    }
    Ok(())
}
