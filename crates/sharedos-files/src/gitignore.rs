//! Reads a `.gitignore`.

use std::io::{BufRead, Read};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::text;

pub(crate) const MAX_BYTES: u64 = 1 << 20;

/// The rules in a `.gitignore`. They match paths that start at its folder.
pub(crate) fn rules_in(file: impl Read) -> Gitignore {
    let mut rules = GitignoreBuilder::new(".");
    for line in text::reader(file.take(MAX_BYTES)).split(b'\n').map_while(Result::ok) {
        drop(rules.add_line(None, String::from_utf8_lossy(&line).trim_end_matches('\r')));
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
