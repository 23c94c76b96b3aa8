//! The names that clients see, which must fit `[A-Za-z0-9_-]{1,64}`.

use sharedos_ports::{Digest, ToolDefinition};

/// Marks a name that had to be changed. No name that passes unchanged holds it.
const HASHED: &str = "_-";

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// `files_read` for `files.read`, and `git__git_log` for the tool `git_log` of the server `git`.
pub(crate) fn of_tool(tool: &ToolDefinition) -> String {
    published(tool.name.as_str(), if tool.source == "mcp" { "__" } else { "_" })
}

#[cfg(any(feature = "upstream", test))]
pub(crate) fn of_prompt(server: &str, prompt: &str) -> String {
    published(&format!("{server}.{prompt}"), "__")
}

/// It depends on `name` alone, so it is stable. A name stays readable only where it could be read
/// back in one way, and otherwise gains a hash, so no two collide.
fn published(name: &str, separator: &str) -> String {
    let joined = name.replacen('.', separator, 1);
    let unambiguous = match name.split_once('.') {
        Some((namespace, rest)) => {
            !namespace.contains('_') && (separator == "__" || !rest.starts_with('_'))
        }
        None => !name.contains('_'),
    };
    if unambiguous && joined.len() <= 64 && joined.chars().all(is_plain) && !joined.contains(HASHED)
    {
        return joined;
    }
    let start: String =
        joined.chars().map(|c| if is_plain(c) { c } else { '_' }).take(46).collect();
    format!("{start}{HASHED}{:.16}", Digest::of_bytes(name))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn every_name_fits_and_no_two_collide() {
        let grow = |names: Vec<String>, _| {
            let longer =
                names.iter().flat_map(|name| "a._-é".chars().map(move |c| format!("{name}{c}")));
            longer.chain([String::new()]).collect()
        };
        let mut names = (0..5).fold(vec![String::new()], grow);
        names.extend(["a", "b"].map(|last| format!("a.{}{last}", "x".repeat(70))));
        let mut taken = HashMap::new();
        for name in names.iter().filter(|name| !name.is_empty()) {
            for shown in ["_", "__"].map(|separator| published(name, separator)) {
                assert!((1..=64).contains(&shown.len()) && shown.chars().all(is_plain), "{shown}");
                assert_eq!(*taken.entry(shown).or_insert(name), name);
            }
        }
        assert_eq!(
            [published("files.read", "_"), of_prompt("git", "git_log")],
            ["files_read", "git__git_log"]
        );
    }
}
