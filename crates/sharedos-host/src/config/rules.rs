//! Compiling the deny rules and the labels, and refusing one that names something that does not exist.

use std::fmt::Display;
use std::path::Path;

use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_policy::{DenyRule, DenyRules, LabelRule};
use toml::Spanned;

use super::settings::Settings;
use super::vocabulary::check_kind_of_ref;

/// The rules of a configuration, with the text that a mistake's line is looked up in.
pub(super) struct WrittenRules<'a> {
    pub(super) settings: &'a Settings,
    pub(super) file: &'a Path,
    pub(super) text: &'a str,
    pub(super) rules: &'a [Spanned<DenyRule>],
    pub(super) labels: &'a [Spanned<LabelRule>],
}

impl WrittenRules<'_> {
    /// Puts the rule for the host's own files before the written ones, and the `personal` ones last.
    pub(super) fn compile(&self, personal: &WrittenRules) -> Result<DenyRules> {
        let mut all = Vec::from_iter(self.settings.own_files_rule());
        let first_written = all.len();
        all.extend(self.rules.iter().chain(personal.rules).map(|rule| rule.get_ref().clone()));
        let labels = self.labels.iter().map(|label| label.get_ref().clone());

        DenyRules::with_labels(all, labels).map_err(|error| {
            let at_fault = if error.is_label {
                self.labels.get(error.index).map(|label| (self, label))
            } else {
                let layers = [self, personal].into_iter();
                let mut rules = layers.flat_map(|it| it.rules.iter().map(move |rule| (it, rule)));
                error.index.checked_sub(first_written).and_then(|index| rules.nth(index))
            };
            match at_fault {
                Some((layer, rule)) => {
                    layer.mistake(rule, error.value.as_deref().unwrap_or(error.key), &error)
                }
                None => Error::invalid(format!(
                    "move the configuration and the store to a plainer path: {error}"
                )),
            }
        })
    }

    pub(super) fn check_all_names(&self) -> Result {
        self.rules.iter().chain(self.labels).try_for_each(|rule| self.check_names(rule))
    }

    pub(super) fn check_server_tools(&self, server: &str, tools: &[String]) -> Result {
        let known: Vec<_> = tools.iter().map(|tool| format!("{server}.{tool}")).collect();
        let folder = format!("{server}:/tools/");
        for rule in self.rules.iter().chain(self.labels) {
            let check = |entry: &str, tool: &str| {
                one_of("tool", tool, &known).map_err(|problem| self.mistake(rule, entry, problem))
            };
            for entry in named_tools(rule.get_ref()) {
                if entry.split_once('.').is_some_and(|(namespace, _)| namespace == server) {
                    check(entry, entry)?;
                }
            }
            for entry in entries(&rule.get_ref().resources) {
                if let Some(tool) = entry.strip_prefix(&folder).filter(|tool| is_literal(tool)) {
                    check(entry, &format!("{server}.{tool}"))?;
                }
            }
        }
        Ok(())
    }

    fn check_names(&self, written: &Spanned<DenyRule>) -> Result {
        let rule = written.get_ref();
        let in_entry = |entry| move |problem: Error| self.mistake(written, entry, problem);

        for tool in named_tools(rule) {
            self.check_tool(tool).map_err(in_entry(tool))?;
        }
        for namespace in entries(&rule.namespaces) {
            one_of("tool namespace", namespace, self.settings.tool_namespaces())
                .map_err(in_entry(namespace))?;
        }

        let mut actions = vec!["*"];
        for pattern in entries(&rule.resources) {
            actions.extend(self.actions_on(pattern).map_err(in_entry(pattern))?);
        }
        for pattern in entries(&rule.except_resources) {
            self.actions_on(pattern).map_err(in_entry(pattern))?;
        }
        if rule.resources.is_none() {
            for namespace in self.settings.resource_namespaces() {
                actions.extend(self.settings.actions_at(namespace, None)?);
            }
        }
        for action in entries(&rule.actions) {
            one_of("action", action, &actions).map_err(in_entry(action))?;
        }
        Ok(())
    }

    fn check_tool(&self, tool: &str) -> Result {
        let servers = &self.settings.servers;
        let bare_name = match tool.split_once('.') {
            // A server's own names are checked when it is trusted, since it may be down.
            Some((server, _)) if servers.contains_key(server) => return Ok(()),
            Some((_, bare_name)) => bare_name,
            None => tool,
        };
        let mut known: Vec<_> = self.settings.built_in_tools().map(String::from).collect();
        known.extend(servers.keys().map(|server| format!("{server}.{bare_name}")));
        one_of("tool", tool, known)
    }

    /// The actions that exist on what a well-formed pattern or a built-in list matches.
    fn actions_on(&self, pattern: &str) -> Result<Vec<&str>> {
        // Only a list has no namespace, and every list is of files.
        let (namespace, path) = pattern.split_once(":/").unwrap_or((sharedos_files::NAMESPACE, ""));
        let first_segment = path.split('/').next().filter(|it| *it != "." && is_literal(it));
        let first_segment = first_segment.map(str::to_lowercase);
        let namespace = namespace.to_lowercase();
        let actions = self.settings.actions_at(&namespace, first_segment.as_deref())?;
        let mut segments = path.split('/').filter(|it| !matches!(*it, "" | "."));
        if let (Some(first), Some(second)) = (segments.next(), segments.next())
            && first != "**"
            && is_literal(second)
        {
            match namespace.as_str() {
                sharedos_net::NAMESPACE => sharedos_net::check_port(first, second)
                    .map_err(|error| Error::invalid(error.problem()))?,
                sharedos_net::remotes::NAMESPACE => {
                    check_kind_of_ref(first, &second.to_lowercase())?
                }
                _ => {}
            }
        }
        Ok(actions)
    }

    /// An error that names the line of `entry` in `rule`.
    fn mistake(&self, rule: &Spanned<DenyRule>, entry: &str, problem: impl Display) -> Error {
        let start = rule.span().start;
        let rest = self.text.get(start..).unwrap_or_default();
        let offset = rest.find(&format!("\"{entry}\"")).or(rest.find(entry)).unwrap_or(0);
        Error::at_line(self.file, self.text, start + offset, problem)
    }
}

fn entries(list: &Option<Vec<String>>) -> impl Iterator<Item = &str> {
    list.iter().flatten().map(|entry| entry.trim())
}

fn named_tools(rule: &DenyRule) -> impl Iterator<Item = &str> {
    entries(&rule.tools).chain(entries(&rule.except_tools))
}

/// Whether this part of a pattern matches exactly one name.
fn is_literal(part: &str) -> bool {
    !part.is_empty() && !part.contains(['*', '?', '[', '{'])
}
