//! Compiling rules and labels, and refusing one that names something that does not exist.

use std::collections::{BTreeMap, BTreeSet};

use sharedos_admin::lookup::one_of;
use sharedos_files::Files;
use sharedos_policy::{DenyRule, DenyRules, LabelRule};
use sharedos_sandbox::shell;

use crate::error::{Error, Result};
use crate::tool::Tool;

/// The names that a rule may use. With any other it would silently protect nothing.
pub(crate) struct Vocabulary {
    /// The program's own, and those that any tenant may have.
    pub(crate) tools: BTreeSet<String>,
    /// By the namespace of their resources.
    actions: BTreeMap<String, BTreeSet<String>>,
}

impl Vocabulary {
    pub(crate) fn new(tools: &[Tool]) -> Self {
        let mut known = Self { tools: BTreeSet::new(), actions: BTreeMap::new() };
        let file_tools =
            Files::per_context(|_| Err("only the definitions are read".into())).tools();
        let definitions = tools.iter().map(Tool::definition);
        for tool in definitions.chain(file_tools.iter().map(|tool| tool.definition())) {
            for declared in tool.declared().chain(&tool.metadata.may_require) {
                known.add(
                    tool.name.as_str(),
                    declared.resource.namespace.as_str(),
                    declared.action.as_str(),
                );
            }
        }
        known.add("sharedos.escalate", "sharedos", "request");
        known.add(shell::TOOL, shell::NAMESPACE, shell::RUN);
        for action in [sharedos_net::CONNECT, sharedos_net::LISTEN] {
            known.add(shell::TOOL, sharedos_net::NAMESPACE, action);
        }
        for action in sharedos_net::REQUESTS {
            known.add(sharedos_net::TOOL, sharedos_net::NAMESPACE, action);
        }
        known
    }

    fn add(&mut self, tool: &str, namespace: &str, action: &str) {
        self.tools.insert(tool.to_owned());
        self.actions.entry(namespace.to_owned()).or_default().insert(action.to_owned());
    }

    /// The rules and the labels as a policy, unless there are none.
    pub(crate) fn compile(
        &self,
        rules: &[DenyRule],
        labels: &[LabelRule],
    ) -> Result<Option<DenyRules>> {
        if rules.is_empty() && labels.is_empty() {
            return Ok(None);
        }
        let compiled =
            DenyRules::with_labels(rules.to_vec(), labels.to_vec()).map_err(Error::invalid)?;
        for rule in rules.iter().chain(labels) {
            let checked = self.check(rule);
            checked.map_err(|error| Error::invalid(format!("in {:?}, {error}", rule.name)))?;
        }
        Ok(Some(compiled))
    }

    fn check(&self, rule: &DenyRule) -> sharedos_admin::Result {
        for tool in entries(&rule.tools).chain(entries(&rule.except_tools)) {
            one_of("tool", tool, &self.tools)?;
        }
        for namespace in entries(&rule.namespaces) {
            one_of(
                "tool namespace",
                namespace,
                self.tools.iter().flat_map(|it| it.split('.').next()),
            )?;
        }
        for pattern in entries(&rule.resources).chain(entries(&rule.except_resources)) {
            one_of("namespace", &namespace_of(pattern), self.actions.keys())?;
        }
        let named: Vec<_> = entries(&rule.resources).map(namespace_of).collect();
        let meant = self
            .actions
            .iter()
            .filter(|(namespace, _)| named.is_empty() || named.contains(namespace));
        let actions: Vec<_> =
            meant.flat_map(|(_, actions)| actions).map(String::as_str).chain(["*"]).collect();
        entries(&rule.actions).try_for_each(|action| one_of("action", action, &actions))
    }
}

fn entries(list: &Option<Vec<String>>) -> impl Iterator<Item = &str> {
    list.iter().flatten().map(|entry| entry.trim())
}

/// Only a built-in list names none, and every list is of files.
fn namespace_of(pattern: &str) -> String {
    pattern
        .split_once(":/")
        .map_or(sharedos_files::NAMESPACE, |(namespace, _)| namespace)
        .to_lowercase()
}
