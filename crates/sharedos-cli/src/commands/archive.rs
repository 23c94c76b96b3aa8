//! `sharedos audit archive`, and its file: a line for the point that it starts from, a line for each
//! event, and a line for the point that it reaches.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sharedos_ports::Timestamp;
use sharedos_store::sql::{Entry, Head, Verifier};

use crate::failure::{Result, usage};
use crate::host::Host;
use crate::show;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Base(Head),
    Event(Entry),
    Head(Head),
}

pub(super) async fn run(host: &Host, before: Timestamp, path: &Path, json: bool) -> Result {
    let path = std::path::absolute(path)?;
    let folder = path.parent().filter(|_| !path.exists());
    let folder = folder
        .ok_or_else(|| usage(format!("{} exists already; choose a new name", path.display())))?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    let mut file = BufWriter::new(draft.as_file());
    let mut write = |line: Line| writeln!(file, "{}", json!(line));

    let base = host.store.base().await?;
    let last = last_old_event(host, base.sequence, before).await?;
    let mut chain = Verifier(base);
    write(Line::Base(base))?;
    'copy: while let entries @ [_, ..] = &*host.store.entries(chain.0.sequence).await? {
        for entry in entries {
            if entry.sequence > last {
                break 'copy;
            }
            chain.follow(entry)?;
            write(Line::Event(entry.clone()))?;
        }
    }
    write(Line::Head(chain.0))?;
    file.into_inner().map_err(|error| error.into_error())?.sync_all()?;

    // While the events are still there to check the clock against.
    host.store.prune(Timestamp::now()).await?;

    let moved = chain.0.sequence - base.sequence;
    if moved > 0 {
        // The copy is safe on disk before the store lets go.
        draft.persist_noclobber(&path)?;
        File::open(folder)?.sync_all()?;
        host.store.forget_events(base, chain.0, &host.operator()).await?;
    }
    match (json, moved) {
        (true, _) => show::json(&json!({ "events": moved, "head": chain.0.hash }))?,
        (_, 0) => say!("No event is that old, so no file was written."),
        _ => say!("Moved {moved} events to {}.", show::safe(path.display())),
    }
    Ok(())
}

/// The number of the last event to move: the one before the first that is recent.
///
/// A date in the future says nothing of an event's age. Such an event is old if an old one was
/// written after it, and otherwise it stays.
async fn last_old_event(host: &Host, base: i64, before: Timestamp) -> Result<i64> {
    let now = Timestamp::now();
    let mut last_old = base;
    let mut last_read = base;
    while let entries @ [_, ..] = &*host.store.entries(last_read).await? {
        for entry in entries {
            let at = entry.event()?.at;
            if at < before {
                last_old = entry.sequence;
            } else if at <= now {
                return Ok(last_old);
            }
            last_read = entry.sequence;
        }
    }
    Ok(last_old)
}

/// Checks a file by itself, and shows `visit` each point of its chain.
pub(super) fn verify(path: &Path, mut visit: impl FnMut(Head)) -> Result<Head> {
    let file = File::open(path)
        .map_err(|error| usage(format!("cannot read {}: {error}", path.display())))?;
    let mut lines = (1..).zip(BufReader::new(file).lines()).map(|(number, line)| -> Result<Line> {
        Ok(serde_json::from_str(line?.trim_start_matches('\u{feff}'))
            .map_err(|_| format!("line {number} is not a line of an archive"))?)
    });
    let Some(Line::Base(base)) = lines.next().transpose()? else {
        return Err("the archive has lost its first line".into());
    };
    let mut chain = Verifier(base);
    loop {
        visit(chain.0);
        match lines.next().transpose()? {
            Some(Line::Event(entry)) => chain.follow(&entry)?,
            Some(Line::Head(head)) if head == chain.0 && lines.next().is_none() => return Ok(head),
            _ => {
                return Err(format!(
                    "the archive is cut short or changed after event {}",
                    chain.0.sequence
                )
                .into());
            }
        }
    }
}
