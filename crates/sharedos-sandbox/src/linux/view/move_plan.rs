//! Works out what it takes to move a file and all that it holds. Nothing is changed here.

use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::io::Errno;
use sharedos_files::journal::file_at;
use sharedos_ports::ResourceRef;

use super::disk::{HostFile, relative};
use super::git_files::is_no_folder_of_git;
use super::judge::{Act, all, any};
use super::overlay::Layer;
use super::sight::{Seen, Sight};
use super::state::State;
use super::tree::{Dentry, spell};

type Need = (Act, ResourceRef);

#[derive(Default)]
pub(super) struct MovePlan {
    pub(super) needs: Vec<Need>,
    /// What only drafting rules refuse of folders. Folders are real, so they move all the same.
    pub(super) protected_folders: Vec<Need>,
    /// The old and the new name of each of the host's files.
    pub(super) moves: Vec<(ResourceRef, ResourceRef)>,
    /// Something that moves is not the host's, or is to take the place of what is not.
    pub(super) is_layered: bool,
    /// A repository of the owner's goes along, which can only move whole.
    has_repository: bool,
    /// A file in the folder cannot be copied, since it is special or is being written.
    resists_copying: bool,
}

pub(super) enum Way {
    /// In one step on the host. It is also the way to a refusal.
    Whole,
    ByParts,
}

/// A file of the move, by both of its names.
#[derive(Clone, Copy)]
struct Part<'a> {
    from: &'a ResourceRef,
    to: &'a ResourceRef,
    /// It lies in a repository of the owner's that moves with it.
    is_in_repository: bool,
}

impl State {
    pub(super) fn plan_move(
        &mut self,
        (from, moved): (&Dentry, &Seen),
        (to, replaced): (&Dentry, Option<&Seen>),
    ) -> io::Result<MovePlan> {
        let mut plan = MovePlan::default();
        let part = Part { from: &from.resource, to: &to.resource, is_in_repository: false };
        self.plan_part(moved, part, replaced.is_some(), &mut plan)?;

        let overlay = &self.tree.overlay;
        plan.is_layered |= !to.layer.is_host()
            || replaced.is_some_and(|it| !it.layer.is_host())
            || overlay.draft(&to.resource).is_some()
            || overlay.drafts_below(&to.resource).next().is_some();
        // A draft goes along if it is to stay one.
        for (below, _) in overlay.drafts_below(&from.resource) {
            let new = file_at(&format!("{}/{below}", relative(&to.resource.path)));
            let need = (Act::Create, new.ok_or(Errno::NAMETOOLONG)?);
            if self.judge.would(need.0, &need.1)? || !self.may_draft(&need)? {
                plan.is_layered = true;
                plan.needs.push(need);
            }
        }
        Ok(plan)
    }

    pub(super) fn way_of(&self, plan: &MovePlan, from: &Dentry) -> io::Result<Way> {
        // Taking a repository apart would leave both halves broken.
        let is_in_git = from.resource.path.iter().any(|name| *name == ".git");
        let must_stay_whole = plan.has_repository || (is_in_git && plan.moves.len() > 1);
        if must_stay_whole || !self.tree.overlay.takes_drafts() {
            return Ok(Way::Whole);
        }
        let is_refused = |(act, resource): &Need| Ok(!self.judge.would(*act, resource)?);
        let has_drafts = plan.is_layered || any(&plan.needs, is_refused)?;
        let is_possible = |need| Ok(!is_refused(need)? || self.may_draft(need)?);
        match has_drafts && all(&plan.needs, is_possible)? {
            // Programs take this as their cue to copy.
            true if plan.resists_copying => Err(Errno::XDEV.into()),
            true => Ok(Way::ByParts),
            false => Ok(Way::Whole),
        }
    }

    /// A read is among a move's needs only if it is of the host's file.
    pub(super) fn may_draft(&self, (act, resource): &Need) -> io::Result<bool> {
        Ok(*act != Act::Read
            && self.tree.overlay.takes_drafts()
            && self.judge.would_draft(*act, resource)?)
    }

    /// What must be allowed for `moved` to come to be at `to`. The last is the change itself.
    pub(super) fn arrival(
        &self,
        moved: &Seen,
        to: &ResourceRef,
        replaces: bool,
    ) -> io::Result<Vec<Act>> {
        let is_link = moved.file.metadata.is_symlink();
        let mut acts = if is_link { self.judge.needed_for_link(to)? } else { Vec::new() };
        acts.push(if replaces { Act::Replace } else { Act::Create });
        Ok(acts)
    }

    /// Without `read`, a file could be moved to where the process may read it.
    fn plan_part(
        &mut self,
        seen: &Seen,
        mut part: Part<'_>,
        replaces: bool,
        plan: &mut MovePlan,
    ) -> io::Result<()> {
        let Part { from, to, .. } = part;
        let is_folder = seen.file.metadata.is_dir();
        if !is_folder && seen.file.metadata.nlink() > 1 {
            self.keep_links_together(from, to)?;
        }
        if seen.layer.is_host() {
            let nodes = &mut self.tree.nodes;
            let node = nodes.known(&seen.file.metadata).and_then(|it| nodes.get(it).ok());
            if !node.is_some_and(|node| node.is_own) {
                self.judge.note_for_git(from, &seen.file.metadata);
            }
            plan.moves.push((from.clone(), to.clone()));
            plan.needs.push((Act::Read, from.clone()));
        } else {
            plan.is_layered = true;
        }
        let arrival = self.arrival(seen, to, replaces)?.into_iter().map(|act| (act, to.clone()));
        let mut changes: Vec<_> =
            [(Act::Delete, from.clone())].into_iter().chain(arrival).collect();
        if part.is_in_repository && !is_folder && self.has_one_rule(Act::Replace, part) {
            plan.has_repository = true;
            changes.clear();
        }
        for need in changes {
            let is_protected_folder = is_folder
                && !self.judge.would(need.0, &need.1)?
                && self.may_draft(&need)?
                && self.judge.may_name(&need.1)?
                && (need.0 == Act::Delete || !is_no_folder_of_git(&need.1));
            if is_protected_folder { &mut plan.protected_folders } else { &mut plan.needs }
                .push(need);
        }
        if !is_folder {
            return Ok(());
        }

        let host_folder = Some(&seen.file).filter(|_| seen.layer.is_host());
        // No process can make this file, so the repository is the owner's.
        let config = seen.file.below(".git/config")?;
        part.is_in_repository |= config.is_some_and(|config| config.metadata.is_file());
        for name in self.names_in((&seen.file, &seen.layer), from)? {
            let (segment, from_inner) = spell(from, &name).ok_or(Errno::ACCESS)?;
            let (_, to_inner) = spell(to, &name).ok_or(Errno::ACCESS)?;
            let inner = Part { from: &from_inner, to: &to_inner, ..part };
            let on_host = host_folder.map(|it| it.below(segment.as_str())).transpose()?.flatten();
            let draft = self.tree.overlay.file(&Layer::Draft(from_inner.clone()))?;
            plan.resists_copying |= on_host.iter().chain(&draft).any(|it| self.resists_copying(it));
            match (self.see_beneath(host_folder, &from_inner)?, on_host) {
                (Sight::Shown(seen), _) if seen.layer.is_host() => {
                    self.plan_part(&seen, inner, false, plan)?;
                }
                (_, Some(unseen)) if self.plan_carrying(&unseen, inner, plan)? => {}
                (Sight::Shown(seen), None) => self.plan_part(&seen, inner, false, plan)?,
                // The process is told what it was refused, so the refusal names only the folder.
                (_, Some(_)) => return Err(self.judge.refuse(Act::Delete, from)),
                (_, None) => {}
            }
        }
        Ok(())
    }

    pub(super) fn resists_copying(&mut self, file: &HostFile) -> bool {
        let kind = file.metadata.file_type();
        let number = self.tree.nodes.known(&file.metadata);
        !(kind.is_file() || kind.is_dir() || kind.is_symlink())
            || number.is_some_and(|it| self.tree.open_descriptors(it).any(|it| it.writes))
    }

    /// The old and new names of the hidden `file` and all that it holds, if it may go along.
    pub(super) fn plan_hidden_move(
        &self,
        file: &HostFile,
        (from, to): (&Dentry, &Dentry),
    ) -> io::Result<Vec<(ResourceRef, ResourceRef)>> {
        let mut plan = MovePlan::default();
        let part = Part { from: &from.resource, to: &to.resource, is_in_repository: false };
        let may_go = to.layer.is_host() && self.plan_carrying(file, part, &mut plan)?;
        if may_go { Ok(plan.moves) } else { Err(Errno::ACCESS.into()) }
    }

    /// Has a file of the host's that the process does not see go along, if it will be just as hidden.
    fn plan_carrying(
        &self,
        file: &HostFile,
        part: Part<'_>,
        plan: &mut MovePlan,
    ) -> io::Result<bool> {
        let Part { from, to, is_in_repository } = part;
        // Settings that show without their credentials are not hidden, but stay protected.
        let is_amended = is_in_repository && self.judge.may_name(from)?;
        // What a hidden link leads to is hidden only for as long as it leads there.
        let stays_hidden = !file.metadata.is_symlink()
            && self.has_one_rule(Act::Read, part)
            && !self.judge.may_name(to)?;
        let is_direct = self.direct.iter().any(|folder| to.path.starts_with(folder));
        if is_direct || !(stays_hidden || is_amended) || !self.has_one_rule(Act::Delete, part) {
            return Ok(false);
        }
        plan.has_repository |= is_amended;
        plan.moves.push((from.clone(), to.clone()));
        for name in if file.metadata.is_dir() { file.names()? } else { Vec::new() } {
            let (Some((segment, from)), Some((_, to))) = (spell(from, &name), spell(to, &name))
            else {
                return Ok(false);
            };
            if let Some(inner) = file.below(segment.as_str())?
                && !self.plan_carrying(&inner, Part { from: &from, to: &to, ..part }, plan)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `act` is granted under both names, and one and the same rule refuses it under both.
    fn has_one_rule(&self, act: Act, Part { from, to, .. }: Part<'_>) -> bool {
        let rule = self.judge.refusing_rule(act, from);
        rule.is_some() && rule == self.judge.refusing_rule(act, to)
    }
}
