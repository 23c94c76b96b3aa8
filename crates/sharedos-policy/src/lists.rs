//! The built-in lists, which a rule names as in `@secrets`.
//!
//! Each line of a list is a pattern for files at any depth. A blank line ends a group, and a line
//! that starts with `!` is an exception to its own group alone.

use serde::Serialize;

pub(crate) const GIT_PROGRAMS: &str = "@git-programs";

const LISTS: [(&str, &str); 5] = [
    ("@secrets", include_str!("../lists/secrets.txt")),
    ("@agent-settings", include_str!("../lists/agent-settings.txt")),
    ("@automation", include_str!("../lists/automation.txt")),
    (GIT_PROGRAMS, include_str!("../lists/git-programs.txt")),
    ("@caches", include_str!("../lists/caches.txt")),
];

/// The exceptions that the line `!@dependencies` stands for.
const DEPENDENCIES: &str = include_str!("../lists/dependencies.txt");

/// Patterns that share their exceptions.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Group {
    pub(crate) resources: Vec<String>,
    pub(crate) exceptions: Vec<String>,
}

/// Whether an entry of `resources` is meant as a list's name, and not as a pattern.
pub(crate) fn is_name(entry: &str) -> bool {
    entry.trim().starts_with('@') && !entry.contains(":/")
}

pub(crate) fn groups(name: &str) -> Result<Vec<Group>, String> {
    let Some((_, text)) = LISTS.iter().find(|(known, _)| *known == name.trim()) else {
        let known = LISTS.map(|(known, _)| known).join(", ");
        return Err(format!("there is no such list; the lists are {known}"));
    };
    let lines: Vec<&str> = without_comments(text).collect();
    Ok(lines.split(|line| line.is_empty()).map(group).collect())
}

fn group(lines: &[&str]) -> Group {
    let mut group = Group::default();
    for line in lines {
        match line.strip_prefix('!') {
            Some("@dependencies") => {
                group.exceptions.extend(without_comments(DEPENDENCIES).map(at_any_depth));
            }
            Some(exception) => group.exceptions.push(at_any_depth(exception)),
            None => group.resources.push(at_any_depth(line)),
        }
    }
    group
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with('#'))
}

fn at_any_depth(line: &str) -> String {
    format!("files:/**/{line}")
}
