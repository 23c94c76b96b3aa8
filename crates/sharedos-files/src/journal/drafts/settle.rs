//! Goes through the drafts in an order that is safe, and carries out the verdict on each.

mod checkout;
mod verdicts;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;

use super::checkouts::{Checkout, Checkouts};
use super::ignored::IgnoreRules;
use super::owners::OwnersVersions;
use super::pointers::list_of_steps;
use super::staged::StagedBlobs;
use super::{Draft, DraftKind, DraftLock, Drafts, Remaining, Settled, Standing};
use crate::journal::git::{
    Event, LineEnds, Staged, Tips, Tracked, TrackedFiles, Version, WorkTree,
};
use crate::journal::state::State;
use crate::journal::writer::EntryWriter;
use crate::path::{folders_above, is_in_git};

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
