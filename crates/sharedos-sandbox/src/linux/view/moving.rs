//! Renaming. It is one step on the host if it can be. If a part of it goes to drafts, each file is
//! moved by itself, once all of them have been decided.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, OFlags, RenameFlags};
use rustix::io::Errno;
use sharedos_files::journal::NewDraft;
use sharedos_kernel::Permit;
use sharedos_ports::ResourceRef;

use super::disk::relative;
use super::drafting::Provenance;
use super::judge::{Act, first};
use super::move_plan::{MovePlan, Way};
use super::overlay::Layer;
use super::sight::{Seen, Sight};
use super::state::State;
use super::tree::Dentry;

impl State {
    pub(super) fn rename(
        &mut self,
        mut from: Dentry,
        mut to: Dentry,
        flags: RenameFlags,
    ) -> io::Result<()> {
        if !RenameFlags::NOREPLACE.contains(flags) {
            return Err(Errno::INVAL.into());
        }
        let mut moved = self.visible_file(&from)?.ok_or(Errno::NOENT)?;
        // A hidden name is treated as a missing one, so the outcome does not tell which it is.
        let replaced = self.see_afresh(&to)?.shown();
        let plan = self.plan_move((&from, &moved), (&to, replaced.as_ref()))?;
        match self.way_of(&plan, &from)? {
            Way::Whole => self.move_whole((&from, &to), &plan, flags, replaced.is_some())?,
            Way::ByParts if replaced.is_some() && !flags.is_empty() => {
                return Err(Errno::EXIST.into());
            }
            Way::ByParts => self.move_part((&from, &moved), (&to, replaced.as_ref()))?,
        }

        if let Some(replaced) = replaced {
            self.name_removed(&to, replaced.file)?;
        }
        // If a copy was made, the node is stale under its new name too, and is looked up again.
        self.tree.nodes.remove_name(&from.name);
        if let Some(number) = self.tree.nodes.known(&moved.file.metadata) {
            self.tree.nodes.add_name(&to.name, number);
            moved.file.refresh()?;
            self.tree.nodes.get_mut(number)?.changed_by_process(&moved.file.metadata)?;
        }
        self.folder_changed(&mut from)?;
        self.folder_changed(&mut to)
    }

    fn move_whole(
        &mut self,
        (from, to): (&Dentry, &Dentry),
        plan: &MovePlan,
        flags: RenameFlags,
        replaces: bool,
    ) -> io::Result<()> {
        let permit = self.require_all(&plan.needs)?;
        for (act, folder) in &plan.protected_folders {
            self.judge.require_draft(*act, folder)?;
        }
        if plan.is_layered {
            return Err(self.judge.refuse(Act::Delete, &from.resource));
        }
        self.effects(permit)?.rename((from, to), &plan.moves, &self.direct, flags, replaces)?;

        let drafts = self.tree.overlay.drafts_below(&from.resource);
        let new_path = |below| format!("{}/{below}", relative(&to.resource.path));
        let moves: Vec<_> = drafts.map(|(below, it)| (it.clone(), new_path(below))).collect();
        for (draft, new_path) in moves {
            let store = self.tree.overlay.store()?;
            let _locks = (store.hold(&draft.path)?, store.hold(&new_path)?);
            store.follow_move(&draft, &new_path)?;
            self.tree.overlay.reload_at(&draft.path)?;
            self.tree.overlay.reload_at(&new_path)?;
        }
        Ok(())
    }

    /// Decides on all of `needs`. A refusal comes before any of the rest is charged or recorded.
    fn require_all(&self, needs: &[(Act, ResourceRef)]) -> io::Result<Permit> {
        let is_refused = |(act, resource): &_| Ok(!self.judge.would(*act, resource)?);
        let stops_the_move = |need| Ok(is_refused(need)? && !self.may_draft(need)?);
        let refused = match first(needs, stops_the_move)? {
            None => first(needs, is_refused)?,
            refused => refused,
        };
        let mut permit = Err(Errno::INVAL.into());
        for (act, resource) in refused.into_iter().chain(needs) {
            permit = self.judge.require(*act, resource);
            if permit.is_err() {
                needs.iter().for_each(|(act, resource)| self.judge.ask_about(*act, resource));
                break;
            }
        }
        permit
    }

    fn move_part(
        &mut self,
        (from, moved): (&Dentry, &Seen),
        (to, replaced): (&Dentry, Option<&Seen>),
    ) -> io::Result<()> {
        if moved.file.metadata.is_dir() {
            return self.move_folder_by_parts((from, moved), (to, replaced));
        }
        let arrival = self.arrival(moved, &to.resource, replaced.is_some())?;
        let leaves_host = !self.drafts(&[Act::Delete], from, Some(moved))?;
        let is_drafted = self.drafts(&arrival, to, replaced)?;
        if leaves_host && !is_drafted {
            let plan = self.plan_move((from, moved), (to, replaced))?;
            return self.move_whole((from, to), &plan, RenameFlags::empty(), replaced.is_some());
        }
        self.judge.require_readable(&moved.layer, &from.resource)?;
        let act = *arrival.last().ok_or(Errno::INVAL)?;
        let own_draft = self.tree.overlay.draft(&from.resource).cloned();
        let number = self.tree.nodes.known(&moved.file.metadata);
        match own_draft {
            Some(draft) if is_drafted => {
                let permit = self.judge.require_draft(act, &to.resource)?;
                let _lock = self.tree.overlay.store()?.hold(&draft.path)?;
                let provenance = Provenance { replaces: replaced, moved_from: None };
                drop(self.put_draft(&permit, &to.resource, NewDraft::Moved(&draft), provenance)?);
                if let Some(number) = number {
                    self.tree.nodes.get_mut(number)?.layer = Layer::Draft(to.resource.clone());
                }
            }
            // What is written after the move would be lost. Programs take this as their cue to copy.
            _ if self.resists_copying(&moved.file) => return Err(Errno::XDEV.into()),
            _ if is_drafted => {
                let permit = self.judge.require_draft(act, &to.resource)?;
                let is_own =
                    number.is_some_and(|it| self.tree.nodes.get(it).is_ok_and(|it| it.is_own));
                let moved_from = Some(&from.resource).filter(|_| leaves_host && !is_own);
                let provenance = Provenance { replaces: replaced, moved_from };
                with_content(moved, |new| self.put_draft(&permit, &to.resource, new, provenance))
                    .map(drop)?;
            }
            _ => self.copy_to_host(moved, (to, replaced.is_some()), &arrival)?,
        }
        self.remove_seen(from, moved)
    }

    fn move_folder_by_parts(
        &mut self,
        (from, moved): (&Dentry, &Seen),
        (to, replaced): (&Dentry, Option<&Seen>),
    ) -> io::Result<()> {
        let made;
        let target = match replaced {
            Some(folder) if self.looks_empty(folder, &to.resource)? => folder,
            Some(_) => return Err(Errno::NOTEMPTY.into()),
            None => {
                made = self.make_folder_at(to, moved.file.metadata.mode())?;
                &made
            }
        };
        for name in self.names_in((&moved.file, &moved.layer), &from.resource)? {
            let inner_from = self.tree.dentry_in(moved, &from.resource, &name)?;
            let inner_to = self.tree.dentry_in(target, &to.resource, &name)?;
            if let Some(file) = inner_from.file()?
                && !self.judge.shows(&inner_from.resource, &file.metadata)?
            {
                let (names, flags) = ((&inner_from, &inner_to), RenameFlags::empty());
                let moves = self.plan_hidden_move(&file, names)?;
                let permit = self.judge.require(Act::Read, &from.resource)?;
                self.effects(permit)?.rename(names, &moves, &self.direct, flags, false)?;
            }
            if let Sight::Shown(inner) = self.see(&inner_from)? {
                self.move_part((&inner_from, &inner), (&inner_to, None))?;
            }
        }
        self.remove_seen(from, moved)
    }

    fn copy_to_host(
        &mut self,
        moved: &Seen,
        (to, replaces): (&Dentry, bool),
        arrival: &[Act],
    ) -> io::Result<()> {
        let needs: Vec<_> = arrival.iter().map(|act| (*act, to.resource.clone())).collect();
        let effects = self.effects(self.require_all(&needs)?)?;
        if replaces {
            effects.remove(to, AtFlags::empty())?;
        }
        with_content(moved, |content| match content {
            NewDraft::Link(target) => effects.make_symlink(to, target).map(drop),
            NewDraft::File(mode, bytes) => effects.make_copy(to, mode, bytes),
            _ => Err(Errno::XDEV.into()),
        })
    }
}

/// Calls `take` with what a copy of the file or link `seen` would be.
fn with_content<T>(seen: &Seen, take: impl FnOnce(NewDraft<'_>) -> io::Result<T>) -> io::Result<T> {
    if seen.file.metadata.is_symlink() {
        let target = seen.file.link_target()?;
        take(NewDraft::Link(Path::new(OsStr::from_bytes(&target))))
    } else {
        take(NewDraft::File(seen.file.metadata.mode(), &mut seen.file.open(OFlags::RDONLY)?))
    }
}
