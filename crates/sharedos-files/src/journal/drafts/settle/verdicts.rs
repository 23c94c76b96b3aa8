//! The verdicts that do not depend on which versions are the owner's.

use std::io;

use super::{Case, Settling, Verdict};
use crate::journal::drafts::pointers::is_git_config;
use crate::journal::drafts::{DraftKind, Standing};
use crate::journal::git::{LineEnds, Version, WorkTree};
use crate::journal::state::State;

impl Settling<'_> {
    pub(super) fn judge_in_git(&mut self, case: &mut Case) -> io::Result<Verdict> {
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
    pub(super) fn judge_removal(&self, case: &Case) -> Verdict {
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

    /// There is a verdict if it takes no call of git to reach one.
    pub(super) fn judge_at_sight(&self, case: &Case, is_git_at_work: bool) -> Option<Verdict> {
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
    pub(super) fn judge_own_work(&mut self, case: &Case, tree: Option<&WorkTree>) -> Verdict {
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
}
