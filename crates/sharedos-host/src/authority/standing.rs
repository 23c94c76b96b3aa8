//! Making the store agree with the `[[grant]]` tables of a configuration that is being trusted.
//!
//! The store never forgets a grant. So a meaning that it has from this configuration is not issued
//! again, whatever has become of it.

use std::collections::{HashMap, HashSet};

use sharedos_admin::{GrantRecord, NewGrant, Origin, Result, user_name};
use sharedos_ports::{CapabilityGrant, Digest, GrantId, Timestamp};

use super::limits::check_waivers;
use crate::config::{Config, Settings, StandingGrant, Storage};
use crate::host::Host;
use crate::warning::Warning;

/// What trusting a configuration does to the store.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StandingChanges {
    /// The grants of tables that are new.
    pub issued: Vec<CapabilityGrant>,
    /// The grants of tables that have gone.
    pub revoked: Vec<GrantId>,
}

impl Config {
    /// Fails if a table names something that does not exist here.
    pub(crate) fn check_standing_grants(&self) -> Result {
        for grant @ StandingGrant { capability, constraints, .. } in &self.standing {
            let checked = self.settings.check_capability(capability);
            checked
                .and_then(|()| check_waivers(constraints, &self.rules))
                .map_err(|problem| self.mistake_in(grant, problem))?;
        }
        Ok(())
    }

    fn meanings(&self) -> HashSet<Digest> {
        self.standing.iter().map(|grant| grant.meaning).collect()
    }
}

impl Host {
    /// What `config` would change. It must be asked before the trust is recorded.
    pub(crate) async fn standing_changes(
        &self,
        config: &Config,
        warnings: &mut Vec<Warning>,
    ) -> Result<StandingChanges> {
        let own_login = user_name();
        let mut known = Vec::new();
        for record in self.grants().await? {
            if let Some(origin) = record.origin()
                && belongs_to(&origin, &config.settings, &own_login)
            {
                known.push((origin, record));
            }
        }

        let by_meaning: HashMap<_, _> =
            known.iter().map(|(origin, record)| (origin.meaning, record)).collect();
        let mut issued = Vec::new();
        for standing in &config.standing {
            let end = standing.constraints.expires_at;
            let fate = match by_meaning.get(&standing.meaning) {
                Some(record) if record.revoked => "was revoked, or was once removed",
                Some(record) if record.spent_for_good => "is spent",
                Some(record) if record.ended => "has expired",
                Some(_) => continue,
                None if end.is_some_and(|end| end <= Timestamp::now()) => "has expired",
                None => {
                    let grant = self.standing_grant(standing, &own_login, warnings).await;
                    issued.push(grant.map_err(|error| config.mistake_in(standing, error))?);
                    continue;
                }
            };
            let problem = format!(
                "the grant to {} on {} {fate}, so it allows nothing; \
                 remove it, or issue it anew by giving its table a higher `edition`, such as 2",
                standing.holder, standing.capability.resource
            );
            warnings.push(Warning::StandingGrant(config.mistake_in(standing, problem)));
        }
        Ok(StandingChanges { issued, revoked: self.removed_from(config, known) })
    }

    /// Those of the project's `known` grants that end if `config` is trusted.
    fn removed_from(&self, config: &Config, known: Vec<(Origin, GrantRecord)>) -> Vec<GrantId> {
        let Settings { file, main_file, .. } = &config.settings;
        let of_main_checkout = self.rules.project.last_trusted_config_of(main_file);
        let of_main_checkout = of_main_checkout.iter().flat_map(|it| &it.standing);
        let is_personal: HashMap<_, _> =
            of_main_checkout.map(|grant| (grant.meaning, grant.is_personal)).collect();
        let is_layer_new = self.rules.project.personal_change(config).is_ok_and(|it| it.is_some());
        let wanted = config.meanings();

        let mut removed = Vec::new();
        for (origin, record) in known {
            // Only the main checkout revokes a grant that it declares, even if a worktree issued it.
            // The personal layer is trusted once for all checkouts, so any of them does that for it.
            let is_ours_to_end = match is_personal.get(&origin.meaning) {
                Some(true) if is_layer_new => true,
                Some(_) => file == main_file,
                None => origin.file == *file || !origin.file.exists(),
            };
            if is_ours_to_end && !record.revoked && !wanted.contains(&origin.meaning) {
                removed.push(record.id);
            }
        }
        removed
    }

    async fn standing_grant(
        &self,
        standing: &StandingGrant,
        own_login: &str,
        warnings: &mut Vec<Warning>,
    ) -> Result<CapabilityGrant> {
        let mut wanted = NewGrant::new(standing.holder.clone(), standing.capability.clone());
        wanted.constraints = standing.constraints.clone();
        wanted.parent = standing.parent.clone();
        if let Some(length) = standing.length {
            wanted.constraints.expires_at = Some(Timestamp::now().saturating_add(length));
        }
        let mut grant = self.check_grant(&wanted, warnings).await?;

        let Settings { file, main_file, .. } = self.settings();
        let origin = Origin {
            login: own_login.to_owned(),
            file: file.clone(),
            project: main_file.clone(),
            meaning: standing.meaning,
        };
        origin.stamp(&mut grant)?;
        Ok(grant)
    }

    /// Revokes first, so that a failure leaves less in force and never more.
    pub(crate) async fn apply_standing(&self, changes: &StandingChanges) -> Result {
        let StandingChanges { issued, revoked } = changes.clone();
        if !revoked.is_empty() {
            self.store.revoke(revoked, &self.operator()).await?;
        }
        if !issued.is_empty() {
            self.store.issue(issued, &self.operator()).await?;
        }
        Ok(())
    }
}

/// A project that was moved and kept its SQLite store takes its grants along. On a database
/// server, a file that is not here may be on another machine.
fn belongs_to(origin: &Origin, settings: &Settings, own_login: &str) -> bool {
    let was_moved = || matches!(settings.store, Storage::File(_)) && !origin.project.exists();
    origin.login == own_login && (origin.project == settings.main_file || was_moved())
}
