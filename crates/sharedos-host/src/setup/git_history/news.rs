//! Examining what git has gained since the last start, and accepting what it holds.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, mem};

use sharedos_admin::text::list;
use sharedos_admin::{Error, Result};
use sharedos_ports::{Segment, Timestamp};

use super::examination::Findings;
use super::memory::{Memory, Record};
use super::object_files::{self, ObjectFile};
use super::reflogs::Wanted;
use super::repository::Repository;
use super::{Examiner, GitFinding, unchecked};
use crate::config::Config;
use crate::config::state::replace_file;
use crate::project::Project;
use crate::project::live_rules::LiveRules;

const MAX_FINDINGS_TOLD: usize = 5;

/// Holds the time until which the owner has accepted whatever git had. It matters only where git
/// was opened by a release that remembered no objects, and is 1970 elsewhere.
const ACCEPTED_UNTIL: &str = "accepted-until";

impl LiveRules {
    /// Why a process may not read the objects in `git_folder`, and the remedy. It blocks.
    pub(crate) fn why_git_is_closed(&self, git_folder: &[Segment]) -> Option<String> {
        let git_folder: PathBuf = git_folder.iter().map(Segment::as_str).collect();
        let findings = self
            .findings_in(&git_folder)
            .unwrap_or_else(|problem| BTreeSet::from([unchecked(&git_folder, problem)]));
        findings.first()?;
        let more = findings.len().saturating_sub(MAX_FINDINGS_TOLD);
        let more = if more > 0 { format!("; and {more} more") } else { String::new() };
        Some(format!(
            "Git is closed to commands: {}{more}. To open it, remove that from git and its reflogs, \
             and run `git gc --prune=now`. To let commands read it instead, run \
             `sharedos doctor --accept-git`. Do either outside the sandbox.",
            list(findings.iter().take(MAX_FINDINGS_TOLD), "; ")
        ))
    }

    fn findings_in(&self, git_folder: &Path) -> Result<BTreeSet<GitFinding>> {
        let mut findings = BTreeSet::new();
        let Some(examiner) = Examiner::new(&self.settings, &self.current()?)? else {
            return Ok(findings);
        };
        for repository in examiner.repositories_in(git_folder) {
            let accepted_until =
                examiner.accepted_until(self.project.trusted_at(&self.settings.main_file))?;
            findings.extend(examiner.examine_news(&repository, accepted_until)?.into_values());
            findings.extend(examiner.examine_reflogs(&repository, Wanted::Unaccepted)?);
        }
        // An exception may have been added to the rules since.
        findings.retain(|finding| match finding {
            GitFinding::Hidden { path, .. } => !examiner.reader.may_read(path),
            _ => true,
        });
        Ok(findings)
    }
}

impl Project {
    /// Whoever trusts a change that opens git accepts what git holds then. No other trust accepts
    /// anything. Call it before `config` is recorded.
    pub(crate) fn note_opening_of_git(&self, config: &Config) -> Result {
        let with_git_open = |config: &Config| {
            let examiner = Examiner::new(&config.settings, &config.rules).ok()??;
            examiner.reader.may_read(Path::new(".git")).then_some(examiner)
        };
        let Some(examiner) = with_git_open(config) else { return Ok(()) };
        let last = self.last_trusted_config();
        let was_open = last.as_ref().and_then(with_git_open).is_some();
        let opened_at = self.trusted_at(&config.settings.main_file).filter(|_| was_open);
        examiner.accepted_until(opened_at)?;
        // What fails here is tried again, and reported, at the first start.
        match last {
            Some(_) if !was_open => drop(examiner.accept_all()),
            Some(last)
                if last.settings.sandbox.repository == config.settings.sandbox.repository => {}
            // Nobody was asked about this history. Examining it now spares the first start.
            _ => {
                for repository in examiner.open_repositories().0 {
                    drop(examiner.examine_news(&repository, UNIX_EPOCH));
                }
            }
        }
        Ok(())
    }
}

impl Examiner {
    pub(super) fn accept_all(&self) -> Result {
        let accept = |repository: &Repository| {
            let mut memory = Memory::open(&self.memory_folder()?, &repository.on_host)?;
            let record = Record::of(&object_files::holders(repository)?);
            let ids = memory.uncleared(object_files::all_ids(repository)?)?;
            self.examine_reflogs(repository, Wanted::AcceptAll)?;
            Ok(memory.save(&ids, record)?)
        };
        let outcomes: Vec<Result> = self.open_repositories().0.iter().map(accept).collect();
        outcomes.into_iter().collect()
    }

    /// The findings that close `repository`. If none of its holders has changed, no git is run.
    fn examine_news(
        &self,
        repository: &Repository,
        accepted_until: SystemTime,
    ) -> Result<Findings> {
        let mut memory = Memory::open(&self.memory_folder()?, &repository.on_host)?;
        let holders = object_files::holders(repository)?;
        let changed: Vec<_> = holders.iter().filter(|it| !memory.record.covers(it)).collect();
        if changed.is_empty() && memory.record.findings.is_empty() {
            return Ok(Findings::new());
        }
        let mut record = Record::of(&holders);
        let mut files = Vec::new();
        for holder in changed {
            files.extend(holder.files()?);
        }
        let new = memory.uncleared(files.iter().flat_map(|file| file.ids.clone()).collect())?;

        let mut unknown = new.clone();
        if !new.is_empty() {
            let by_agents = self.made_by_agents(memory.record.examined_at);
            let is_exempt =
                |file: &ObjectFile| by_agents.contains(&file.path) || file.changed < accepted_until;
            // An index that an agent has written can name anyone's objects.
            let others = files.iter().filter(|file| !is_exempt(file));
            let others: HashSet<_> = others.flat_map(|file| &file.ids).collect();
            unknown.retain(|id| others.contains(id) && !memory.record.findings.contains_key(id));
        }
        record.unnamed = mem::take(&mut memory.record.unnamed);
        if !unknown.is_empty() {
            unknown.append(&mut record.unnamed);
            (record.findings, record.unnamed) =
                self.examine_noting_unnamed(repository, &unknown)?;
        }
        self.drop_accepted(repository, accepted_until, &mut record.findings)?;
        record.findings.extend(self.still_there(repository, &memory.record.findings)?);
        memory.save(&new, record)?;
        Ok(memory.record.findings)
    }

    /// If the journal cannot tell, all is examined.
    fn made_by_agents(&self, since: Option<Timestamp>) -> HashSet<PathBuf> {
        let since = since.unwrap_or(Timestamp::MIN);
        let made = self.settings.journal().map(|it| it.git_objects_made(&self.root, since));
        made.and_then(|made| made.ok()).unwrap_or_default()
    }

    /// A repack gives old objects a new file, so the dates of commits have to tell what was accepted.
    fn drop_accepted(
        &self,
        repository: &Repository,
        until: SystemTime,
        new: &mut Findings,
    ) -> Result {
        let born = fs::metadata(&repository.on_host)?.created().unwrap_or(UNIX_EPOCH);
        if !new.is_empty() && born < until {
            let accepted = self.git(repository).committed_before(until)?;
            new.retain(|id, _| !accepted.contains(id));
        }
        Ok(())
    }

    fn still_there(&self, repository: &Repository, earlier: &Findings) -> Result<Findings> {
        if earlier.is_empty() {
            return Ok(Findings::new());
        }
        let objects = self.git(repository).objects(&Vec::from_iter(earlier.keys()))?;
        let found = objects.iter().filter_map(|object| earlier.get_key_value(&object.id));
        Ok(found.map(|(id, finding)| (id.clone(), finding.clone())).collect())
    }

    /// The first call settles it as `trusted_at`.
    fn accepted_until(&self, trusted_at: Option<SystemTime>) -> Result<SystemTime> {
        let folder = self.memory_folder()?;
        let stored = fs::read(folder.join(ACCEPTED_UNTIL)).ok();
        if let Some(time) = stored.and_then(|it| serde_json::from_slice(&it).ok()) {
            return Ok(time);
        }
        let time = trusted_at.unwrap_or(UNIX_EPOCH);
        let bytes = serde_json::to_vec(&time).map_err(Error::failed)?;
        replace_file(&folder, ACCEPTED_UNTIL, &bytes)?;
        Ok(time)
    }

    pub(super) fn memory_folder(&self) -> Result<PathBuf> {
        self.settings.state.git_memory(&self.settings.main_file)
    }
}
