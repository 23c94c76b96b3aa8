//! Where a standing grant came from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sharedos_ports::{CapabilityGrant, Digest};

use super::records::GrantRecord;
use crate::error::Result;

const ORIGIN_KEY: &str = "standing";

/// As long as the ids that are made up at random.
const ID_LENGTH: usize = 22;

/// Where a standing grant came from. It is kept in the grant's metadata.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    /// The user who trusted it.
    pub login: String,
    /// The file that declares it.
    pub file: PathBuf,
    /// The same, or for a linked worktree that of its main checkout.
    pub project: PathBuf,
    /// A digest of what it allows.
    pub meaning: Digest,
}

impl Origin {
    /// Notes this origin in `grant`, and derives the grant's id from it. The store takes an id
    /// once, so two processes at the same moment cannot both issue the grant.
    pub fn stamp(&self, grant: &mut CapabilityGrant) -> Result {
        let digest = Digest::of_json(&(&self.login, &self.project, self.meaning))?;
        grant.id = digest.to_string().chars().take(ID_LENGTH).collect::<String>().parse()?;
        grant
            .metadata
            .get_or_insert_default()
            .insert(ORIGIN_KEY.into(), serde_json::to_value(self)?);
        Ok(())
    }
}

impl GrantRecord {
    /// Where it came from, if it is a standing grant.
    pub fn origin(&self) -> Option<Origin> {
        let metadata = self.grant.as_ref().ok()?.metadata.as_ref()?;
        Origin::deserialize(metadata.get(ORIGIN_KEY)?).ok()
    }

    /// Whether it is a standing grant.
    pub fn is_standing(&self) -> bool {
        self.origin().is_some()
    }
}
