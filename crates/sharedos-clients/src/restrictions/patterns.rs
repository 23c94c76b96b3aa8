//! From the clients' patterns to those of a deny rule.

use std::path::Path;

use super::{Conditions, Surroundings};
use crate::Client;

pub(super) const ANY_ACTION: &[&str] = &[];
pub(super) const CHANGES: &[&str] = &["create", "replace", "append", "delete"];

/// People deny these to keep a model's attention off them. A rule would bind git, the build and the
/// tests too, which cannot do without them.
const TOOLS_FOLDERS: [&str; 6] = [".git", ".venv", "__pycache__", "node_modules", "target", "venv"];

impl Surroundings {
    /// The resource pattern for `glob` below `base`, unless it lies outside the root.
    pub(super) fn file_pattern(&self, base: &Path, glob: &str) -> Option<String> {
        let base = base.canonicalize().unwrap_or_else(|_| base.to_owned());
        let mut segments = Vec::new();
        for segment in base.to_str()?.split('/').map(literal).chain(glob.split('/').map(braceless))
        {
            match segment.as_str() {
                "" | "." => {}
                ".." => _ = segments.pop(),
                _ => segments.push(segment),
            }
        }
        let mut rest = segments.as_slice();
        for name in self.root.as_ref()?.to_str()?.split('/').filter(|name| !name.is_empty()) {
            match rest.split_first()? {
                (first, _) if first == "**" => break,
                (first, others) if *first == literal(name) || matches(first, name) => rest = others,
                _ => return None,
            }
        }
        Some(format!("files:/{}", rest.join("/")))
    }

    /// A rule on the tools of the gateway's servers. `select` is given a server's name in the client,
    /// and returns the patterns of the tools that are meant and of those among them that are spared.
    pub(super) fn tools(
        &self,
        select: impl Fn(&str) -> (Vec<String>, Vec<String>),
    ) -> Option<Conditions> {
        let mut rule = Conditions::default();
        for (in_client, server) in &self.servers {
            let (mut meant, spared) = select(in_client);
            meant.retain(|tool| !spared.iter().any(|spared| spared == "*" || spared == tool));
            if !meant.is_empty() {
                let resource = |tool: &String| format!("{server}:/tools/{}", tool_pattern(tool));
                rule.resources.extend(meant.iter().map(resource));
                rule.except_resources.extend(spared.iter().map(resource));
            }
        }
        (!rule.resources.is_empty()).then_some(rule)
    }
}

/// A rule on the files that `pattern` matches, unless it would stop all work in the project.
pub(super) fn files(
    pattern: String,
    mut except_resources: Vec<String>,
    actions: &'static [&'static str],
) -> Option<Conditions> {
    let path = pattern.strip_prefix("files:/")?;
    let is_everything = path.chars().all(|it| matches!(it, '*' | '/'));
    let is_for_tools = path.split('/').any(|name| TOOLS_FOLDERS.contains(&name));
    if is_everything || is_for_tools || except_resources.contains(&pattern) {
        return None;
    }
    if path.starts_with("**/") {
        except_resources.push(format!("files:/**/{{{}}}/**", TOOLS_FOLDERS.join(",")));
    }
    Some(Conditions { resources: vec![pattern], except_resources, actions })
}

/// A rule on the hosts that `pattern` matches, unless the client itself needs one of them.
pub(super) fn hosts(pattern: &str, client: Client) -> Option<Conditions> {
    let pattern = pattern.trim().trim_end_matches('.').to_ascii_lowercase();
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "*.-_".contains(it);
    let is_needed = client.hosts().iter().any(|host| matches(&pattern, host));
    (!pattern.is_empty() && pattern.chars().all(is_plain) && !is_needed).then(|| Conditions {
        resources: vec![format!("net:/{}", single_stars(&pattern))],
        ..Conditions::default()
    })
}

/// What must follow `prefix` for the whole to match `pattern`, in which `*` and `?` are wildcards.
pub(super) fn after(prefix: &str, pattern: &str) -> Vec<String> {
    let pattern = single_stars(pattern);
    let mut rests = vec![pattern.as_str()];
    for letter in prefix.chars() {
        let mut next = Vec::new();
        for rest in rests {
            if rest.starts_with('*') {
                next.push(rest);
            }
            next.extend(rest.trim_start_matches('*').strip_prefix([letter, '?']));
        }
        next.sort_unstable();
        next.dedup();
        rests = next;
    }
    rests.into_iter().filter(|rest| !rest.is_empty()).map(String::from).collect()
}

pub(super) fn matches(pattern: &str, text: &str) -> bool {
    // No name holds the mark, so it is all that is left where the pattern has taken in the text.
    after(text, &format!("{pattern}\0")).iter().any(|rest| rest.trim_start_matches('*') == "\0")
}

/// A server's name as the clients put it into the names of its tools.
pub(super) fn in_tool_names(server: &str) -> String {
    server.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
}

/// Most clients show the dot in a tool's name as `_`. A rule knows a `/` as `%2F`.
fn tool_pattern(tool: &str) -> String {
    braceless(&single_stars(tool.trim()).replace('[', "[[]"))
        .replace('_', "{_,.,%2F}")
        .replace('/', "%2F")
}

fn single_stars(pattern: &str) -> String {
    let mut letters: Vec<char> = pattern.chars().collect();
    letters.dedup_by(|one, other| (*one, *other) == ('*', '*'));
    letters.into_iter().collect()
}

/// A segment of a client's glob. There braces are text, and `**` beside other letters is `*`.
fn braceless(segment: &str) -> String {
    let segment = if segment == "**" { segment.to_owned() } else { single_stars(segment) };
    let mut letters = segment.chars();
    let mut pattern = String::new();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => pattern.extend(letters.next().map(|escaped| literal(&escaped.to_string()))),
            '{' | '}' => pattern.extend(['[', letter, ']']),
            _ => pattern.push(letter),
        }
    }
    pattern
}

/// The pattern that matches `name` alone.
fn literal(name: &str) -> String {
    let escaped = |it| if "*?[{}".contains(it) { format!("[{it}]") } else { String::from(it) };
    name.chars().map(escaped).collect()
}
