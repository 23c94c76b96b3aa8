//! Finding what protected names lead to, so that the rules can judge it by those names too.
//!
//! A name leads elsewhere by a symbolic link, or by a setting of git. Git's objects also hold copies
//! of the files that it tracks, and so stand for those when labels are given.

mod folders;
mod memory;
mod repository;
mod survey;
mod way;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sharedos_admin::{Error, Result};
use sharedos_policy::DenyRules;

use self::folders::Depth;
use self::survey::Survey;
use crate::config::Settings;

/// A survey counts for this many times as long as it took, within the two bounds below.
const REST_FACTOR: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(30);

/// How long a turn waits for a survey if it has an earlier one. Longer would pause running processes.
const PATIENCE: Duration = Duration::from_millis(400);

/// A project's aliases, which are surveyed again when they are needed and no longer fresh.
pub(crate) struct LiveAliases {
    settings: Settings,
    last: Mutex<Option<Surveyed>>,
    surveying: Mutex<()>,
}

#[derive(Clone)]
struct Surveyed {
    /// That of the rules without the aliases.
    version: String,
    rules: DenyRules,
    fresh_until: Instant,
}

impl LiveAliases {
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self { settings, last: Mutex::default(), surveying: Mutex::default() })
    }

    /// `rules`, with the aliases that were last found for them.
    pub(crate) fn last_added_to(&self, rules: DenyRules) -> DenyRules {
        self.last_for(&rules).map_or(rules, |last| last.rules)
    }

    /// `rules`, with the aliases that the project has now.
    pub(crate) async fn add_to(self: &Arc<Self>, rules: DenyRules) -> Result<DenyRules> {
        let last = match self.last_for(&rules) {
            Some(last) if last.is_fresh() => return Ok(last.rules),
            last => last,
        };
        let aliases = Arc::clone(self);
        let surveying = tokio::task::spawn_blocking(move || aliases.refresh(&rules));
        let surveyed = match last {
            None => surveying.await,
            Some(last) => {
                tokio::time::timeout(PATIENCE, surveying).await.unwrap_or(Ok(Ok(last.rules)))
            }
        };
        surveyed.map_err(Error::failed)?
    }

    /// Begins the survey that [`add_to`](Self::add_to) will wait for.
    pub(crate) fn survey_ahead(self: &Arc<Self>, rules: DenyRules) {
        let aliases = Arc::clone(self);
        tokio::task::spawn_blocking(move || aliases.refresh(&rules));
    }

    fn last_for(&self, rules: &DenyRules) -> Option<Surveyed> {
        self.last.lock().clone().filter(|last| last.version == rules.version())
    }

    fn refresh(&self, rules: &DenyRules) -> Result<DenyRules> {
        let _one_at_a_time = self.surveying.lock();
        if let Some(last) = self.last_for(rules).filter(Surveyed::is_fresh) {
            return Ok(last.rules);
        }
        let began = Instant::now();
        let with_aliases = Survey::run(&self.settings, rules, Depth::Shallow)?;
        let rest = (began.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
        *self.last.lock() = Some(Surveyed {
            version: rules.version().to_owned(),
            rules: with_aliases.clone(),
            fresh_until: Instant::now() + rest,
        });
        Ok(with_aliases)
    }
}

impl Surveyed {
    fn is_fresh(&self) -> bool {
        Instant::now() < self.fresh_until
    }
}

/// Searches the whole project, which no start does, and remembers its links for later starts. Gives
/// `rules` with the aliases.
pub(crate) async fn survey_fully(settings: &Settings, rules: &DenyRules) -> Result<DenyRules> {
    let (settings, rules) = (settings.clone(), rules.clone());
    let surveying = move || Survey::run(&settings, &rules, Depth::Full);
    tokio::task::spawn_blocking(surveying).await.map_err(Error::failed)?
}
