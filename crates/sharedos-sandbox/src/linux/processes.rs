//! What `/proc` says of processes, for job control.

use std::fs;
use std::path::Path;

use rustix::process::Pid;

/// The start of a `stat` file.
pub(super) struct Stat {
    state: char,
    pub(super) parent: i32,
    pub(super) group: i32,
    pub(super) session: i32,
}

impl Stat {
    pub(super) fn of(process: i32) -> Option<Self> {
        Self::of_thread(format!("/proc/{process}").as_ref())
    }

    fn of_thread(folder: &Path) -> Option<Self> {
        let bytes = fs::read(folder.join("stat")).ok()?;
        // The name comes in brackets, and may hold anything.
        let after_name = bytes.rsplit(|byte| *byte == b')').next()?;
        let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
        let state = fields.next()?.chars().next()?;
        let mut number = || fields.next()?.parse().ok();
        Some(Self { state, parent: number()?, group: number()?, session: number()? })
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.state == 'T'
    }
}

/// Every process but this one, in the order of their numbers.
pub(super) fn others() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    all.filter(|pid| *pid != rustix::process::getpid()).collect()
}

/// Whether any of its threads runs, or sleeps where a signal to stop would have reached it.
pub(super) fn is_awake(process: Pid) -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid()));
    let threads = threads.into_iter().flatten().flatten();
    threads.filter_map(|it| Stat::of_thread(&it.path())).any(|it| matches!(it.state, 'R' | 'S'))
}
