//! Examining what a remote has sent, and moving what may be read on to the mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::client::Voice;
use super::failure::{Failure, Result};
use super::git::Git;
use super::mirror::{DEFAULT, Mirror, Refs, SEED};
use crate::linux::channel::blocking;

const MAX_WITHHELD_TOLD: usize = 10;
const USUAL_DEFAULTS: [&str; 2] = ["refs/heads/main", "refs/heads/master"];
/// The other repository may still need an object that no ref of the mirror leads to.
const TIDY_UP: [&str; 7] =
    ["-c", "gc.autoDetach=false", "-c", "gc.pruneExpire=never", "gc", "--auto", "--quiet"];

/// Gives the mirror's refs afterwards. One that is withheld stays where it was.
pub(super) async fn release(mirror: &Mirror<'_>, voice: &mut Voice) -> Result<Refs> {
    let (mut moved, mut refs) = tokio::try_join!(refs_of(&mirror.incoming), refs_of(&mirror.git))?;
    let gone: Refs = refs.extract_if(.., |name, _| !moved.contains_key(name)).collect();
    moved.retain(|name, id| refs.get(name) != Some(id));
    // In one transaction, `a` could not give way to `a/b`.
    change_refs(&mirror.git, gone.keys().map(|name| format!("delete {name}\n"))).await?;
    if moved.is_empty() && gone.is_empty() {
        return Ok(refs);
    }

    let mut objects = new_objects(mirror, moved.values()).await?;
    let reasons = withheld_among(mirror, &moved, &objects).await?;
    if !reasons.is_empty() {
        let withheld = moved.extract_if(.., |_, id| reasons.contains_key(id)).collect();
        tell_of(&withheld, &reasons, voice).await?;
        objects = new_objects(mirror, moved.values()).await?;
    }
    let packs = mirror.git.folder.join("objects/pack/pack");
    let copy = [
        "pack-objects",
        "--quiet",
        "--non-empty",
        "--local",
        "--delta-base-offset",
        &packs.to_string_lossy(),
    ];
    mirror.incoming.output(&copy, objects.as_bytes()).await?;
    change_refs(&mirror.git, moved.iter().map(|(name, id)| format!("update {name} {id}\n")))
        .await?;
    refs.extend(moved);

    if let Some(branch) = default_branch(&refs) {
        mirror.git.text(&["symbolic-ref", "HEAD", branch]).await?;
    }
    for git in [&mirror.git, &mirror.incoming] {
        git.text(&["pack-refs", "--all"]).await?;
        git.text(&TIDY_UP).await?;
    }
    Ok(refs)
}

async fn refs_of(git: &Git) -> Result<Refs> {
    let listing = git.text(&["for-each-ref", "--format=%(refname) %(objectname)"]).await?;
    let refs = listing.lines().filter_map(|line| line.rsplit_once(' '));
    // Git could not be told a name that is not UTF-8.
    let refs = refs
        .filter(|(name, _)| !name.starts_with(SEED) && !name.contains(char::REPLACEMENT_CHARACTER));
    Ok(refs.map(|(name, id)| (name.to_owned(), id.to_owned())).collect())
}

async fn change_refs(git: &Git, commands: impl Iterator<Item = String>) -> Result {
    let commands: String = commands.collect();
    if !commands.is_empty() {
        git.output(&["update-ref", "--stdin"], commands.as_bytes()).await?;
    }
    Ok(())
}

/// A line with the id of each object that `tips` have and the mirror lacks.
async fn new_objects(
    mirror: &Mirror<'_>,
    tips: impl IntoIterator<Item = &String>,
) -> Result<String> {
    let input: String = tips.into_iter().flat_map(|tip| [tip, "\n"]).collect();
    let arguments =
        ["rev-list", "--objects", "--no-object-names", "--stdin", "--not", "--alternate-refs"];
    Ok(String::from_utf8_lossy(&mirror.incoming.output(&arguments, input.as_bytes()).await?)
        .into_owned())
}

/// The ids among `moved` that bring one of `objects` which no process may read, each with the reason.
async fn withheld_among(
    mirror: &Mirror<'_>,
    moved: &Refs,
    objects: &str,
) -> Result<BTreeMap<String, String>> {
    let mut withheld = BTreeMap::new();
    let Some(check) = mirror.remote.check.clone() else { return Ok(withheld) };
    let (folder, ids) =
        (mirror.incoming.folder.clone(), Vec::from_iter(objects.lines().map(str::to_owned)));
    let findings = blocking(move || io::Result::Ok(check(&folder, &ids))).await?;
    let findings =
        findings.map_err(|why| Failure::new(format!("what is new cannot be examined: {why}")))?;
    for tip in BTreeSet::from_iter(moved.values().filter(|_| !findings.is_empty())) {
        let objects = new_objects(mirror, [tip]).await?;
        let finding = objects.lines().find_map(|id| findings.get(id));
        withheld.extend(finding.map(|why| (tip.clone(), why.clone())));
    }
    Ok(withheld)
}

async fn tell_of(
    withheld: &Refs,
    reasons: &BTreeMap<String, String>,
    voice: &mut Voice,
) -> io::Result<()> {
    let named = withheld.iter().filter(|(name, _)| *name != DEFAULT);
    for (name, why) in
        named.filter_map(|(name, id)| Some((name, reasons.get(id)?))).take(MAX_WITHHELD_TOLD)
    {
        voice.tell(&format!("what is new on {name} is withheld: {why}")).await?;
    }
    let remedy = "to let it in, your user can run `git fetch` and `sharedos doctor --accept-git` outside the sandbox";
    voice.tell(remedy).await
}

/// A fetch tells only its commit, so its name is a guess among the branches that are there.
fn default_branch(refs: &Refs) -> Option<&str> {
    let commit = refs.get(DEFAULT)?;
    let branches = refs.keys().map(String::as_str).filter(|name| name.starts_with("refs/heads/"));
    USUAL_DEFAULTS.into_iter().chain(branches).find(|name| refs.get(*name) == Some(commit))
}
