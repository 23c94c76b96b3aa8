//! Moving old events to a file. It has a line for the point that it starts from, a line for each
//! event, and a line for the point that it reaches.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sharedos_files::AtomicFile;
use sharedos_ports::{Digest, Timestamp};
use sharedos_store::sql::{Entry, Head, Verifier};

use super::verify::{Verified, Walk};
use crate::error::{Error, Result};
use crate::tenant::Tenant;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Base(Head),
    Event(Entry),
    Head(Head),
}

/// What was moved to an archive.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Archived {
    /// How many events. With none, no file was written.
    pub events: i64,
    /// The archive's head, which the store's chain now starts from.
    pub head: Digest,
}

impl Tenant {
    /// Moves the events from before `before` to the new file `path`, which can be
    /// [verified](verify_archive) by itself.
    pub async fn archive(&self, before: Timestamp, path: &Path) -> Result<Archived> {
        let path = std::path::absolute(path)?;
        if path.exists() {
            let problem = format!("{} exists already; choose a new name", path.display());
            return Err(Error::invalid(problem));
        }
        let archive = AtomicFile::at(&path)
            .map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))?;
        let base = self.store.base().await?;
        let last = self.last_old_event(base.sequence, before).await?;
        let head = self.copy_events(base, last, archive.file()).await.map_err(|error| {
            let remedy = "if its disk is full, name a file on another";
            Error::new(
                error.kind(),
                format!("{} was not written: {error}; {remedy}", path.display()),
            )
        })?;

        let events = head.sequence - base.sequence;
        let move_events = async {
            // Pruning checks the clock against the events, so it comes before they are removed.
            self.prune().await?;
            if events > 0 {
                // The archive must be on disk before the store forgets its events.
                archive.create()?;
                self.store.forget_events(base, head, &self.operator()).await?;
            }
            Ok::<_, Error>(())
        };
        self.store.with_reserve(move_events).await?;
        Ok(Archived { events, head: head.hash })
    }

    /// The number of the last event to move: the one before the first that is recent.
    ///
    /// A date in the future says nothing of an event's age. Such an event is old if an old one was
    /// written after it, and otherwise it stays.
    async fn last_old_event(&self, base: i64, before: Timestamp) -> Result<i64> {
        let now = Timestamp::now();
        let mut last_old = base;
        let mut last_read = base;
        loop {
            let page = self.store.entries(last_read).await?;
            if page.is_empty() {
                return Ok(last_old);
            }
            for entry in page {
                let at = entry.event()?.at;
                if at < before {
                    last_old = entry.sequence;
                } else if at <= now {
                    return Ok(last_old);
                }
                last_read = entry.sequence;
            }
        }
    }

    /// Writes the events after `base` up to the number `last`, checking the chain on the way.
    async fn copy_events(&self, base: Head, last: i64, file: &File) -> Result<Head> {
        let mut output = BufWriter::new(file);
        let mut chain = Verifier(base);
        writeln!(output, "{}", json!(Line::Base(base)))?;
        loop {
            let mut page = self.store.entries(chain.0.sequence).await?;
            page.retain(|entry| entry.sequence <= last);
            if page.is_empty() {
                break;
            }
            for entry in page {
                chain.follow(&entry)?;
                writeln!(output, "{}", json!(Line::Event(entry)))?;
            }
        }
        writeln!(output, "{}", json!(Line::Head(chain.0)))?;
        output.flush()?;
        file.sync_all()?;
        Ok(chain.0)
    }
}

/// Checks an archive by itself. Its chain must pass through `kept_head` if there is one.
pub fn verify_archive(path: &Path, kept_head: Option<Digest>) -> Result<Verified> {
    let file = File::open(path)
        .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))?;
    let numbered_lines = (1..).zip(BufReader::new(file).lines());
    let mut lines = numbered_lines.map(|(number, line)| parse_line(number, &line?));

    let Some(Line::Base(base)) = lines.next().transpose()? else {
        return Err(Error::failed("the archive has lost its first line"));
    };
    let mut chain = Verifier(base);
    let mut walk = Walk::awaiting(kept_head);
    loop {
        walk.visit(chain.0);
        match lines.next().transpose()? {
            Some(Line::Event(entry)) => chain.follow(&entry)?,
            Some(Line::Head(head)) if head == chain.0 && lines.next().is_none() => {
                return walk.end_at(head);
            }
            _ => {
                let last = chain.0.sequence;
                let problem = format!("the archive is cut short or changed after event {last}");
                return Err(Error::failed(problem));
            }
        }
    }
}

fn parse_line(number: u64, line: &str) -> Result<Line> {
    serde_json::from_str(line.trim_start_matches('\u{feff}'))
        .map_err(|_| Error::failed(format!("line {number} is not a line of an archive")))
}
