//! The files of a diff: as a patch, as sizes or as JSON.

use std::io;

use anstyle::Style;
use serde_json::{Value, json};
use sharedos_host::comparison::{
    Lines, MAX_TEXT_BYTES, Omission, TIME_FOR_A_FILE, bytes_of, is_text, read_both, status,
};
use sharedos_host::journal::{FileDiff, Version};
use sharedos_host::text::shell_word;
use unicode_width::UnicodeWidthStr;

use super::patch;
use super::printer::{ADDED, Printer, REMOVED};
use crate::commands::changes::count;

const WIDEST_NAME_COLUMN: usize = 60;

/// How much of a file has changed.
enum Size {
    Lines { added: usize, removed: usize },
    Binary,
}

impl Size {
    fn of(file: &FileDiff) -> Result<Self, Omission> {
        let sides = read_both(file, MAX_TEXT_BYTES)?;
        let [old, new] = sides.each_ref().map(|side| bytes_of(side.as_ref()));
        if !(is_text(old) && is_text(new)) {
            return Ok(Self::Binary);
        }
        let (added, removed) = Lines::compare(old, new, TIME_FOR_A_FILE).counts();
        Ok(Self::Lines { added, removed })
    }
}

/// Writes an empty line, and then the patch or, with `stat`, only its sizes.
pub(super) fn write_files(
    printer: &mut Printer<'_>,
    files: &[FileDiff],
    stat: bool,
) -> io::Result<()> {
    printer.line(Style::new(), "")?;
    if stat {
        return write_sizes(printer, files);
    }
    files.iter().try_for_each(|file| patch::write(printer, file))
}

fn write_sizes(printer: &mut Printer<'_>, files: &[FileDiff]) -> io::Result<()> {
    let names: Vec<_> = files.iter().map(|file| shell_word(&file.path)).collect();
    let widths = names.iter().map(|name| name.width());
    let column = widths.filter(|width| *width <= WIDEST_NAME_COLUMN).max().unwrap_or_default();
    let (green, red) = (printer.style(ADDED), printer.style(REMOVED));
    let (mut all_added, mut all_removed) = (0, 0);
    for (file, name) in files.iter().zip(&names) {
        let size = match Size::of(file) {
            Ok(Size::Lines { added, removed }) => {
                (all_added, all_removed) = (all_added + added, all_removed + removed);
                format!("{green}+{added}{green:#} {red}-{removed}{red:#}")
            }
            Ok(Size::Binary) => "binary".to_owned(),
            Err(omission) => omission.to_string(),
        };
        let padding = " ".repeat(column.saturating_sub(name.width()));
        printer.line(Style::new(), &format!("{}  {name}{padding}  {size}", status(file)))?;
    }
    let (files, added) = (count(files.len(), "file"), count(all_added, "line"));
    printer.line(Style::new(), &format!("{files}, {added} added, {all_removed} removed"))
}

pub(super) fn file_as_json(file: &FileDiff) -> Value {
    let version = |version: &Version| match version.link_target() {
        Some(target) => json!({ "link": target.to_string_lossy() }),
        None if version.exists() => {
            let mode = version.mode().map(|mode| format!("{mode:o}"));
            json!({ "mode": mode, "size": version.size() })
        }
        None => Value::Null,
    };
    let size = Size::of(file);
    let lines = match size {
        Ok(Size::Lines { added, removed }) => json!({ "added": added, "removed": removed }),
        _ => Value::Null,
    };
    json!({
        "path": file.path,
        "status": status(file),
        "before": version(&file.before),
        "after": version(&file.after),
        "lines": lines,
        "isBinary": matches!(size, Ok(Size::Binary)),
        "notCompared": size.err().map(|omission| omission.to_string()),
        "hasOtherAuthors": file.has_other_authors,
    })
}
