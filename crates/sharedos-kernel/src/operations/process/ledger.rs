//! What a process has done, and which of its accesses get an event.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use sharedos_ports::{
    Denial, GrantId, Need, ProcessEnd, ReadWrite, ReasonCode, Requirement, RuleName,
};

/// Past this many, refusals are only counted, so that a process cannot fill the store with them.
const MAX_RECORDED_REFUSALS: usize = 10_000;
/// Past this many, a resource that is written again may be recorded again.
const MAX_REMEMBERED_WRITES: usize = 100_000;
const MAX_TOLD_REFUSALS: usize = 256;

/// Something that a process was refused, and why it was refused at first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// What it would have taken.
    #[serde(flatten)]
    pub need: Need,
    /// The reason of the denial.
    pub reason: ReasonCode,
    /// The rule that refused it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleName>,
    /// Whether an approval could have lifted the refusal.
    #[serde(default)]
    pub asks: bool,
}

/// How an allowed access reaches the record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AccessKind {
    /// It is counted.
    Read,
    /// It has an event, once for each resource and action.
    Write,
    /// The journal tells what came of it.
    Journaled,
}

impl From<ReadWrite> for AccessKind {
    fn from(read_write: ReadWrite) -> Self {
        if read_write == ReadWrite::Read { Self::Read } else { Self::Write }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) end: ProcessEnd,
    pub(super) refusals: Vec<Refusal>,
    written_to: HashSet<Requirement>,
    used: HashSet<GrantId>,
    refused: HashSet<(Requirement, ReasonCode)>,
}

impl Ledger {
    /// Counts an access, and says whether it is to have an event.
    pub(super) fn count(
        &mut self,
        wanted: &Requirement,
        kind: AccessKind,
        outcome: Result<&GrantId, &Denial>,
    ) -> bool {
        match (outcome, kind) {
            (Err(denial), _) => self.count_refused(wanted, denial),
            (Ok(_), AccessKind::Write) => {
                if self.written_to.len() >= MAX_REMEMBERED_WRITES {
                    self.written_to.clear();
                }
                self.written_to.insert(wanted.clone())
            }
            // One under each grant is recorded, which shows that the grant is in use.
            (Ok(grant), AccessKind::Read | AccessKind::Journaled) => {
                self.end.reads += u64::from(kind == AccessKind::Read);
                self.used.insert(grant.clone())
            }
        }
    }

    /// Counts a refusal, and says whether it is to have an event.
    pub(super) fn count_refused(&mut self, wanted: &Requirement, denial: &Denial) -> bool {
        self.end.refusals += 1;
        let reason = &denial.reason;
        let is_new = self.refused.len() < MAX_RECORDED_REFUSALS
            && self.refused.insert((wanted.clone(), reason.clone()));
        if is_new && !reason.is_infrastructure() && self.refusals.len() < MAX_TOLD_REFUSALS {
            let need = Need::from(wanted.to_capability());
            if self.refusals.iter().all(|told| told.need != need) {
                let rule = denial.metadata.rule.clone();
                let asks = !denial.metadata.ask.is_empty();
                self.refusals.push(Refusal { need, reason: reason.clone(), rule, asks });
            }
        }
        is_new
    }
}
