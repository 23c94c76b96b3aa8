//! Turns an entry's lines into the events of the record.
//!
//! The events follow from the lines alone, and so do their ids. Whoever replays an entry after a crash
//! therefore sends the very events that were in doubt, and the store can tell that it has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use sharedos_ports::{AuditEvent, AuditKind, AuditOutcome, Digest, FileChanges, Source, Timestamp};

use super::format::{Before, Header, Key, Line};
use super::state::State;

/// The most that one event holds, in bytes of paths.
const MAX_EVENT_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Unrecorded {
    paths: BTreeMap<Key, Pending>,
    /// How many lines have been taken in.
    pub(super) lines: u64,
    /// What the last `Recording` line stands for, until a `Recorded` line follows.
    sending: Vec<FileChanges>,
    sending_line: u64,
}

struct Pending {
    /// As far as the record knows.
    from: State,
    /// There is none while it is being changed.
    to: Option<State>,
    cache: Option<usize>,
    last_line: u64,
}

impl Unrecorded {
    pub(super) fn take_in(&mut self, line: Line) {
        self.lines += 1;
        match line {
            Line::Before(Before { key, state, cache, .. }) => {
                let new = Pending { from: state, to: None, cache, last_line: 0 };
                self.paths.entry(key).or_insert(new).to = None;
            }
            Line::After { key, state, .. } => {
                if let Some(pending) = self.paths.get_mut(&key) {
                    (pending.to, pending.last_line) = (Some(state), self.lines);
                }
            }
            Line::Recording(lines) => {
                let is_due = |_: &Key, it: &mut Pending| it.is_settled_within(lines);
                self.sending = net_changes(self.paths.extract_if(.., is_due));
                self.sending_line = self.lines;
            }
            Line::Recorded => self.sending.clear(),
            Line::Skipped { .. } | Line::Finished => {}
        }
    }

    /// The paths that have a `Before` line with no `After`.
    pub(super) fn unfinished(&self) -> Vec<Key> {
        let unfinished = self.paths.iter().filter(|(_, pending)| pending.to.is_none());
        unfinished.map(|(path, _)| path.clone()).collect()
    }

    pub(super) fn has_any_settled_within(&self, lines: u64) -> bool {
        self.paths.values().any(|pending| pending.is_settled_within(lines))
    }

    pub(super) fn is_sending(&self) -> bool {
        !self.sending.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.sending.is_empty()
    }

    /// The events that are being sent.
    pub(super) fn events(&self, header: &Header, at: Timestamp) -> Vec<AuditEvent> {
        let identity = Arc::new(header.author.identity.clone());
        let event = |(index, changes): (usize, &FileChanges)| {
            let kind = AuditKind::ProcessChanged(changes.clone());
            let mut event =
                AuditEvent::new(kind, AuditOutcome::Succeeded, at, Arc::clone(&identity));
            let key = format!("{} {} {index}", header.digest(), self.sending_line);
            event.id = Digest::of_bytes(key).into();
            event.operation_id = Some(header.author.operation_id.clone());
            event.tool.clone_from(&header.author.tool);
            event.process = header.author.process;
            event.source = Some(Source::Kernel);
            event
        };
        self.sending.iter().enumerate().map(event).collect()
    }
}

impl Pending {
    fn is_settled_within(&self, lines: u64) -> bool {
        self.to.is_some() && self.last_line <= lines
    }
}

fn net_changes(paths: impl Iterator<Item = (Key, Pending)>) -> Vec<FileChanges> {
    let mut events = Vec::<FileChanges>::new();
    let mut bytes = MAX_EVENT_BYTES;
    for (key, Pending { from, to, cache, .. }) in paths {
        let Some(to) = to.filter(|to| *to != from || from == State::Unknown) else { continue };
        if bytes >= MAX_EVENT_BYTES {
            events.push(FileChanges::default());
            bytes = 0;
        }
        let Some(changes) = events.last_mut() else { continue };
        if let Some(folder) = cache.and_then(|length| key.name().get(..length)).or(key.git_folder())
        {
            let count = changes.counted.entry(folder.to_owned()).or_default();
            bytes += if *count == 0 { folder.len() } else { 0 };
            *count += 1;
            continue;
        }
        let path = key.name().to_owned();
        bytes += path.len();
        match (from, to) {
            (State::Absent, _) => changes.created.push(path),
            (_, State::Absent) => changes.deleted.push(path),
            _ => changes.replaced.push(path),
        }
    }
    events
}
