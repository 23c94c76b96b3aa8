//! What a person is asked for when a rule that asks refuses a process.

use std::io;

use sharedos_kernel::Answer;
use sharedos_ports::{Action, Extent, ReadWrite, Requirement, ResourcePath, ResourceRef};

use super::{Act, FILES, Judge};
use crate::linux::pause::known;

impl Judge {
    /// Whether the process may destroy what the journal cannot keep. If not, a person is asked.
    pub(in crate::linux::view) fn may_discard(&self, resource: &ResourceRef) -> io::Result<bool> {
        let Some(process) = self.process() else { return Ok(false) };
        let wanted = Requirement::new(resource.clone(), Action::DISCARD);
        let Err(denial) = process.access(&wanted, ReadWrite::Write) else { return Ok(true) };
        known(Answer::from(&denial))?;
        process.ask_for(&wanted);
        Ok(false)
    }

    /// If only rules that ask refuse `act`, asks for enough that one approval does the job. Programs
    /// change a file in many steps, and give up at the first that fails.
    pub(in crate::linux::view) fn ask_about(&self, act: Act, resource: &ResourceRef) {
        let Some(process) = self.asked(act, resource) else { return };
        let rules = process.rules_that_ask(&act.on(resource));
        if rules.is_empty() {
            return;
        }
        let is_asked_alike = |wanted: &Requirement| process.rules_that_ask(wanted) == rules;
        let below = |folder| act.on(&folder).with_extent(Extent::EachEntry);
        let mut wider = folders_at_stake(act, resource).into_iter().map(below);
        let widest = wider.find(is_asked_alike).unwrap_or_else(|| act.on(resource));

        let steps = Act::ALL.into_iter().filter(|step| act.is_change() || !step.is_change());
        for step in steps.chain((act == Act::CreateLink).then_some(act)) {
            let wanted = step.on(&widest.resource).with_extent(widest.extent);
            if is_asked_alike(&wanted) {
                process.ask_to_waive_after(&act.on(resource), &wanted);
            }
        }
    }

    /// Whether only rules that ask refuse `act`.
    pub(in crate::linux::view) fn would_ask(&self, act: Act, resource: &ResourceRef) -> bool {
        let process = self.asked(act, resource);
        process.is_some_and(|process| !process.rules_that_ask(&act.on(resource)).is_empty())
    }
}

/// The folders, widest first, in which a program that is refused `act` may need to go on. A new name
/// may be a temporary one that differs each time, and a new or hidden one may be a folder.
fn folders_at_stake(act: Act, resource: &ResourceRef) -> Vec<ResourceRef> {
    let mut folders = Vec::new();
    if let (Act::Create | Act::CreateLink, [above @ .., _]) = (act, &*resource.path) {
        folders
            .extend(ResourcePath::try_from(above.to_vec()).map(|it| ResourceRef::new(FILES, it)));
    }
    if act == Act::Create || !act.is_change() {
        folders.push(resource.clone());
    }
    // One name is no ground to ask for the whole project.
    folders.retain(|folder| !folder.path.is_empty());
    folders
}
