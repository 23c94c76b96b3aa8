//! The secrets that a fetch would bring into the project's repository.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use sharedos_admin::Result;
use sharedos_ports::Digest;

use super::Examiner;
use super::repository::Repository;
use crate::project::live_rules::LiveRules;

/// The first fetch of a shallow clone has the whole history to examine.
const TIME_LIMIT: Duration = Duration::from_mins(15);

impl LiveRules {
    /// The objects among `ids` in `mirror` that would close git, each with its finding. Those that the
    /// project has already are left out. It blocks.
    pub(crate) fn secrets_in_mirror(
        &self,
        mirror: &Path,
        ids: &[String],
    ) -> Result<BTreeMap<String, String>> {
        let examiner = Examiner::new(&self.settings, &self.current()?)?;
        let Some((mut examiner, top)) = examiner.zip(self.settings.git_top()) else {
            return Ok(BTreeMap::new());
        };
        examiner.deadline = Instant::now() + TIME_LIMIT;
        let mirror = Repository::new(".git".into(), mirror.to_owned(), top);
        let mut findings = examiner.examine(&mirror, ids)?;
        if !findings.is_empty() {
            let ids = Vec::from_iter(findings.keys().cloned());
            // An agent can put any content under an object's name, so the name alone shows nothing.
            let own = examiner.repositories_in(Path::new(".git")).into_iter().next();
            let own = own.and_then(|own| examiner.digests_in(&own, &ids).ok()).unwrap_or_default();
            let real = examiner.digests_in(&mirror, &Vec::from_iter(own.keys().cloned()))?;
            findings.retain(|id, _| own.get(id).is_none_or(|digest| real.get(id) != Some(digest)));
        }
        Ok(findings.into_iter().map(|(id, finding)| (id, finding.to_string())).collect())
    }
}

impl Examiner {
    /// The digest of each of `ids` that `repository` has.
    fn digests_in(
        &self,
        repository: &Repository,
        ids: &[String],
    ) -> Result<HashMap<String, Digest>> {
        let (git, mut digests) = (self.git(repository), HashMap::new());
        for object in git.objects(ids)? {
            git.read(&[&object.id], |id, content| {
                digests.insert(id.to_owned(), Digest::of_bytes(content));
            })?;
        }
        Ok(digests)
    }
}
