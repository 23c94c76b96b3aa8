//! A draft of git's settings is the keys that were changed, laid over the owner's.

use std::collections::BTreeMap;
use std::fs;
use std::io;

use gix_config::parse::{EventRef, Events};
use gix_config::value::normalize;

use super::{Content, Draft, Drafts};
use crate::journal::git::TrackedFiles;
use crate::journal::shelves::unless_absent;
use crate::journal::writer::EntryWriter;
use crate::path::is_in_git;
use crate::without_git_credentials;

const MAX_BYTES: u64 = 16 << 20;

/// A section, a subsection and a name, of which only the subsection has a case.
type Key = (Vec<u8>, Option<Vec<u8>>, Vec<u8>);

struct Setting {
    key: Key,
    /// A name with no `=` has none, and means `true`.
    value: Option<Vec<u8>>,
    /// The header of its section and its own line, as they were written.
    header: Vec<u8>,
    line: Vec<u8>,
}

impl Drafts {
    /// Whether `draft`, of a git configuration, changes any key of what the actor saw.
    pub(super) fn changes_a_key(&self, draft: &Draft) -> bool {
        let both = self.settings_in(draft, ".base").zip(self.settings_in(draft, ""));
        !draft.covers_something() || both.is_none_or(|(base, own)| values(&base) != values(&own))
    }

    /// Lays the keys that `draft` changes over what the owner has now. A text that cannot be parsed stays.
    pub(super) fn rebase_config(&self, draft: &Draft) -> io::Result<Draft> {
        let disk = &self.owner.disk;
        let state = disk.state(&draft.path);
        let text = unless_absent(disk.read(&draft.path, MAX_BYTES))?.unwrap_or_default();
        let text = without_git_credentials(&text).unwrap_or(text);
        let (Some(base), Some(own), Some(owners)) =
            (self.settings_in(draft, ".base"), self.settings_in(draft, ""), settings(&text))
        else {
            return Ok(draft.clone());
        };
        let (before, after) = (values(&base), values(&own));
        let is_changed = |it: &&Setting| before.get(&it.key) != after.get(&it.key);
        let merged =
            owners.iter().filter(|it| !is_changed(it)).chain(own.iter().filter(is_changed));

        let mode = self.state_of(draft)?.as_file().map_or(0o644, |file| file.mode);
        self.write_file(&self.file(&draft.path, ""), mode, &mut text_of(merged).as_slice())?;
        self.write_file(&self.file(&draft.path, ".base"), 0o600, &mut text.as_slice())?;
        let draft = Draft { base: state, ..draft.clone() };
        self.write_json(&self.file(&draft.path, ".json"), &draft).map(|()| draft)
    }

    /// Gives the host the `core.worktree` of `draft`, if that follows a submodule to its new folder. No other
    /// byte of the host's file changes. Says whether it did.
    pub(super) fn follow_submodule(
        &self,
        draft: &Draft,
        tracked: &TrackedFiles,
        entry: &EntryWriter,
    ) -> bool {
        let (disk, path) = (&self.owner.disk, draft.path.as_str());
        let follow = || {
            let git_folder = path.strip_suffix("/config").filter(|it| it.contains("/modules/"))?;
            let points_back = |value: &str| {
                let folder = self.target(path, value).filter(|it| !it.is_empty() && !is_in_git(it));
                let back = folder.and_then(|it| tracked.follow_pointer(&format!("{it}/.git")));
                back.as_deref() == Some(git_folder)
            };
            let own = self.settings_in(draft, "")?;
            let (_, new) = work_tree_in(&own)?;
            let (mode, mut text) =
                (disk.state(path).as_file()?.mode, disk.read(path, MAX_BYTES).ok()?);
            let owners = settings(&text)?;
            let (line, old) = work_tree_in(&owners)?;
            let is_plain = !new.contains(|it: char| it.is_control() || matches!(it, '"' | '\\'));
            if !is_plain || new == old || !points_back(new) {
                return None;
            }
            let places = text.windows(line.len()).enumerate().filter(|(_, it)| *it == line);
            let [(at, _)] = Vec::from_iter(places)[..] else { return None };
            text.splice(at..at + line.len(), format!("worktree = \"{new}\"").into_bytes());
            self.write_to_host(draft, Content::File(mode & 0o777, text.as_slice()), entry).ok()
        };
        follow().is_some()
    }

    fn settings_in(&self, draft: &Draft, ending: &str) -> Option<Vec<Setting>> {
        let file = self.file(&draft.path, ending);
        if file.metadata().is_ok_and(|it| it.len() > MAX_BYTES) {
            return None;
        }
        settings(&unless_absent(fs::read(file)).ok()?.unwrap_or_default())
    }
}

fn settings(text: &[u8]) -> Option<Vec<Setting>> {
    let mut settings = Vec::new();
    for section in Events::from_bytes(text, None).ok()?.sections() {
        let EventRef::SectionHeader { name, subsection_name, .. } = section.header() else {
            continue;
        };
        let mut header = Vec::new();
        section.header().write_to(&mut header).ok()?;
        let (mut own_name, mut line, mut value) = (Vec::new(), Vec::new(), None::<Vec<u8>>);
        for event in section.body() {
            match event {
                EventRef::SectionValueName(text) => {
                    (own_name, line, value) = (text.to_ascii_lowercase(), Vec::new(), None);
                }
                EventRef::KeyValueSeparator => value = Some(Vec::new()),
                EventRef::ValueNotDone(text)
                | EventRef::ValueDone(text)
                | EventRef::Value(text) => {
                    value.iter_mut().for_each(|value| value.extend_from_slice(text));
                }
                _ => {}
            }
            event.write_to(&mut line).ok()?;
            if matches!(event, EventRef::Value(_) | EventRef::ValueDone(_)) {
                settings.push(Setting {
                    key: (
                        name.to_ascii_lowercase(),
                        subsection_name.map(|it| it.to_vec()),
                        own_name.clone(),
                    ),
                    value: value.as_deref().map(|value| normalize(value).to_vec()),
                    header: header.clone(),
                    line: line.clone(),
                });
            }
        }
    }
    Some(settings)
}

/// The line and the value of `core.worktree`, if there is just one.
fn work_tree_in(settings: &[Setting]) -> Option<(&[u8], &str)> {
    let key = (b"core".to_vec(), None, b"worktree".to_vec());
    let [setting] = Vec::from_iter(settings.iter().filter(|it| it.key == key))[..] else {
        return None;
    };
    Some((&setting.line, str::from_utf8(setting.value.as_ref()?).ok()?))
}

/// A key can have several values.
fn values(settings: &[Setting]) -> BTreeMap<&Key, Vec<&Option<Vec<u8>>>> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    settings.iter().for_each(|it| values.entry(&it.key).or_default().push(&it.value));
    values
}

fn text_of<'a>(settings: impl Iterator<Item = &'a Setting>) -> Vec<u8> {
    let (mut text, mut header) = (Vec::new(), None);
    for setting in settings {
        if header.replace(&setting.header) != Some(&setting.header) {
            text.extend([&setting.header[..], b"\n"].concat());
        }
        text.extend([b"\t", &setting.line[..], b"\n"].concat());
    }
    text
}
