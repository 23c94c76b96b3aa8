//! One file's part of a patch, in git's format.

use std::fmt::Write;
use std::io;

use anstyle::Style;
use sharedos_host::comparison::{
    self, Blob, Hunk, LINK, Lines, MAX_TEXT_BYTES, Sign, TIME_FOR_A_FILE, bytes_of, read_both,
    status,
};
use sharedos_host::journal::FileDiff;
use sharedos_host::text::{is_hidden, shell_word};

use super::binary;
use super::printer::{ADDED, NOTE, Printer, RANGE, REMOVED};
use crate::show::{self, BOLD};

/// A larger file is left out of a patch.
const MAX_BINARY_BYTES: u64 = 64 << 20;

/// What the format has no words for goes in a line before the file, which `git apply` passes over.
pub(super) fn write(printer: &mut Printer<'_>, file: &FileDiff) -> io::Result<()> {
    let name = shell_word(&file.path);
    let most = if printer.is_for_a_terminal { MAX_TEXT_BYTES } else { MAX_BINARY_BYTES };
    if let (Some(old), Some(new)) = (file.before.mode(), file.after.mode())
        && old != new
        && !matches!((old, new), (0o644, 0o755) | (0o755, 0o644))
    {
        printer.line(NOTE, &format!("The mode of {name} went from {old:o} to {new:o}"))?;
    }
    let is_text = printer.is_for_drafts && file.is_fit_for_review();
    if printer.is_for_drafts && !is_text && file.after.exists() {
        let note =
            format!("The lines of {name} are not shown, so it is applied only if you name it");
        printer.line(NOTE, &note)?;
    }
    let [old, new] = match read_both(file, most) {
        Ok(sides) => sides,
        Err(omission) => {
            if !printer.is_for_a_terminal {
                show::warnings([format!("the patch leaves out {name}: {omission}")]);
            }
            let status = status(file);
            return printer.line(NOTE, &format!("Not shown: {name} was {status}, but {omission}"));
        }
    };
    if file.has_other_authors {
        printer.line(NOTE, &format!("Someone else also changed {name} in between"))?;
    }
    match (&old, &new) {
        (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
            write_change(printer, &file.path, Some(old), None, is_text)?;
            write_change(printer, &file.path, None, Some(new), is_text)
        }
        (Some(old), Some(new)) if old.mode == new.mode && old.bytes == new.bytes => Ok(()),
        (old, new) => write_change(printer, &file.path, old.as_ref(), new.as_ref(), is_text),
    }
}

fn write_change(
    printer: &mut Printer<'_>,
    path: &str,
    old: Option<&Blob>,
    new: Option<&Blob>,
    is_text: bool,
) -> io::Result<()> {
    let [old_name, new_name] = ["a", "b"].map(|side| quoted(&format!("{side}/{path}")));
    printer.line(BOLD, &format!("diff --git {old_name} {new_name}"))?;
    match (old.map(|it| it.mode), new.map(|it| it.mode)) {
        (None, Some(mode)) => printer.line(BOLD, &format!("new file mode {mode:o}"))?,
        (Some(mode), None) => printer.line(BOLD, &format!("deleted file mode {mode:o}"))?,
        (Some(old), Some(new)) if old != new => {
            printer.line(BOLD, &format!("old mode {old:o}"))?;
            printer.line(BOLD, &format!("new mode {new:o}"))?;
        }
        // Without this, git would take the target of a link for the content of a file.
        (Some(LINK), _) => {
            let [old, new] = [old, new].map(binary::object_id);
            printer.line(BOLD, &format!("index {old}..{new} {LINK:o}"))?;
        }
        _ => {}
    }
    if bytes_of(old) == bytes_of(new) {
        return Ok(());
    }
    if !(is_text || [old, new].into_iter().map(bytes_of).all(comparison::is_text)) {
        return write_binary(printer, old, new);
    }
    // A tab marks the end of a name that has a space.
    let end = if path.contains(' ') { "\t" } else { "" };
    for (mark, blob, name) in [("---", old, old_name), ("+++", new, new_name)] {
        let name = blob.map_or("/dev/null".to_owned(), |_| name + end);
        printer.line(BOLD, &format!("{mark} {name}"))?;
    }
    let lines = Lines::compare(bytes_of(old), bytes_of(new), TIME_FOR_A_FILE);
    lines.hunks().try_for_each(|hunk| write_hunk(printer, &hunk))
}

fn write_binary(
    printer: &mut Printer<'_>,
    old: Option<&Blob>,
    new: Option<&Blob>,
) -> io::Result<()> {
    if printer.is_for_a_terminal {
        let [old, new] = [old, new].map(|blob| bytes_of(blob).len());
        return printer.line(Style::new(), &format!("Binary, from {old} to {new} bytes"));
    }
    let [old_id, new_id] = [old, new].map(binary::object_id);
    printer.line(BOLD, &format!("index {old_id}..{new_id}\nGIT binary patch"))?;
    // The second hunk is for applying the patch in reverse.
    [new, old].into_iter().try_for_each(|it| printer.line(BOLD, &binary::literal(bytes_of(it))))
}

fn write_hunk(printer: &mut Printer<'_>, hunk: &Hunk<'_>) -> io::Result<()> {
    let all_but = |other| hunk.lines.iter().filter(|(sign, _)| *sign != other).count();
    let old = range(hunk.old_start, all_but(Sign::Added));
    let new = range(hunk.new_start, all_but(Sign::Removed));
    printer.line(RANGE, &format!("@@ -{old} +{new} @@"))?;
    hunk.lines.iter().try_for_each(|(sign, line)| match sign {
        Sign::Kept => printer.content(Style::new(), ' ', line),
        Sign::Removed => printer.content(REMOVED, '-', line),
        Sign::Added => printer.content(ADDED, '+', line),
    })
}

fn range(start: usize, length: usize) -> String {
    match length {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        _ => format!("{},{length}", start + 1),
    }
}

/// As git quotes a name: in double quotes, with octal escapes, if it needs them.
fn quoted(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        if matches!(character, '"' | '\\') {
            escaped.extend(['\\', character]);
        } else if is_hidden(character) {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(escaped, "\\{byte:03o}");
            }
        } else {
            escaped.push(character);
        }
    }
    if escaped == name { escaped } else { format!("\"{escaped}\"") }
}
