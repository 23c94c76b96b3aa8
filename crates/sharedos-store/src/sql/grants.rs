//! Issuing, revoking and loading grants.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_ports::limits::MAX_RESOLVED_GRANTS;
use sharedos_ports::{
    AccessContext, Address, CapabilityGrant, DelegationResolver, GrantId, GrantSet, GrantSource,
    GrantSourceError, NamespaceId, PortError, Spending, Timestamp, async_trait,
};

use super::db::{Row, Value, only, values};
use super::writer::Batch;
use super::{Operator, Result, Store, StoreError};
use crate::IssueError;
use crate::scope::GrantScope;

/// How many grants may be kept in memory between turns.
const CACHED_GRANTS: usize = 16 * MAX_RESOLVED_GRANTS;

/// The `ends_at` of a row that has been revoked, which every clock is past. The time of the
/// revocation is in the row's body, and is only for people to read.
const REVOKED: Timestamp = Timestamp::MIN;

/// The sets last loaded, which hold while the database's revision stays the same.
#[derive(Debug, Default)]
pub(super) struct Cache(Mutex<Loaded>);

#[derive(Debug, Default)]
struct Loaded {
    revision: i64,
    size: usize,
    /// Each with the time at which the first of its grants ends.
    sets: HashMap<GrantScope, (GrantSet, Timestamp)>,
}

impl Cache {
    fn get(&self, scope: &GrantScope, revision: i64, now: Timestamp) -> Option<GrantSet> {
        let loaded = self.0.lock();
        let (set, until) = loaded.sets.get(scope)?;
        (loaded.revision == revision && now < *until).then(|| set.clone())
    }

    fn put(&self, scope: GrantScope, revision: i64, set: &GrantSet) {
        let until = set.iter().filter_map(CapabilityGrant::ends_at).min().unwrap_or(Timestamp::MAX);
        let mut loaded = self.0.lock();
        if loaded.revision != revision || loaded.size > CACHED_GRANTS {
            *loaded = Loaded { revision, ..Loaded::default() };
        }
        loaded.size += set.len() + 1;
        loaded.sets.insert(scope, (set.clone(), until));
    }
}

/// A grant in a listing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StoredGrant {
    /// Its id.
    pub id: GrantId,
    /// Who holds it.
    pub subject: Address,
    /// The grant. A damaged one stops all that its holder has from that issuer, until it is revoked.
    pub grant: std::result::Result<CapabilityGrant, StoreError>,
    /// Whether it has expired or been revoked.
    pub ended: bool,
    /// Whether [`Store::revoke`] has ended it. Otherwise its `revoked_at` is only a scheduled end.
    pub revoked: bool,
    /// What it has spent, if it is bounded.
    pub spent: Spending,
}

/// Rounded up, so that a load never leaves out a grant that still holds.
fn end_of(grant: &CapabilityGrant) -> Timestamp {
    grant.ends_at().map_or(Timestamp::MAX, |end| end.saturating_add(Duration::from_nanos(999)))
}

fn is_revoked(row: &Row, ends_at_column: usize) -> Result<bool> {
    Ok(row.int(ends_at_column)? <= jiff::Timestamp::from(REVOKED).as_microsecond())
}

/// Reads a row of `body, ends_at` for the kernel, which compares `revoked_at` with its own clock.
fn ancestor(row: &Row) -> Result<CapabilityGrant> {
    let mut grant: CapabilityGrant = row.json(0)?;
    if is_revoked(row, 1)? {
        grant.revoked_at = Some(REVOKED);
    }
    Ok(grant)
}

/// Selects the rows that [`stored`] reads, among the grants of the tenant `$1`.
macro_rules! select_stored {
    ($rest:literal) => {
        concat!(
            "SELECT id, subject, grants.body, ends_at, COALESCE(spending.body, '') \
            FROM grants LEFT JOIN spending ON spending.namespace = grants.namespace AND grant_id = id \
            WHERE grants.namespace = $1 ",
            $rest
        )
    };
}

fn stored(row: &Row) -> Result<StoredGrant> {
    Ok(StoredGrant {
        id: row.parse(0)?,
        subject: row.parse(1)?,
        grant: row.json(2),
        ended: row.int(3)? <= jiff::Timestamp::now().as_microsecond(),
        revoked: is_revoked(row, 3)?,
        spent: if row.text(4)?.is_empty() { Spending::default() } else { row.json(4)? },
    })
}

fn held_at(scope: &GrantScope, now: Timestamp) -> Vec<Value> {
    values![&scope.namespace, &scope.subject, &scope.issuer, now]
}

impl Store {
    /// Issues all of `grants`, or none. They count from the next turn of any process.
    pub async fn issue(&self, grants: Vec<CapabilityGrant>, by: &Operator) -> Result<()> {
        let by = by.clone();
        self.writer.write(|batch| Box::pin(async move { batch.issue(grants, &by).await })).await
    }

    /// Ends for good those of `ids` that have not been revoked yet, and returns them. That includes
    /// any that seem to have expired, since the clock may be wrong.
    pub async fn revoke(&self, ids: Vec<GrantId>, by: &Operator) -> Result<Vec<GrantId>> {
        let by = by.clone();
        let revoking =
            self.writer.write(|batch| Box::pin(async move { batch.revoke(ids, &by).await }));
        let revoked = self.with_reserve(revoking).await?;
        self.readers.checkpoint().await;
        Ok(revoked)
    }

    /// Every grant of a tenant, oldest first.
    pub async fn grants(&self, namespace: &NamespaceId) -> Result<Vec<StoredGrant>> {
        let sql = select_stored!("ORDER BY seq");
        self.readers.query(sql, values![namespace]).await?.iter().map(stored).collect()
    }

    /// One grant of a tenant, ended or not.
    pub async fn grant(
        &self,
        namespace: &NamespaceId,
        id: &GrantId,
    ) -> Result<Option<StoredGrant>> {
        let rows =
            self.readers.query(select_stored!("AND id = $2"), values![namespace, id]).await?;
        rows.first().map(stored).transpose()
    }

    /// The ids of a tenant's grants that start with `prefix`, oldest first.
    pub async fn grant_ids(&self, namespace: &NamespaceId, prefix: &str) -> Result<Vec<GrantId>> {
        let sql = "SELECT id FROM grants \
            WHERE namespace = $1 AND SUBSTR(id, 1, LENGTH($2)) = $2 ORDER BY seq";
        let rows = self.readers.query(sql, values![namespace, prefix]).await?;
        rows.iter().map(|row| row.parse(0)).collect()
    }

    /// Everyone who has ever held a grant of a tenant.
    pub async fn holders(&self, namespace: &NamespaceId) -> Result<Vec<Address>> {
        let sql = "SELECT DISTINCT subject FROM grants WHERE namespace = $1";
        self.readers.query(sql, values![namespace]).await?.iter().map(|row| row.parse(0)).collect()
    }

    async fn held(&self, scope: GrantScope, now: Timestamp) -> Result<GrantSet> {
        // Read first, so that a change in between makes the set look older than it is.
        let revision = self.revision().await?;
        if let Some(set) = self.loaded.get(&scope, revision, now) {
            return Ok(set);
        }
        let sql = "SELECT body FROM grants WHERE namespace = $1 AND subject = $2 AND issuer = $3 \
            AND ends_at > $4 ORDER BY seq LIMIT 4097";
        let rows = self.readers.query(sql, held_at(&scope, now)).await?;
        let set = rows.iter().map(|row| row.json(0)).collect::<Result<_>>()?;
        self.loaded.put(scope, revision, &set);
        Ok(set)
    }
}

impl Batch {
    pub(super) async fn issue(
        &mut self,
        grants: Vec<CapabilityGrant>,
        by: &Operator,
    ) -> Result<()> {
        let now = Timestamp::now();
        let mut ids = HashSet::new();
        let mut counts = HashMap::new();
        for grant in &grants {
            grant.validate().map_err(IssueError::from)?;
            let sql = "SELECT seq FROM grants WHERE namespace = $1 AND id = $2";
            let taken = !self.query(sql, values![&grant.namespace_id, &grant.id]).await?.is_empty();
            if taken || !ids.insert((&grant.namespace_id, &grant.id)) {
                return Err(IssueError::IdTaken(grant.id.clone()).into());
            }
            let live = counts.entry(GrantScope::from(grant)).or_insert(0);
            if end_of(grant) > now {
                *live += 1;
            }
        }
        for (scope, added) in counts {
            let sql = "SELECT COUNT(*) FROM grants \
                WHERE namespace = $1 AND subject = $2 AND issuer = $3 AND ends_at > $4";
            let held = only(self.query(sql, held_at(&scope, now)).await?)?.count(0)?;
            if held + added > MAX_RESOLVED_GRANTS as u64 {
                return Err(IssueError::LimitReached(scope.subject).into());
            }
        }

        let last =
            only(self.query("SELECT COALESCE(MAX(seq), 0) FROM grants", vec![]).await?)?.int(0)?;
        let mut rows = Vec::new();
        for (seq, grant) in (last + 1..).zip(&grants) {
            let CapabilityGrant { namespace_id, id, subject, issuer, .. } = grant;
            rows.extend(values![
                seq,
                namespace_id,
                id,
                subject,
                issuer,
                end_of(grant),
                Value::json(grant)?
            ]);
            self.record(&by.issued(grant))?;
        }
        self.transaction.insert("grants", 7, rows).await
    }

    pub(super) async fn revoke(
        &mut self,
        ids: Vec<GrantId>,
        by: &Operator,
    ) -> Result<Vec<GrantId>> {
        let now = Timestamp::now();
        let mut revoked = Vec::new();
        for id in ids {
            let sql = "SELECT subject, issuer, body FROM grants \
                WHERE namespace = $1 AND id = $2 AND ends_at > $3";
            let found = self.query(sql, values![&by.namespace_id, &id, REVOKED]).await?.pop();
            let Some(row) = found else { continue };
            // A damaged grant can be revoked too: that is the only way to unblock its holder.
            let body = match row.json::<CapabilityGrant>(2) {
                Ok(mut grant) => {
                    grant.revoked_at = Some(grant.revoked_at.map_or(now, |end| end.min(now)));
                    Value::json(&grant)?
                }
                Err(_) => row.text(2).unwrap_or_default().into(),
            };
            let sql = "UPDATE grants SET ends_at = $3, body = $4 WHERE namespace = $1 AND id = $2";
            self.query(sql, values![&by.namespace_id, &id, REVOKED, body]).await?;
            let address = |column| row.parse(column).unwrap_or_else(|_| by.owner.clone());
            self.record(&by.revoked(&id, &address(0), &address(1)))?;
            revoked.push(id);
        }
        Ok(revoked)
    }
}

#[async_trait]
impl GrantSource for Store {
    async fn load(
        &self,
        context: &AccessContext,
    ) -> std::result::Result<GrantSet, GrantSourceError> {
        self.held(context.into(), context.now.min(Timestamp::now())).await.map_err(|error| {
            match error {
                StoreError::Damaged(_) => GrantSourceError::InvalidMaterial(error.into()),
                _ => GrantSourceError::Unavailable(error.into()),
            }
        })
    }
}

#[async_trait]
impl DelegationResolver for Store {
    async fn ancestors(
        &self,
        namespace: &NamespaceId,
        ids: &[GrantId],
    ) -> std::result::Result<Vec<CapabilityGrant>, PortError> {
        let sql = "SELECT body, ends_at, id FROM grants WHERE namespace = $1 AND id IN";
        let mut found = Vec::new();
        for row in self.readers.query_each(sql, namespace, ids).await? {
            match ancestor(&row) {
                Ok(grant) => found.push(grant),
                // A damaged ancestor is left out, so that it blocks only its own descendants.
                Err(error) => {
                    tracing::warn!(%error, id = ?row.text(2)?, "an ancestor cannot be read")
                }
            }
        }
        Ok(found)
    }

    async fn revision(&self) -> std::result::Result<Option<u64>, PortError> {
        Ok(Some(Store::revision(self).await?.cast_unsigned()))
    }
}
