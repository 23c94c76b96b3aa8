//! Decides what becomes of each draft.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::Path;

use super::checkouts::{Checkout, Checkouts};
use super::ignored::IgnoreRules;
use super::owners::OwnersVersions;
use super::pointers::{is_git_config, list_of_steps};
use super::staged::StagedBlobs;
use super::{Draft, DraftKind, DraftLock, Drafts, Remaining, Settled, Standing};
use crate::journal::git::{
    Event, LineEnds, Staged, Tips, Tracked, TrackedFiles, Version, WorkTree,
};
use crate::journal::state::State;
use crate::journal::writer::EntryWriter;
use crate::path::{folders_above, is_in_git};

/// It says what agents may do, so even the owner's own version waits for their word.
const CONFIGURATION: &str = "sharedos.toml";

impl Drafts {
    /// Drops the drafts that change nothing, applies those that need no one's word as changes of
    /// `entry`, sets aside those that others have overtaken, and says how the rest stand.
    ///
    /// `is_protected` says whether the rules keep the actor from changing the host's file at a path. The
    /// owner's version is applied only if it comes from such a path, since any other may be an agent's work.
    pub fn settle(
        &self,
        entry: &EntryWriter,
        is_protected: &dyn Fn(&str) -> bool,
    ) -> io::Result<Settled> {
        let one_at_a_time = File::open(&self.folder)?;
        one_at_a_time.lock()?;
        let disk = &self.owner.disk;
        let mut settling = Settling {
            drafts: self,
            entry,
            is_protected,
            tracked: TrackedFiles::on(disk.clone()),
            staged: StagedBlobs::load(self),
            remaining: BTreeMap::new(),
            overtaken: Vec::new(),
            events: Vec::new(),
            checkouts: self.checkouts(),
            settled: Settled::default(),
        };
        settling.settle_all(self.list()?)?;
        settling.review_checkouts();
        settling.finish()
    }
}

/// A draft, with its content and the host's file as they were before either was read.
struct Case {
    draft: Draft,
    own: State,
    host: State,
    tracked: Option<Tracked>,
    /// Whether it is at an untracked name that is hidden or ignored.
    is_listed: bool,
}

impl Case {
    fn path(&self) -> &str {
        &self.draft.path
    }

    fn staged(&self) -> Option<&Staged> {
        if let Some(Tracked::File(file)) = &self.tracked { Some(file) } else { None }
    }
}

enum Verdict {
    Drop,
    Apply,
    /// Apply it as the owner's `version`.
    CheckOut {
        version: Version,
        replaced: Version,
        ends: LineEnds,
    },
    SetAside,
    Leave(Standing),
}

struct Settling<'a> {
    drafts: &'a Drafts,
    entry: &'a EntryWriter,
    is_protected: &'a dyn Fn(&str) -> bool,
    tracked: TrackedFiles,
    staged: StagedBlobs<'a>,
    remaining: BTreeMap<String, Remaining>,
    overtaken: Vec<Draft>,
    events: Vec<Event>,
    checkouts: Checkouts,
    settled: Settled,
}

impl Settling<'_> {
    fn settle_all(&mut self, drafts: Vec<Draft>) -> io::Result<()> {
        let (mut in_git, mut in_work_trees, mut removals) = (Vec::new(), Vec::new(), Vec::new());
        let is_hidden_file = |it: &Draft| {
            it.is_hidden
                && matches!(it.kind, DraftKind::File | DraftKind::Link)
                && !is_in_git(&it.path)
        };
        let (hidden_files, drafts): (Vec<_>, Vec<_>) = drafts.into_iter().partition(is_hidden_file);
        // In the reverse order of their paths, what a folder holds comes before the folder.
        for draft in drafts.into_iter().rev() {
            let case = self.case_of(draft);
            match (case.draft.kind, is_in_git(case.path())) {
                (DraftKind::Absence, is_in_git) if is_in_git || case.host.is_folder() => {
                    removals.push(case)
                }
                (_, true) => in_git.push(case),
                (_, false) => in_work_trees.push(case),
            }
        }

        // A worktree's `.git` says which repository its files belong to, and whether its `gitdir` is sound.
        // So it comes before them, and goes after its files and before its `gitdir`.
        let is_in_the_roots_git = |case: &Case| case.path().starts_with(".git/");
        in_git.sort_by_key(is_in_the_roots_git);
        removals.sort_by_key(|case| {
            let depth = folders_above(case.path()).count();
            (is_in_the_roots_git(case), Reverse(depth), case.path().ends_with("/.git"))
        });
        for mut case in in_git {
            let verdict = self.judge_in_git(&mut case)?;
            self.carry_out(case, verdict)?;
        }
        let mut untracked = HashMap::new();
        for draft in hidden_files {
            if self.is_in_an_untracked_folder(&draft, &mut untracked) {
                self.leave(&draft, Standing::Listed);
            } else {
                in_work_trees.push(self.case_of(draft));
            }
        }
        in_work_trees.sort_by(|a, b| b.path().cmp(a.path()));
        for (tree, cases) in self.by_work_tree(in_work_trees) {
            self.settle_in(tree.as_ref(), cases)?;
        }
        for case in removals {
            let verdict = self.judge_removal(&case);
            self.carry_out(case, verdict)?;
        }
        Ok(())
    }

    fn case_of(&self, draft: Draft) -> Case {
        let own = self.drafts.state_of(&draft).unwrap_or(State::Unknown);
        let host = self.drafts.owner.disk.state(&draft.path);
        Case { draft, own, host, tracked: None, is_listed: false }
    }

    /// Whether `draft`, of a hidden file, is new and in a folder in which git tracks nothing. One can hold
    /// thousands, so the answer for each folder is `known` after the first.
    fn is_in_an_untracked_folder(
        &mut self,
        draft: &Draft,
        known: &mut HashMap<String, bool>,
    ) -> bool {
        let path = draft.path.as_str();
        let Some(folder) = folders_above(path).last() else { return false };
        let is_untracked = |folder: &String| {
            let tree = self.tracked.work_tree_of(path);
            tree.is_none_or(|tree| matches!(self.tracked.at(&tree, folder), Ok(None)))
        };
        *known.entry(format!("{folder}/")).or_insert_with_key(is_untracked)
            && !self.drafts.has_base(draft)
    }

    fn by_work_tree(&self, cases: Vec<Case>) -> HashMap<Option<WorkTree>, Vec<Case>> {
        let (mut of_folders, mut groups) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for case in cases {
            let folder = folders_above(case.path()).last().map(str::to_owned);
            let tree =
                of_folders.entry(folder).or_insert_with(|| self.tracked.work_tree_of(case.path()));
            groups.entry(tree.clone()).or_default().push(case);
        }
        groups
    }

    fn judge_in_git(&mut self, case: &mut Case) -> io::Result<Verdict> {
        let drafts = self.drafts;
        if is_git_config(case.path()) && case.draft.kind == DraftKind::File {
            if !drafts.is_held(case.path())
                && drafts.follow_submodule(&case.draft, &self.tracked, self.entry)
            {
                self.settled.applied.insert(case.path().to_owned());
            }
            if drafts.is_outdated(&case.draft) {
                // Git would put back the text that it has read, without the owner's new keys.
                let is_git_at_work = drafts.is_held(&format!("{}.lock", case.path()));
                let Some(_lock) = self.take(case)?.filter(|_| !is_git_at_work) else {
                    return Ok(Verdict::Leave(Standing::InUse));
                };
                case.draft = drafts.rebase_config(&case.draft)?;
                case.own = drafts.state_of(&case.draft)?;
            }
            // To compare it with the host's file would confirm a guess at a credential.
            let is_needed = drafts.changes_a_key(&case.draft);
            return Ok(if is_needed { Verdict::Leave(Standing::Private) } else { Verdict::Drop });
        }
        Ok(self.judge_gits_own(case, drafts.is_sound_pointer(&case.draft)))
    }

    fn judge_gits_own(&self, case: &Case, is_harmless: bool) -> Verdict {
        if self.changes_nothing(case) {
            Verdict::Drop
        } else if is_harmless && !self.drafts.is_outdated(&case.draft) {
            Verdict::Apply
        } else {
            Verdict::Leave(Standing::Private)
        }
    }

    /// For the absence of a folder, or of anything in a `.git`. What is below it has been settled.
    fn judge_removal(&self, case: &Case) -> Verdict {
        let (path, drafts) = (case.path(), self.drafts);
        if !case.host.is_folder() {
            return self.judge_gits_own(case, drafts.is_sound_removal(path));
        }
        let Ok(names) = drafts.owner.disk.reach(path).and_then(|folder| folder.names()) else {
            return Verdict::Leave(Standing::Private);
        };
        let standing_of = |name| Some(self.remaining.get(&format!("{path}/{name}"))?.standing);
        // The folder shows again if it holds something that the session has not removed.
        let Some(standings) = names.iter().map(standing_of).collect::<Option<Vec<_>>>() else {
            return Verdict::Drop;
        };
        // It can go only once all that it holds has gone, so it stands as the last of those to go.
        let last_to_go = [Standing::InUse, Standing::Private, Standing::Listed, Standing::Offered];
        last_to_go
            .into_iter()
            .find(|it| standings.contains(it))
            .map_or(Verdict::Apply, Verdict::Leave)
    }

    /// Settles the drafts of files in `tree`, or with none, of those in no repository.
    fn settle_in(&mut self, tree: Option<&WorkTree>, cases: Vec<Case>) -> io::Result<()> {
        let disk = &self.drafts.owner.disk;
        let is_git_at_work =
            tree.is_some_and(|it| disk.state(&(it.index() + ".lock")) != State::Absent);
        let mut rules = tree.map(|tree| IgnoreRules::new(self.drafts, tree));
        let mut open = Vec::new();
        for mut case in cases {
            case.tracked = tree.and_then(|tree| self.tracked.at(tree, case.path()).ok().flatten());
            case.is_listed = case.tracked.is_none()
                && match case.draft.is_hidden {
                    true => !self.drafts.has_base(&case.draft),
                    false => rules.as_mut().is_some_and(|rules| rules.ignores(case.path())),
                };
            match self.judge_at_sight(&case, is_git_at_work) {
                Some(verdict) => self.carry_out(case, verdict)?,
                None => open.push(case),
            }
        }

        // A link is judged by what the host has at its target, so that is settled first.
        open.sort_by_key(|case| case.draft.kind == DraftKind::Link);
        let targets: Vec<_> = open.iter().filter_map(|case| self.target_of(case)).collect();
        let paths: Vec<_> =
            open.iter().map(Case::path).chain(targets.iter().map(String::as_str)).collect();
        let drafts = self.drafts;
        let read = |tree| OwnersVersions::read(drafts, &self.tracked, tree, &paths).ok();
        // In doubt, nothing is the owner's.
        let owners = tree.filter(|_| !paths.is_empty()).and_then(read);
        for case in open {
            let verdict =
                match owners.as_ref().and_then(|owners| self.judge_checkout(&case, owners)) {
                    Some(verdict) => verdict,
                    None => self.judge_own_work(&case, tree),
                };
            if let (Verdict::Leave(Standing::Offered), Some(owners)) = (&verdict, &owners) {
                self.events.extend(self.agents_version(&case, owners));
            }
            if let (Verdict::CheckOut { version, replaced, ends }, Some(owners)) =
                (&verdict, &owners)
            {
                let (version, replaced, is_hidden) =
                    (version.clone(), replaced.clone(), case.draft.is_hidden);
                let (left, head) = (case.host.clone(), drafts.mark_of_head(owners.tree));
                let checkout = Checkout { version, replaced, ends: *ends, is_hidden, left, head };
                self.check_out(case, checkout, owners)?;
                continue;
            }
            self.carry_out(case, verdict)?;
        }
        Ok(())
    }

    /// There is a verdict if it takes no call of git to reach one.
    fn judge_at_sight(&self, case: &Case, is_git_at_work: bool) -> Option<Verdict> {
        Some(match case.draft.kind {
            DraftKind::Folder if !case.host.is_folder() => Verdict::Drop,
            DraftKind::Folder if case.tracked.is_some() => Verdict::Leave(Standing::Private),
            DraftKind::Folder => Verdict::Leave(Standing::Listed),
            _ if is_git_at_work && !case.is_listed => Verdict::Leave(Standing::InUse),
            // Git's index says what shows at a hidden name, but the host's file may still be behind it.
            _ if !case.draft.is_hidden && self.changes_nothing(case) => Verdict::Drop,
            // What git removes at a switch was tracked until then, even if its name is ignored.
            DraftKind::File | DraftKind::Link if case.is_listed => Verdict::Leave(Standing::Listed),
            _ => return None,
        })
    }

    /// For a draft in a work tree that is not git's checkout of the owner's version.
    fn judge_own_work(&mut self, case: &Case, tree: Option<&WorkTree>) -> Verdict {
        let (path, blob) = (case.path(), case.staged().map(|file| file.id.as_str()));
        if case.draft.is_hidden && self.changes_nothing(case) {
            Verdict::Drop
        } else if case.is_listed {
            Verdict::Leave(Standing::Listed)
        } else if self.drafts.is_held(path) {
            Verdict::Leave(Standing::InUse)
        } else if self.drafts.is_outdated(&case.draft)
            || tree.is_some_and(|tree| self.staged.is_changed_by_another(tree, path, blob))
        {
            Verdict::SetAside
        } else {
            self.staged.note(path, blob);
            Verdict::Leave(Standing::Offered)
        }
    }

    /// Whether the session would see the same without the draft. A hidden file is never looked at.
    fn changes_nothing(&self, case: &Case) -> bool {
        let (drafts, Case { draft, own, host, .. }) = (self.drafts, case);
        match (own, host) {
            (State::Absent, _) if draft.is_hidden => {
                !drafts.has_base(draft) && case.tracked.is_none()
            }
            // What the actor saw there at first is what git would check out now.
            _ if draft.is_hidden => case.staged().is_some_and(|staged| {
                let staged = Some(Version::Entry { mode: staged.mode, id: staged.id.clone() });
                LineEnds::ALL.into_iter().any(|ends| {
                    drafts.drafted_version(draft, ends) == staged
                        && drafts.base_version(draft, ends) == staged
                })
            }),
            (State::File(own), State::File(host)) => {
                own.is_executable() == host.is_executable()
                    && drafts.host_has_the_bytes_of(&draft.path, "")
            }
            _ => own.is_like(host),
        }
    }

    /// There is a verdict if the draft is the owner's version, and the host's file has no uncommitted edit.
    fn judge_checkout(&self, case: &Case, owners: &OwnersVersions<'_>) -> Option<Verdict> {
        let (path, drafts, tree) = (case.path(), self.drafts, owners.tree);
        let is_nested = !tree.top().is_empty();
        let is_tree_removed = || {
            let pointer = drafts.get(&format!("{}/.git", tree.top())).ok().flatten();
            is_nested && pointer.is_some_and(|it| it.kind == DraftKind::Absence)
        };
        // A draft counts with CRLF only if the host's file shows that git writes it so.
        LineEnds::ALL.into_iter().find_map(|ends| {
            let host = drafts.hosts_version(path, &case.host, ends)?;
            let own = drafts.drafted_version(&case.draft, ends)?;
            let is_owners =
                (own == Version::Absent && is_tree_removed()) || owners.is_checked_out(path, &own);
            if !is_owners {
                return None;
            } else if own == host {
                return Some(Verdict::Drop);
            }
            let is_clean = match (&host, ends) {
                (Version::Absent, LineEnds::Crlf) => false,
                // A new worktree or submodule has no files yet.
                (Version::Absent, _) if is_nested => true,
                _ => owners.is_committed(path, &host),
            };
            let is_configuration = Path::new(path)
                .file_name()
                .is_some_and(|it| it.eq_ignore_ascii_case(CONFIGURATION));
            let is_vetted = (self.is_protected)(owners.in_repository(path));
            (is_clean && !is_configuration && is_vetted && self.leads_to_owners(case, owners))
                .then_some(Verdict::CheckOut { version: own, replaced: host, ends })
        })
    }

    /// Where a drafted link leads, if that is in the project.
    fn target_of(&self, case: &Case) -> Option<String> {
        self.drafts.target(case.path(), case.own.link_target()?.to_str()?)
    }

    /// Whether the draft is no link, or leads to a file of which the host has the owner's version.
    fn leads_to_owners(&self, case: &Case, owners: &OwnersVersions<'_>) -> bool {
        let is_owners = |target: String| {
            let state = self.drafts.owner.disk.state(&target);
            let version = |ends| self.drafts.hosts_version(&target, &state, ends);
            state.as_file().is_some()
                && self.tracked.work_tree_of(&target).as_ref() == Some(owners.tree)
                && LineEnds::ALL
                    .into_iter()
                    .filter_map(version)
                    .any(|it| owners.is_checked_out(&target, &it))
        };
        case.draft.kind != DraftKind::Link || self.target_of(case).is_some_and(is_owners)
    }

    /// Applies the owner's version, and remembers that. `checkout` has the host's file as it is until then.
    fn check_out(
        &mut self,
        case: Case,
        mut checkout: Checkout,
        owners: &OwnersVersions<'_>,
    ) -> io::Result<()> {
        let path = case.path().to_owned();
        self.carry_out(case, Verdict::Apply)?;
        if !self.settled.applied.contains(&path) {
            return Ok(());
        }
        self.events.push(Event::Applied {
            path: owners.in_repository(&path).to_owned(),
            version: checkout.version.clone(),
            replaced: checkout.replaced.clone(),
        });
        if let Some(earlier) = self.checkouts.remove(&path).filter(|it| it.left == checkout.left) {
            checkout.replaced = earlier.replaced;
        }
        checkout.left = self.drafts.owner.disk.state(&path);
        if checkout.version != checkout.replaced {
            self.checkouts.insert(path, checkout);
        }
        Ok(())
    }

    /// Looks for earlier checkouts that are still on the host, although `HEAD` has left them behind.
    fn review_checkouts(&mut self) {
        let (drafts, disk) = (self.drafts, &self.drafts.owner.disk);
        self.checkouts.retain(|path, checkout| disk.state(path) == checkout.left);
        let mut trees = HashMap::<_, Vec<_>>::new();
        for path in self.checkouts.keys().filter(|path| !self.remaining.contains_key(*path)) {
            trees.entry(self.tracked.work_tree_of(path)).or_default().push(path.clone());
        }
        for (tree, mut paths) in trees {
            let Some(tree) = tree else { continue };
            let head = drafts.mark_of_head(&tree);
            paths.retain(|path| self.checkouts.get(path).is_some_and(|it| it.head != head));
            if paths.is_empty() {
                continue;
            }
            let names = Vec::from_iter(paths.iter().map(String::as_str));
            let owners = OwnersVersions::read(drafts, &self.tracked, &tree, &names).ok();
            for path in &paths {
                let Some(checkout) = self.checkouts.remove(path) else { continue };
                let fits = |owners: &OwnersVersions<'_>| {
                    owners.in_head(path) == Some(&checkout.version)
                        || owners.is_owners(path, &checkout.version)
                };
                if owners.as_ref().is_some_and(fits) {
                    self.checkouts
                        .insert(path.clone(), Checkout { head: head.clone(), ..checkout });
                    continue;
                }
                // Where the owner has moved `HEAD`, as by `git reset`, they may want the file as it is.
                let owners = owners.as_ref().filter(|_| self.entry.has_changed_refs());
                if owners.is_none_or(|owners| self.take_back(path, &checkout, owners).is_err()) {
                    self.settled.out_of_step.insert(path.clone());
                }
            }
        }
    }

    fn take_back(
        &mut self,
        path: &str,
        checkout: &Checkout,
        owners: &OwnersVersions<'_>,
    ) -> io::Result<()> {
        let in_head = owners.in_head(path).filter(|it| owners.is_owners(path, it));
        let version = in_head.unwrap_or(&checkout.replaced);
        let draft = self.drafts.take_back(
            path,
            checkout,
            version,
            (&self.tracked, owners.tree),
            self.entry,
        )?;
        draft.iter().for_each(|draft| self.leave(draft, Standing::Offered));
        self.settled.applied.insert(path.to_owned());
        let in_repository = owners.in_repository(path).to_owned();
        self.events.push(Event::Drafted { path: in_repository, version: checkout.version.clone() });
        if *version != checkout.replaced {
            let (left, head) =
                (self.drafts.owner.disk.state(path), self.drafts.mark_of_head(owners.tree));
            self.checkouts.insert(
                path.to_owned(),
                Checkout { version: version.clone(), left, head, ..checkout.clone() },
            );
        }
        Ok(())
    }

    /// The note that a draft which is offered never becomes the owner's, as by their next `git commit`.
    fn agents_version(&self, case: &Case, owners: &OwnersVersions<'_>) -> Option<Event> {
        let version = self.drafts.drafted_version(&case.draft, LineEnds::AsCommitted)?;
        let path = owners.in_repository(case.path()).to_owned();
        (!owners.is_at_a_tip(case.path(), &version)).then_some(Event::Drafted { path, version })
    }

    fn carry_out(&mut self, case: Case, verdict: Verdict) -> io::Result<()> {
        match verdict {
            Verdict::Leave(standing) => self.leave(&case.draft, standing),
            Verdict::SetAside => self.overtaken.push(case.draft),
            Verdict::Drop | Verdict::Apply | Verdict::CheckOut { .. } => match self.take(&case)? {
                None => self.leave(&case.draft, Standing::InUse),
                Some(_lock) if matches!(verdict, Verdict::Drop) => {
                    self.drafts.discard(case.path())?
                }
                Some(_lock) => self.apply(case),
            },
        }
        Ok(())
    }

    fn apply(&mut self, case: Case) {
        let drafts = self.drafts;
        let write = || {
            let content = drafts.content(&case.draft)?.ok_or(io::ErrorKind::InvalidInput)?;
            drafts.write_to_host(&case.draft, content, self.entry)?;
            drafts.discard(case.path())
        };
        if drafts.owner.disk.state(case.path()) != case.host {
            self.leave(&case.draft, Standing::InUse);
        } else if write().is_ok() {
            self.settled.applied.extend((!case.host.is_folder()).then_some(case.draft.path));
        } else {
            let is_private = is_in_git(case.path());
            self.leave(&case.draft, if is_private { Standing::Private } else { Standing::Offered });
        }
    }

    /// There is no lock if a command is changing the draft, or has since it was judged.
    fn take(&self, case: &Case) -> io::Result<Option<DraftLock>> {
        let lock = self.drafts.try_take(case.path())?;
        let is_as_judged = self.drafts.get(case.path())?.as_ref() == Some(&case.draft)
            && self.drafts.state_of(&case.draft).unwrap_or(State::Unknown) == case.own;
        Ok(lock.filter(|_| is_as_judged))
    }

    fn leave(&mut self, draft: &Draft, standing: Standing) {
        if standing == Standing::InUse {
            self.staged.keep(&draft.path);
        }
        let path = draft.path.clone();
        self.remaining.insert(path.clone(), Remaining { path, kind: draft.kind, standing });
    }

    fn finish(mut self) -> io::Result<Settled> {
        let mut overtaken = std::mem::take(&mut self.overtaken);
        overtaken.sort_by(|a, b| a.path.cmp(&b.path));
        let (set_aside, held) = self.drafts.set_aside(&overtaken, &self.entry.author())?;
        self.settled.set_aside = set_aside;
        held.into_iter().for_each(|draft| self.leave(draft, Standing::InUse));

        let Self { drafts, staged, remaining, events, checkouts, mut settled, .. } = self;
        staged.save()?;
        drafts.save_checkouts(&checkouts)?;
        if !events.is_empty() {
            Tips::open(&drafts.journal, &drafts.owner.disk)?.add(events)?;
        }
        settled.remaining = remaining.into_values().collect();
        let steps = settled.remaining.iter().filter(|it| it.kind == DraftKind::File);
        let rebases = steps
            .filter_map(|it| list_of_steps(&it.path))
            .filter(|(_, list)| list.ends_with("/rebase-merge"));
        settled.unfinished_rebases = rebases.map(|(git_folder, _)| git_folder.to_owned()).collect();
        settled.unfinished_rebases.dedup();
        Ok(settled)
    }
}
