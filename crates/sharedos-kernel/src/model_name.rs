//! The names that model providers accept, which must fit `[A-Za-z0-9_-]{1,64}`.

use sharedos_ports::{Digest, ShortName};

/// Marks a name that had to be changed. No name that passes unchanged holds it.
const HASHED: &str = "_-";
const MAX_LENGTH: usize = 64;

/// A dotted name as model providers accept it: `files_read` for `files.read`, and `git__git_log` for
/// `git.git_log` from the source `mcp`.
///
/// It depends on nothing else, so it is stable. A name stays readable only where it could be read
/// back in one way, and otherwise gains a hash, so no two collide.
pub fn model_name(name: &str, source: &ShortName) -> String {
    let separator = if *source == "mcp" { "__" } else { "_" };
    let joined = name.replacen('.', separator, 1);
    let is_unambiguous = match name.split_once('.') {
        Some((namespace, rest)) => {
            !namespace.contains('_') && (separator == "__" || !rest.starts_with('_'))
        }
        None => !name.contains('_'),
    };
    let fits = joined.len() <= MAX_LENGTH && joined.chars().all(is_plain);
    if is_unambiguous && fits && !joined.contains(HASHED) {
        return joined;
    }
    let start: String =
        joined.chars().map(|c| if is_plain(c) { c } else { '_' }).take(46).collect();
    format!("{start}{HASHED}{:.16}", Digest::of_bytes(name))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn every_name_fits_and_no_two_collide() {
        let mut names = vec![String::new()];
        for _ in 0..5 {
            let longer =
                names.iter().flat_map(|name| "a._-é".chars().map(move |c| format!("{name}{c}")));
            names = longer.chain([String::new()]).collect();
        }
        names.extend(["a", "b"].map(|last| format!("a.{}{last}", "x".repeat(70))));
        let [native, mcp] = ["native", "mcp"].map(ShortName::literal);
        let mut taken = HashMap::new();
        for name in names.iter().filter(|name| !name.is_empty()) {
            for shown in [model_name(name, &native), model_name(name, &mcp)] {
                assert!((1..=64).contains(&shown.len()) && shown.chars().all(is_plain), "{shown}");
                assert_eq!(*taken.entry(shown).or_insert(name), name);
            }
        }
        assert_eq!(model_name("files.read", &native), "files_read");
        assert_eq!(model_name("git.git_log", &mcp), "git__git_log");
    }
}
