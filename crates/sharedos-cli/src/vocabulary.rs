//! The names that mean something to this host. A grant or rule that uses any other would silently
//! do nothing, so it is refused with the nearest spelling.

use sharedos_ports::{Action, Capability, Namespace, ResourcePath, ResourceRef, Scope, ToolName};

use crate::config::Settings;
use crate::show;

const READ: [&str; 5] = ["list", "stat", "read", "search", "grep"];
const WRITE: [&str; 4] = ["create", "replace", "append", "delete"];

/// The actions of a resource namespace, by the first segment of the paths that they apply to.
type Places = &'static [(&'static str, &'static [&'static str])];

const MAIL: &[&str] = &["send", "receive"];
const MESSAGING: Places = &[("agent", MAIL), ("human", MAIL), ("group", MAIL), ("service", MAIL)];
const OWN: Places = &[("escalation", &["request"]), ("namespaces", &["manage"])];
const SERVER: Places = &[("tools", &["call"]), ("resources", &["read"]), ("prompts", &["get"])];

/// Fails unless `name` is one of `known`.
pub(crate) fn one_of(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item: AsRef<str>>,
) -> Result<(), String> {
    let known: Vec<_> = known.into_iter().map(|it| it.as_ref().to_owned()).collect();
    match nearest(name, &known) {
        Some(nearest) if nearest == name => Ok(()),
        Some(nearest) => Err(format!("there is no {what} {name:?}; the nearest is {nearest:?}")),
        None => Err(format!("there is no {what} {name:?}")),
    }
}

pub(crate) fn nearest<'a>(name: &str, known: &'a [String]) -> Option<&'a str> {
    let typed: String = name.to_lowercase().chars().take(256).collect();
    let distance = |known: &&String| {
        (*known != name, strsim::damerau_levenshtein(&typed, &known.to_lowercase()))
    };
    known.iter().min_by_key(distance).map(String::as_str)
}

/// A comma list, with `@read` and `@write` spelled out.
pub(crate) fn actions(list: &str) -> Result<Vec<Action>, String> {
    let mut actions = Vec::new();
    for word in list.split(',').map(str::trim) {
        let words = match word {
            "@read" => &READ[..],
            "@write" => &WRITE[..],
            _ if word.starts_with('@') => {
                one_of("group of actions", word, ["@read", "@write"]).map(|()| &[][..])?
            }
            _ => &[word][..],
        };
        for word in words {
            let action = Action::new(word).map_err(|error| error.to_string())?;
            actions.extend((!actions.contains(&action)).then_some(action));
        }
    }
    Ok(actions)
}

/// The tool through which `action` is usually done to `resource`, and its namespace.
pub(crate) fn usual_tool(resource: &ResourceRef, action: &Action) -> Option<(ToolName, Namespace)> {
    let (namespace, tool) = match (resource.namespace.as_str(), &*resource.path) {
        ("files", _) => ("files", action.as_str()),
        ("sharedos.messaging", _) => ("messages", action.as_str()),
        (server, [folder, tool]) if *folder == "tools" => (server, tool.as_str()),
        _ => return None,
    };
    Some((format!("{namespace}.{tool}").parse().ok()?, namespace.parse().ok()?))
}

impl Settings {
    fn configured(&self) -> impl Iterator<Item = &str> {
        self.root.iter().map(|_| "files").chain(self.servers.keys().map(String::as_str))
    }

    pub(crate) fn tool_namespaces(&self) -> impl Iterator<Item = &str> {
        self.configured().chain(["messages", "sharedos"])
    }

    pub(crate) fn resource_namespaces(&self) -> impl Iterator<Item = &str> {
        self.configured().chain(["sharedos.messaging", "sharedos"])
    }

    pub(crate) fn own_tools(&self) -> Vec<String> {
        let files =
            READ.iter().chain(&WRITE).chain(&["edit", "move"]).filter(|_| self.root.is_some());
        let others = ["messages.send", "messages.receive", "sharedos.escalate"].map(String::from);
        files.map(|action| format!("files.{action}")).chain(others).collect()
    }

    /// The actions that exist in `namespace`, at or below a path that starts with `first`.
    pub(crate) fn actions_at(
        &self,
        namespace: &str,
        first: Option<&str>,
    ) -> Result<Vec<&'static str>, String> {
        one_of("namespace", namespace, self.resource_namespaces())?;
        let places = match namespace {
            "files" => return Ok([&READ[..], &WRITE].concat()),
            "sharedos" => OWN,
            "sharedos.messaging" => MESSAGING,
            _ => SERVER,
        };
        if let Some(first) = first {
            let known = places.iter().map(|(place, _)| format!("{namespace}:/{place}"));
            one_of("resource", &format!("{namespace}:/{first}"), known)?;
        }
        let here = places.iter().filter(|(place, _)| first.is_none_or(|first| first == *place));
        Ok(here.flat_map(|(_, actions)| actions.iter().copied()).collect())
    }

    /// A warning, if `capability` covers a server's tool whose arguments nothing checks.
    pub(crate) fn breadth(
        &self,
        Capability { actions, resource, .. }: &Capability,
    ) -> Option<String> {
        let table = self.servers.get(resource.namespace.as_str())?.requires.as_ref();
        let on_tools = resource.path.first().is_none_or(|first| *first == "tools")
            && actions.iter().any(|it| *it == "call" || *it == "*");
        let covered =
            |tool: &&String| resource.path.get(1).is_none_or(|named| *named == tool.as_str());
        let unbound = table.is_none_or(|table| {
            table.iter().any(|(tool, bound)| covered(&tool) && bound.is_empty())
        });
        (on_tools && unbound).then(|| format!("a grant on {resource} allows all that a tool there can do; no rule on files applies to one without bindings in `requires`"))
    }

    /// Fails if `capability` could allow nothing, or not what it seems to.
    pub(crate) fn check_capability(
        &self,
        Capability { actions, resource, scope }: &Capability,
    ) -> Result<(), String> {
        let at = |path: &[_]| {
            ResourceRef::new(
                resource.namespace.clone(),
                ResourcePath::new(path).unwrap_or_default(),
            )
        };
        let root = self.root.as_ref().filter(|_| resource.namespace == "files");
        let on_disk = root.map(|root| root.join(show::list(resource.path.iter(), "/")));
        let exists = on_disk.is_some_and(|path| path.symlink_metadata().is_ok());

        let is_glob =
            |text: &str| text.contains(['*', '?']) || (text.contains('{') && text.contains(','));
        if let Some(depth) =
            resource.path.iter().position(|it| is_glob(it.as_str())).filter(|_| !exists)
        {
            let above = at(resource.path.get(..depth).unwrap_or_default());
            return Err(format!(
                "a grant takes no pattern; it covers all below its path, so write {above}"
            ));
        }
        let absolute = resource.path.to_string();
        if let Some(below) = root
            .and_then(|root| std::path::Path::new(&absolute).strip_prefix(root).ok())
            .filter(|_| !exists && root.is_some_and(|root| root.parent().is_some()))
        {
            return Err(format!(
                "paths start at the file root, so write files:/{}",
                below.display()
            ));
        }
        let known =
            self.actions_at(resource.namespace.as_str(), resource.path.first().map(AsRef::as_ref))?;
        for action in actions.iter().filter(|action| **action != Action::ANY) {
            one_of("action", action.as_str(), &known)
                .map_err(|problem| format!("on {resource} {problem}"))?;
        }
        let needs_subtree = actions.iter().all(|action| *action == "search" || *action == "grep");
        match needs_subtree && *scope == Scope::Exact {
            true => {
                Err("`search` and `grep` look below a path, so they cannot be exact".to_owned())
            }
            false => Ok(()),
        }
    }
}
