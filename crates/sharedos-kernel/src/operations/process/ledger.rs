//! What a process has done, and which of that is yet to be written.

use foldhash::HashSet;
use sharedos_ports::{AuditEvent, GrantId, Need, ProcessEnd, ReadWrite, ReasonCode, Requirement};

/// Past this many, refusals are only counted, so that a process cannot fill the store with them.
const MAX_RECORDED_REFUSALS: usize = 10_000;
/// Past this many, a resource that is written again may be recorded again.
const MAX_REMEMBERED_WRITES: usize = 100_000;
const MAX_NEEDS: usize = 256;

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) unwritten: Vec<AuditEvent>,
    pub(super) end: ProcessEnd,
    written_to: HashSet<Requirement>,
    /// One read under each grant is recorded, which shows that the grant is in use.
    read_under: HashSet<GrantId>,
    refused: HashSet<(Requirement, ReasonCode)>,
    needs: Vec<Requirement>,
}

impl Ledger {
    /// Counts an access that `grant` allows, and says whether it is to have an event.
    pub(super) fn count_allowed(
        &mut self,
        wanted: &Requirement,
        read_write: ReadWrite,
        grant: &GrantId,
    ) -> bool {
        match read_write {
            ReadWrite::Write => {
                if self.written_to.len() >= MAX_REMEMBERED_WRITES {
                    self.written_to.clear();
                }
                self.written_to.insert(wanted.clone())
            }
            ReadWrite::Read => {
                self.end.reads += 1;
                self.read_under.insert(grant.clone())
            }
        }
    }

    /// Counts a refusal, and says whether it is to have an event.
    pub(super) fn count_refused(&mut self, wanted: &Requirement, reason: &ReasonCode) -> bool {
        self.end.refusals += 1;
        let is_new = self.refused.len() < MAX_RECORDED_REFUSALS
            && self.refused.insert((wanted.clone(), reason.clone()));
        let is_need = is_new && !reason.is_infrastructure() && self.needs.len() < MAX_NEEDS;
        if is_need && !self.needs.contains(wanted) {
            self.needs.push(wanted.clone());
        }
        is_new
    }

    pub(super) fn needs(&self) -> Vec<Need> {
        self.needs.iter().map(|wanted| wanted.to_capability().into()).collect()
    }
}
