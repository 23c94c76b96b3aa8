//! What a person is shown of a push.

use std::ffi::OsString;
use std::path::Path;

use super::failure::Result;
use super::git::Git;
use super::update::{Command, Update};
use crate::remote::PushedRef;

/// For all the refs of a push together. Written as JSON, it still fits in a request.
pub(super) const MAX_DIFF_BYTES: usize = 128 << 10;
const MAX_COMMITS: usize = 100;

/// The diff takes from `room`. It starts with the `protected` files, as the rules have compared them.
pub(super) async fn summarise(
    update: &Update<'_>,
    protected: &[&Path],
    git: &Git,
    room: &mut usize,
) -> Result<PushedRef> {
    let Command { name, old, new } = update.command;
    let mut commits = commits_between(old, new, update.default, git).await?;
    let kept_by = update.default.filter(|default| old.as_deref() != Some(default));
    let mut dropped = commits_between(new, old, kept_by, git).await?;
    let mut is_cut = commits.len().max(dropped.len()) > MAX_COMMITS;
    commits.truncate(MAX_COMMITS);
    dropped.truncate(MAX_COMMITS);

    let mut diff = String::new();
    if let Some(new) = new {
        // With a NUL in it, a file would pass for binary and not be shown.
        let first = (!protected.is_empty()).then_some((update.start, "--text", ":(literal)"));
        let rest =
            (old.as_ref().unwrap_or(&update.fork).as_str(), "--stat=100", ":(exclude,literal)");
        for (from, option, magic) in first.into_iter().chain([rest]) {
            let words = ["diff-tree", "-r", "-p", "-M", option, from, new, "--"];
            let paths = protected
                .iter()
                .map(|path| [magic.as_ref(), path.as_os_str()].into_iter().collect());
            let arguments: Vec<OsString> = words.into_iter().map(Into::into).chain(paths).collect();
            let (patch, has_more) = git.output_up_to(*room, &arguments, &b""[..]).await?;
            *room -= patch.len();
            is_cut |= has_more;
            diff.push_str(&String::from_utf8_lossy(&patch));
        }
    }
    let (name, action, old, new) = (name.clone(), update.action.into(), old.clone(), new.clone());
    Ok(PushedRef { name, action, old, new, commits, dropped, diff, is_cut })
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
