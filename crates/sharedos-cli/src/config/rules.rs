//! The deny rules: those that the operator wrote, and the one that they cannot remove.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sharedos_policy::{DenyRule, DenyRules};
use toml::Spanned;

use super::{Config, Settings, Storage, located, state};
use crate::failure::{Failure, Result, usage};
use crate::vocabulary::one_of;

fn in_rule(
    settings: &Settings,
    text: &str,
    rule: &Spanned<DenyRule>,
    entry: &str,
    problem: impl ToString,
) -> Failure {
    let start = rule.span().start;
    let offset =
        text.get(start..).and_then(|rest| rest.find(&format!("\"{entry}\"")).or(rest.find(entry)));
    located(&settings.file, text, start + offset.unwrap_or(0)..start, problem)
}

pub(super) fn compile(
    settings: &Settings,
    text: &str,
    written: &[Spanned<DenyRule>],
) -> Result<DenyRules> {
    let patterns: Vec<_> =
        settings.own_files().iter().filter_map(|path| settings.pattern_for(path)).collect();
    let own =
        (!patterns.is_empty()).then(|| DenyRule::new("sharedos-own-files").resources(patterns));
    let first = own.iter().count();
    let rules =
        DenyRules::new(own.into_iter().chain(written.iter().map(|rule| rule.get_ref().clone())));
    let rules = rules.map_err(|error| {
        match error.index.checked_sub(first).and_then(|n| written.get(n)) {
            Some(rule) => {
                in_rule(settings, text, rule, error.value.as_deref().unwrap_or(error.key), &error)
            }
            None => {
                usage(format!("move the configuration and the store to a plainer path: {error}"))
            }
        }
    })?;
    for rule in written {
        settings
            .check_names(rule.get_ref())
            .map_err(|(entry, problem)| in_rule(settings, text, rule, entry, problem))?;
    }
    Ok(rules)
}

fn entries(list: &Option<Vec<String>>) -> impl Iterator<Item = &str> {
    list.iter().flatten().map(|entry| entry.trim())
}

fn tools(rule: &DenyRule) -> impl Iterator<Item = &str> {
    entries(&rule.tools).chain(entries(&rule.except_tools))
}

/// Where `path` is, once the links above it are followed. It need not exist.
fn real(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => {
            folder.canonicalize().unwrap_or_else(|_| real(folder)).join(name)
        }
        _ => path.to_owned(),
    }
}

/// Every link that is followed on the way to one of `paths`.
fn links_to(mut paths: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let mut links = BTreeSet::new();
    while let Some(path) = paths.pop() {
        for link in path.ancestors().map(real) {
            if let (Ok(target), Some(folder)) = (link.read_link(), link.parent())
                && links.insert(link.clone())
            {
                paths.push(folder.join(target));
            }
        }
    }
    links
}

impl Settings {
    /// The configuration, the store with its journals, and the record of what is trusted.
    pub(crate) fn own_files(&self) -> Vec<PathBuf> {
        let both = |path: &Path| [real(path), path.canonicalize().unwrap_or_else(|_| real(path))];
        let (mut named, mut paths) = (vec![self.file.clone()], Vec::new());
        named.extend(state::folder());
        if let Storage::File(store) = &self.store {
            named.push(store.clone());
            for store in both(store) {
                let journal = |end| format!("{}{end}", store.display()).into();
                paths.extend(["-wal", "-shm", "-journal"].map(journal));
            }
            paths.extend(store.parent().filter(|folder| folder.ends_with(".sharedos")).map(real));
        }
        paths.extend(named.iter().flat_map(|path| both(path)));
        // Removing one of these would detach it.
        paths.extend(links_to(named));
        paths.sort();
        paths.dedup();
        paths
    }

    fn pattern_for(&self, path: &Path) -> Option<String> {
        let root = self.root.as_ref()?;
        let below =
            if root.starts_with(path) { "" } else { path.strip_prefix(root).ok()?.to_str()? };
        let literal = |c: char| if "*?[]{}".contains(c) { format!("[{c}]") } else { c.into() };
        Some(format!("files:/{}", below.chars().map(literal).collect::<String>()))
    }

    /// The actions that exist on what a well-formed pattern or a built-in list matches.
    fn actions_on(&self, entry: &str) -> std::result::Result<Vec<&'static str>, String> {
        // Only a list has no namespace, and every list is of files.
        let (namespace, path) = entry.split_once(":/").unwrap_or(("files", ""));
        let is_name = |it: &&str| !matches!(*it, "" | ".") && !it.contains(['*', '?', '[', '{']);
        let first = path.split('/').next().filter(is_name).map(str::to_lowercase);
        self.actions_at(&namespace.to_lowercase(), first.as_deref())
    }

    /// The entry that names nothing, and what it may have meant.
    fn check_names<'a>(&self, rule: &'a DenyRule) -> std::result::Result<(), (&'a str, String)> {
        for tool in tools(rule) {
            // A server's own names are checked by `trust`, since it may be down.
            let served =
                tool.split_once('.').is_some_and(|(server, _)| self.servers.contains_key(server));
            let bare = tool.split_once('.').map_or(tool, |(_, bare)| bare);
            let known = self
                .own_tools()
                .into_iter()
                .chain(self.servers.keys().map(|server| format!("{server}.{bare}")));
            one_of("tool", tool, known)
                .or_else(|problem| served.then_some(()).ok_or((tool, problem)))?;
        }
        for namespace in entries(&rule.namespaces) {
            one_of("tool namespace", namespace, self.tool_namespaces())
                .map_err(|e| (namespace, e))?;
        }
        let mut actions = vec!["*"];
        for entry in entries(&rule.resources) {
            actions.extend(self.actions_on(entry).map_err(|problem| (entry, problem))?);
        }
        for entry in entries(&rule.except_resources) {
            self.actions_on(entry).map_err(|problem| (entry, problem))?;
        }
        if rule.resources.is_none() {
            actions.extend(
                self.resource_namespaces().flat_map(|it| self.actions_at(it, None)).flatten(),
            );
        }
        entries(&rule.actions)
            .try_for_each(|action| one_of("action", action, &actions).map_err(|e| (action, e)))
    }
}

impl Config {
    /// Checks the rules that name a tool of `server` against those that it has.
    pub(crate) fn check_server_tools(&self, server: &str, known: &[String]) -> Result {
        let known = || known.iter().map(|tool| format!("{server}.{tool}"));
        let (prefix, folder) = (format!("{server}."), format!("{server}:/tools/"));
        for rule in &self.written {
            let named = tools(rule.get_ref())
                .filter_map(|entry| Some((entry, entry.strip_prefix(&prefix)?)));
            let placed = entries(&rule.get_ref().resources)
                .filter_map(|entry| Some((entry, entry.strip_prefix(&folder)?)));
            for (entry, tool) in named.chain(
                placed.filter(|(_, tool)| !tool.is_empty() && !tool.contains(['*', '?', '[', '{'])),
            ) {
                one_of("tool", &format!("{prefix}{tool}"), known())
                    .map_err(|problem| in_rule(&self.settings, &self.text, rule, entry, problem))?;
            }
        }
        Ok(())
    }
}
