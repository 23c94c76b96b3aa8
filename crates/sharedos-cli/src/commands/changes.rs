//! What `sharedos diff` and `undo` have in common.

use sharedos_host::Host;
use sharedos_host::journal::Selection;
use sharedos_host::wording::Line;
pub(super) use sharedos_host::wording::count;

use crate::args::Selectors;
use crate::failure::Result;
use crate::show::BOLD;

pub(super) const NOTHING_FITS: &str = "No change to a file was found.";

pub(super) fn selection(host: &Host, selectors: &Selectors) -> Result<Selection> {
    let mut selection = Selection::default();
    selection.id.clone_from(&selectors.id);
    selection.since = selectors.since;
    selection.actor.clone_from(&selectors.actor);
    selection.session.clone_from(&selectors.session);
    for path in &selectors.paths {
        selection.paths.push(host.path_from_root(path)?);
    }
    Ok(selection)
}

/// The line as a terminal shows it.
pub(super) fn printed(line: Line) -> String {
    match line {
        Line::Surprise(text) => format!("{BOLD}{text}{BOLD:#}"),
        Line::Entry(text) | Line::Remark(text) => text,
        Line::Heading(text) => format!("{text}:"),
        Line::Item(text) => format!("    {text}"),
    }
}
