//! The names that mean something to this host. A grant or rule that uses any other would silently
//! do nothing, so it is refused with the nearest spelling.

use std::collections::BTreeMap;
use std::path::Path;

use sharedos_admin::lookup::one_of;
use sharedos_admin::text::list;
use sharedos_admin::{Error, Result};
use sharedos_mcp::Template;
use sharedos_net::remotes;
use sharedos_ports::{Action, Capability, ResourcePath, ResourceRef, Scope};
use sharedos_sandbox::shell;

use super::binding::Binding;
use super::built_in::{self, DECLARED, NAMESPACES_OF_THE_SANDBOX};
use super::settings::{ServerSettings, Settings};
use crate::warning::Warning;

/// The first segment of some paths, and the actions that exist there.
type Branch = (&'static str, Vec<&'static str>);

fn branches_in(namespace: &str) -> Vec<Branch> {
    let of_tools = built_in::actions(|declared| declared.namespace == namespace);
    match namespace {
        "sharedos" => vec![("escalation", of_tools), ("namespaces", vec!["manage"])],
        "sharedos.messaging" => {
            ["agent", "human", "group", "service"].map(|kind| (kind, of_tools.clone())).into()
        }
        _server => {
            vec![
                ("tools", vec!["call"]),
                ("resources", vec!["read"]),
                ("prompts", vec!["get"]),
                ("client", vec!["relay"]),
            ]
        }
    }
}

impl Settings {
    fn configured_namespaces(&self) -> impl Iterator<Item = &str> {
        let files = self.root.is_some().then_some(sharedos_files::NAMESPACE);
        files.into_iter().chain(self.servers.keys().map(String::as_str))
    }

    pub(crate) fn tool_namespaces(&self) -> impl Iterator<Item = &str> {
        self.configured_namespaces().chain(["messages", "sharedos", shell::NAMESPACE])
    }

    pub(super) fn resource_namespaces(&self) -> impl Iterator<Item = &str> {
        let bound = self.templates().map(|(template, _)| template.namespace().as_str());
        let built_in =
            ["sharedos.messaging", "sharedos"].into_iter().chain(NAMESPACES_OF_THE_SANDBOX);
        self.configured_namespaces().chain(built_in).chain(bound)
    }

    /// The resources that servers' arguments are bound to, each with its action.
    fn templates(&self) -> impl Iterator<Item = (&Template, &Action)> {
        let bindings = self.servers.values().flat_map(ServerSettings::bindings);
        bindings.filter_map(|binding| Some((binding.template.as_ref()?, &binding.action)))
    }

    fn templates_in(&self, namespace: &str) -> Vec<(&Template, &Action)> {
        self.templates()
            .filter(|(template, _)| template.namespace().as_str() == namespace)
            .collect()
    }

    pub(super) fn built_in_tools(&self) -> impl Iterator<Item = &str> {
        DECLARED
            .iter()
            .filter(|declared| {
                declared.namespace != sharedos_files::NAMESPACE || self.root.is_some()
            })
            .map(|declared| declared.tool.as_str())
    }

    /// The actions that exist in `namespace`, at or below a path that starts with `first_segment`.
    pub(super) fn actions_at(
        &self,
        namespace: &str,
        first_segment: Option<&str>,
    ) -> Result<Vec<&str>> {
        one_of("namespace", namespace, self.resource_namespaces())?;
        match (namespace, first_segment) {
            (shell::NAMESPACE, Some(first)) => shell::check_path(&ResourcePath::new([first])?),
            (sharedos_net::NAMESPACE, Some(host)) => sharedos_net::check_host(host),
            _ => Ok(()),
        }
        .map_err(|error| Error::invalid(error.problem()))?;
        match (namespace, first_segment) {
            (sharedos_net::SECRETS, Some(name)) => {
                check_is_among("secret", name, &self.secrets, "sharedos secret add")?;
            }
            (remotes::NAMESPACE, Some(name)) => {
                check_is_among("remote", name, &self.remotes, "sharedos connect")?;
            }
            _ => {}
        }
        if namespace == sharedos_files::NAMESPACE || NAMESPACES_OF_THE_SANDBOX.contains(&namespace)
        {
            let mut actions = built_in::actions(|declared| declared.namespace == namespace);
            // No tool declares it, which keeps it out of `@write`.
            actions.extend((namespace == sharedos_files::NAMESPACE).then_some("discard"));
            return Ok(actions);
        }
        let bound = self.templates_in(namespace);
        if !bound.is_empty() {
            return Ok(bound.into_iter().map(|(_, action)| action.as_str()).collect());
        }
        let mut branches = branches_in(namespace);
        if let Some(first) = first_segment {
            let known = branches.iter().map(|(segment, _)| format!("{namespace}:/{segment}"));
            one_of("resource", &format!("{namespace}:/{first}"), known)?;
            branches.retain(|(segment, _)| *segment == first);
        }
        Ok(branches.into_iter().flat_map(|(_, actions)| actions).collect())
    }

    /// Whether some call that needs `namespace` states an amount. Only a binding makes one do so.
    pub(crate) fn has_amounts_in(&self, namespace: &str) -> bool {
        let is_in_namespace = |binding: &Binding| match &binding.template {
            Some(template) => template.namespace().as_str() == namespace,
            None => namespace == sharedos_files::NAMESPACE,
        };
        self.servers.iter().any(|(name, server)| {
            server.requires.iter().flat_map(|table| table.values()).any(|bindings| {
                bindings.iter().any(|binding| binding.has_amount)
                    && (name == namespace || bindings.iter().any(is_in_namespace))
            })
        })
    }

    /// Whether `capability` covers a tool that spends an amount, or what it spends one on.
    pub(crate) fn reaches_an_amount(&self, capability: &Capability) -> bool {
        let ResourceRef { namespace, path, .. } = &capability.resource;
        let Some(server) = self.servers.get(namespace.as_str()) else {
            return self.has_amounts_in(namespace.as_str());
        };
        server.requires.iter().flatten().any(|(tool, bindings)| {
            bindings.iter().any(|binding| binding.has_amount)
                && path.iter().zip(["tools", tool]).all(|(held, part)| *held == part)
        })
    }

    /// A warning, if `capability` covers a server's tool whose arguments nothing checks.
    pub(crate) fn unbound_tools(&self, capability: &Capability) -> Option<Warning> {
        let Capability { actions, resource, .. } = capability;
        let server = self.servers.get(resource.namespace.as_str())?;
        let covers_tools = resource.path.first().is_none_or(|first| *first == "tools");
        let allows_calls = actions.iter().any(|action| *action == "call" || *action == Action::ANY);
        let covers = |tool: &str| resource.path.get(1).is_none_or(|named| *named == tool);
        let is_unbound = match &server.requires {
            Some(table) => table.iter().any(|(tool, bindings)| covers(tool) && bindings.is_empty()),
            None => true,
        };
        (covers_tools && allows_calls && is_unbound)
            .then(|| Warning::UnboundTools(resource.clone()))
    }

    /// Fails if `capability` could allow nothing, or not what it seems to.
    pub(crate) fn check_capability(&self, capability: &Capability) -> Result {
        let Capability { actions, resource, scope, .. } = capability;
        self.check_path(resource)?;

        let first_segment = resource.path.first().map(AsRef::as_ref);
        let known = self.actions_at(resource.namespace.as_str(), first_segment)?;
        for action in actions.iter().filter(|action| **action != Action::ANY) {
            one_of("action", action.as_str(), &known)
                .map_err(|problem| Error::invalid(format!("on {resource} {problem}")))?;
        }

        if resource.namespace == sharedos_net::NAMESPACE {
            actions.iter().try_for_each(|action| check_action_on_a_host(action, &resource.path))?;
        }
        if let (remotes::NAMESPACE, [remote, kind, ..]) =
            (resource.namespace.as_str(), &*resource.path)
        {
            check_kind_of_ref(remote.as_str(), kind.as_str())?;
            if actions.iter().any(|action| *action == remotes::FETCH) {
                let problem = format!("`fetch` is for a whole remote, so write remotes:/{remote}");
                return Err(Error::invalid(problem));
            }
        }
        let looking_below = built_in::actions(|declared| declared.looks_below);
        let all_look_below = actions.iter().all(|action| looking_below.contains(&action.as_str()));
        if resource.namespace == sharedos_files::NAMESPACE
            && all_look_below
            && *scope == Scope::Exact
        {
            let names = list(looking_below.iter().map(|action| format!("`{action}`")), " and ");
            let problem = format!("{names} look below a path, so they cannot be exact");
            return Err(Error::invalid(problem));
        }
        Ok(())
    }

    /// Fails for a pattern or a path from the disk's root, unless a file really has that name.
    fn check_path(&self, resource: &ResourceRef) -> Result {
        if resource.namespace == sharedos_net::NAMESPACE {
            return sharedos_net::check_path(&resource.path)
                .map_err(|error| Error::invalid(error.problem()));
        }
        let root = self.root.as_ref().filter(|_| resource.namespace == sharedos_files::NAMESPACE);
        if let Some(root) = root
            && root.join(list(resource.path.iter(), "/")).symlink_metadata().is_ok()
        {
            return Ok(());
        }

        let is_pattern =
            |text: &str| text.contains(['*', '?']) || (text.contains('{') && text.contains(','));
        if let Some(depth) = resource.path.iter().position(|segment| is_pattern(segment.as_str())) {
            let above = ResourcePath::new(resource.path.iter().take(depth))?;
            let above = ResourceRef::new(resource.namespace.clone(), above);
            return Err(Error::invalid(format!(
                "a grant takes no pattern; it covers all below its path, so write {above}"
            )));
        }

        let bound = self.templates_in(resource.namespace.as_str());
        if let Some((example, _)) = bound.first()
            && !bound.iter().any(|(template, _)| template.can_reach(&resource.path))
        {
            return Err(Error::invalid(format!(
                "no call can need {resource}; follow a binding such as {example}, where an \
                 address is DOMAIN/MAILBOX and a URL is HOST/PATH, with all but PATH in lower case"
            )));
        }

        let absolute = resource.path.to_string();
        if let Some(root) = root
            && root.parent().is_some()
            && let Ok(below) = Path::new(&absolute).strip_prefix(root)
        {
            return Err(Error::invalid(format!(
                "paths start at the file root, so write files:/{}",
                below.display()
            )));
        }
        Ok(())
    }
}

/// Fails unless one of the `tables` has this `name`. `command` adds one.
fn check_is_among<T>(
    what: &str,
    name: &str,
    tables: &BTreeMap<String, T>,
    command: &str,
) -> Result {
    if tables.is_empty() {
        return Err(Error::invalid(format!("there is no {what} yet; add it with `{command}`")));
    }
    // A rule's pattern comes in lower case.
    if tables.keys().any(|known| known.to_lowercase() == name) {
        return Ok(());
    }
    one_of(what, name, tables.keys())
}

/// Fails unless `kind` can follow the name of `remote` in a path.
pub(super) fn check_kind_of_ref(remote: &str, kind: &str) -> Result {
    if remotes::KINDS.contains(&kind) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "write a branch as remotes:/{remote}/heads/BRANCH, and a tag as remotes:/{remote}/tags/TAG"
    )))
}

fn check_action_on_a_host(action: &Action, path: &ResourcePath) -> Result {
    let problem = match (action.as_str(), &**path) {
        (sharedos_net::CONNECT, [_, _, _, ..]) => {
            "`connect` is for a whole port; on a path, grant get, post, put, patch, delete or websocket"
        }
        (sharedos_net::LISTEN, [host, _]) if *host == "localhost" => return Ok(()),
        (sharedos_net::LISTEN, _) => {
            "`listen` is for one port of the loopback, such as net:/localhost/3000"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(problem))
}
