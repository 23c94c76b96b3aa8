//! Counts the bytes that a journal takes, across all the programs that share it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use super::Journal;
use super::shelves::{make_private_folder, private_file};

/// The most that a writer reserves ahead, so that it need not lock the ledger for each file.
const MAX_CREDIT: u64 = 4 << 20;
/// Finding no room reads the whole journal, so that answer stands for a while.
const NO_ROOM_STANDS: Duration = Duration::from_secs(5);
const BLOCK: u64 = 4096;

/// The room that `bytes` take on a disk.
pub(super) fn in_blocks(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK).saturating_mul(BLOCK)
}

/// The file `used`, locked. Whoever holds it may evict entries and change their order.
///
/// A crash leaves the count too high, until the next eviction counts afresh.
pub(super) struct Ledger(File);

impl Ledger {
    pub(super) fn lock(journal: &Journal) -> io::Result<Self> {
        make_private_folder(&journal.folder)?;
        let file = private_file().read(true).open(journal.folder.join("used"))?;
        file.lock()?;
        Ok(Self(file))
    }

    pub(super) fn used(&self) -> u64 {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, 0).map_or(0, |()| u64::from_le_bytes(bytes))
    }

    pub(super) fn set_used(&self, used: u64) -> io::Result<()> {
        self.0.write_all_at(&used.to_le_bytes(), 0)
    }

    pub(super) fn give_back(&self, bytes: u64) -> io::Result<()> {
        self.set_used(self.used().saturating_sub(bytes))
    }
}

/// How badly something needs room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// An agent's own earlier version, for which nothing else goes.
    Optional,
    /// The only copy of what was there.
    Required,
    /// It takes room that there is not, which later evictions win back.
    Unconditional,
}

/// The room that one writer has reserved and not yet filled.
#[derive(Default)]
pub(super) struct Credit {
    bytes: u64,
    /// When there was last found to be no room, and for how many bytes.
    refused: Option<(Instant, u64)>,
}

impl Journal {
    pub(super) fn credit_at_a_time(&self) -> u64 {
        MAX_CREDIT.min(self.space / 128)
    }
}

impl Credit {
    /// Takes room for `bytes`, and says whether there was any.
    pub(super) fn take(&mut self, journal: &Journal, bytes: u64, need: Need) -> io::Result<bool> {
        if bytes > self.bytes {
            let ledger = Ledger::lock(journal)?;
            let wanted = (bytes - self.bytes).max(journal.credit_at_a_time());
            let fits = || ledger.used().saturating_add(wanted) <= journal.space;
            let was_refused =
                |(at, size): (Instant, u64)| at.elapsed() < NO_ROOM_STANDS && size <= wanted;
            if !fits() && need > Need::Optional && !self.refused.is_some_and(was_refused) {
                journal.make_room(&ledger, wanted)?;
                self.refused = (!fits()).then(|| (Instant::now(), wanted));
            }
            if !fits() && need < Need::Unconditional {
                return Ok(false);
            }
            ledger.set_used(ledger.used().saturating_add(wanted))?;
            self.bytes += wanted;
        }
        self.bytes -= bytes;
        Ok(true)
    }

    /// Takes back room that was not filled after all.
    pub(super) fn refund(&mut self, bytes: u64) {
        self.bytes += bytes;
    }

    pub(super) fn give_back(&mut self, ledger: &Ledger) -> io::Result<()> {
        ledger.give_back(std::mem::take(&mut self.bytes))
    }
}
