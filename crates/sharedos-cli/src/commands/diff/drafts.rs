//! `sharedos diff --drafts`

use std::io;

use serde_json::{Value, json};
use sharedos_host::text::shell_word;
use sharedos_host::{SessionDrafts, wording};

use super::files::{file_as_json, write_files};
use super::printer::{NOTE, Printer};

pub(super) fn write(
    printer: &mut Printer<'_>,
    all: &[SessionDrafts],
    stat: bool,
) -> io::Result<()> {
    for SessionDrafts { actor, session, request, offered, changed_since, others, .. } in all {
        let who = format!("{} in session {}", shell_word(actor), shell_word(session));
        if let Some(id) = request.as_ref().filter(|_| !offered.is_empty()) {
            printer.line(
                NOTE,
                &format!("Drafts of {who}, as request {} offers them", wording::id(id)),
            )?;
            for path in changed_since {
                printer.line(NOTE, &format!("The draft {} has changed since", shell_word(path)))?;
            }
            write_files(printer, offered, stat)?;
        }
        if !others.is_empty() {
            printer.line(NOTE, &format!("Drafts of {who} that no request offers"))?;
            write_files(printer, others, stat)?;
        }
    }
    Ok(())
}

pub(super) fn as_json(drafts: &SessionDrafts) -> Value {
    json!({
        "actor": drafts.actor,
        "session": drafts.session,
        "request": drafts.request,
        "offered": drafts.offered.iter().map(file_as_json).collect::<Value>(),
        "changedSince": drafts.changed_since,
        "others": drafts.others.iter().map(file_as_json).collect::<Value>(),
    })
}
