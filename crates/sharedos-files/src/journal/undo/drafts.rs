//! The drafts of an entry go with it. They are set aside, since they were never on the host to be kept.

use std::io;

use super::{Left, Obstacle};
use crate::journal::drafts::{Draft, Drafts};
use crate::journal::format::{Author, Key, Undoes};
use crate::journal::history::History;
use crate::journal::selection::is_within;

/// The drafts that the entries of `history` were the last to change, as far as `undoes` takes them.
pub(super) fn of(history: &History, undoes: &Undoes) -> io::Result<Vec<(Drafts, Vec<Draft>)>> {
    let authors = || history.entries.iter().map(|it| &it.entry.header.author);
    let mut found = Vec::new();
    for drafts in history.journal.drafts()?.into_iter().filter(|it| it.root() == history.disk.root)
    {
        let is_of_them = |it: &&Author| {
            it.identity.actor == *drafts.actor() && it.identity.session == *drafts.session()
        };
        let operations: Vec<_> = authors().filter(is_of_them).map(|it| &it.operation_id).collect();
        if operations.is_empty() {
            continue;
        }
        let mut own = drafts.list()?;
        own.retain(|draft| {
            operations.contains(&&draft.operation_id)
                && is_within(&Key::Path(draft.path.clone()), &undoes.paths)
                && undoes
                    .since
                    .is_none_or(|since| drafts.changed_at(draft).is_none_or(|at| at >= since))
        });
        found.push((drafts, own));
    }
    Ok(found)
}

/// Sets aside those of `planned` that are as the plan found them, and gives the ids of the entries.
pub(super) fn set_aside(
    planned: &[(Drafts, Vec<Draft>)],
    author: &Author,
    left: &mut Vec<Left>,
) -> io::Result<Vec<String>> {
    let mut ids = Vec::new();
    for (drafts, planned) in planned {
        let (set_aside, staying) = drafts.set_aside(planned, author)?;
        ids.extend(set_aside.into_iter().map(|it| it.id));
        let obstacle = Obstacle::ChangedSince;
        left.extend(
            staying
                .into_iter()
                .map(|it| Left { key: Key::Path(it.path.clone()), obstacle: obstacle.clone() }),
        );
    }
    Ok(ids)
}
