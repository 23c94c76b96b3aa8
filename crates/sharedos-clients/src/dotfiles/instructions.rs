//! One file of instructions: the user's, what those import, and ours.
//!
//! Imports are written out, since the paths that they name are not there inside.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::user::Unread;
use super::{Dotfiles, MAX_BYTES, Places, User};

/// As many steps as Claude Code and Gemini CLI follow.
const MAX_IMPORT_DEPTH: usize = 5;

/// The text so far, and the real paths of the files in it.
#[derive(Default)]
struct Instructions {
    text: String,
    files: Vec<PathBuf>,
}

impl Dotfiles {
    pub(super) fn add_instructions(
        &mut self,
        places: &Places,
        settings: &Value,
        user: &User,
        notice: &str,
    ) {
        let Some(inside) = places.instructions.first() else { return };
        let mut usual = places.instructions.iter().map(|file| user.home.join(file));
        let usual = usual.find(|file| file.metadata().is_ok_and(|it| it.len() > 0));
        let mut sources = Vec::from_iter(usual);
        // Gemini CLI's settings can name further files, and so can opencode's.
        let mut listed = names_at(settings, "/instructions");
        listed.retain(|name| !is_in_the_project(name));
        for name in [names_at(settings, "/context/fileName"), listed].concat() {
            if name.contains(['*', '{']) || name.contains("://") {
                self.leave_out(
                    "a pattern or URL among `instructions`".into(),
                    "only files come in",
                );
            } else {
                sources.push(user.path_from(&user.home.join(inside), name));
            }
        }

        let mut instructions = Instructions::default();
        let depth = if places.has_imports { MAX_IMPORT_DEPTH } else { 0 };
        for source in sources {
            self.import(&mut instructions, user, &source, depth);
        }
        self.add_text(inside, instructions.text + notice);
    }

    /// Appends a file, and then those that it imports.
    fn import(&mut self, instructions: &mut Instructions, user: &User, file: &Path, depth: usize) {
        let read = || Ok::<_, Unread>((user.resolve(file)?, user.read(file)?.text()));
        let (real, text) = match read() {
            Ok((real, _)) if instructions.files.contains(&real) => return,
            Ok(_) if instructions.text.len() > MAX_BYTES => {
                return self.leave_out(user.name_of(file), "at most 64 MiB come in");
            }
            Ok(read) => read,
            Err(unread) => return self.note_unread(user.name_of(file), unread, true),
        };
        let name = user.name_of(file);
        if !instructions.files.is_empty() {
            instructions.text += &format!("Contents of {name}:\n\n");
        }
        instructions.files.push(real.clone());
        self.brought.push(name);

        let mut imported = Vec::new();
        let text = take_imports(&text, |name| {
            let beside = [file, &real].map(|file| user.path_from(file, name));
            let found = beside.into_iter().find(|path| depth > 0 && path.is_file());
            found.map(|path| imported.push(path)).is_some()
        });
        instructions.text += text.trim_end();
        instructions.text += "\n\n";
        for file in imported {
            self.import(instructions, user, &file, depth - 1);
        }
    }
}

/// Whether opencode looks for this entry of its `instructions` from the project, as it can inside.
pub(super) fn is_in_the_project(name: &str) -> bool {
    !name.starts_with(['/', '~']) && !["://", "{env:", "{file:"].iter().any(|it| name.contains(it))
}

fn names_at<'a>(settings: &'a Value, pointer: &str) -> Vec<&'a str> {
    match settings.pointer(pointer) {
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.and_then(Value::as_str)),
    }
}

/// Offers `take` the name in each word `@name` outside code, and removes the `@` of those it takes.
fn take_imports(text: &str, mut take: impl FnMut(&str) -> bool) -> String {
    let mut rest = String::new();
    let mut is_in_block = false;
    for line in text.split_inclusive('\n') {
        is_in_block ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        let mut is_in_span = false;
        for word in line.split_inclusive(char::is_whitespace) {
            let import = word.strip_prefix('@').filter(|_| !is_in_block && !is_in_span);
            let is_after_name = |c: char| c.is_whitespace() || ".,;:)".contains(c);
            rest += import.filter(|it| take(it.trim_end_matches(is_after_name))).unwrap_or(word);
            is_in_span ^= word.matches('`').count() % 2 == 1;
        }
    }
    rest
}
