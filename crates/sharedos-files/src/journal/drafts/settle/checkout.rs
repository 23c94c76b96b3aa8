//! Applies the owner's own versions at once, and takes them back if `HEAD` leaves them behind.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::{Case, Settling, Verdict};
use crate::journal::drafts::checkouts::Checkout;
use crate::journal::drafts::owners::OwnersVersions;
use crate::journal::drafts::{DraftKind, Standing};
use crate::journal::git::{Event, LineEnds, Version};

/// It says what agents may do, so even the owner's own version waits for their word.
const CONFIGURATION: &str = "sharedos.toml";

impl Settling<'_> {
    /// There is a verdict if the draft is the owner's version, and the host's file has no uncommitted edit.
    pub(super) fn judge_checkout(
        &self,
        case: &Case,
        owners: &OwnersVersions<'_>,
    ) -> Option<Verdict> {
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
    pub(super) fn target_of(&self, case: &Case) -> Option<String> {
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
    pub(super) fn check_out(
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
    pub(super) fn review_checkouts(&mut self) {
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
    pub(super) fn agents_version(&self, case: &Case, owners: &OwnersVersions<'_>) -> Option<Event> {
        let version = self.drafts.drafted_version(&case.draft, LineEnds::AsCommitted)?;
        let path = owners.in_repository(case.path()).to_owned();
        (!owners.is_at_a_tip(case.path(), &version)).then_some(Event::Drafted { path, version })
    }
}
