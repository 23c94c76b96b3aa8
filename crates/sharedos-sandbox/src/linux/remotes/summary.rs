//! What a person is shown of a push.

use std::ffi::OsString;
use std::path::PathBuf;

use super::failure::Result;
use super::git::Git;
use super::update::{Command, Update};
use crate::remote::PushedRef;

/// For all the refs of a push together. Written as JSON, it still fits in a request.
const MAX_DIFF_BYTES: usize = 128 << 10;
const MAX_COMMITS: usize = 100;

/// Each update comes with its protected files. Those have the first claim on the room for diffs, and are
/// shown as the rules have compared them.
pub(super) async fn summarise(
    updates: &[(Update<'_>, Vec<PathBuf>)],
    git: &Git,
) -> Result<Vec<PushedRef>> {
    let (mut refs, mut room) = (Vec::new(), MAX_DIFF_BYTES);
    for (update, protected) in updates {
        let mut pushed = without_diff(update, git).await?;
        if !protected.is_empty() {
            // With a NUL in it, a file would pass for binary and not be shown.
            let arguments = ["--text", update.start];
            add_diff(&mut pushed, arguments, (":(literal)", protected), &mut room, git).await?;
        }
        refs.push(pushed);
    }
    for ((update, protected), pushed) in updates.iter().zip(&mut refs) {
        let arguments = ["--stat=100", update.command.old.as_ref().unwrap_or(&update.fork)];
        add_diff(pushed, arguments, (":(exclude,literal)", protected), &mut room, git).await?;
    }
    Ok(refs)
}

async fn without_diff(update: &Update<'_>, git: &Git) -> Result<PushedRef> {
    let Command { name, old, new } = update.command;
    // A ref that is made or removed would list all of the history.
    let default = update.default.filter(|_| old.is_none() || new.is_none());
    let mut commits = commits_between(old, new, default, git).await?;
    let mut dropped = commits_between(new, old, default, git).await?;
    let is_cut = commits.len().max(dropped.len()) > MAX_COMMITS;
    commits.truncate(MAX_COMMITS);
    dropped.truncate(MAX_COMMITS);
    let (name, action, old, new) = (name.clone(), update.action.into(), old.clone(), new.clone());
    Ok(PushedRef { name, action, old, new, commits, dropped, diff: String::new(), is_cut })
}

/// Adds the patch up to the ref's new id, for `paths` with git's `magic` before each.
async fn add_diff(
    pushed: &mut PushedRef,
    [option, from]: [&str; 2],
    (magic, paths): (&str, &[PathBuf]),
    room: &mut usize,
    git: &Git,
) -> Result {
    let Some(new) = &pushed.new else { return Ok(()) };
    let words = ["diff-tree", "-r", "-p", "-M", option, from, new, "--"];
    let paths = paths.iter().map(|path| [magic.as_ref(), path.as_os_str()].into_iter().collect());
    let arguments: Vec<OsString> = words.into_iter().map(Into::into).chain(paths).collect();
    let (patch, has_more) = git.output_up_to(*room, &arguments, &b""[..]).await?;
    *room -= patch.len();
    pushed.is_cut |= has_more;
    pushed.diff.push_str(&String::from_utf8_lossy(&patch));
    Ok(())
}

/// A line for each commit that `to` has, and neither `from` nor `default` has.
async fn commits_between(
    from: &Option<String>,
    to: &Option<String>,
    default: Option<&str>,
    git: &Git,
) -> Result<Vec<String>> {
    let Some(to) = to else { return Ok(Vec::new()) };
    let most = format!("--max-count={}", MAX_COMMITS + 1);
    let mut arguments =
        vec!["log", "--format=%H %<(120,trunc)%s%x00%<(60,trunc)%an", &most, to, "--not"];
    arguments.extend(from.as_deref().into_iter().chain(default));
    let listing = git.text(&arguments).await?;
    let line =
        |(commit, author): (&str, &str)| format!("{} ({})", commit.trim_end(), author.trim_end());
    Ok(listing.lines().filter_map(|it| it.split_once('\0')).map(line).collect())
}
