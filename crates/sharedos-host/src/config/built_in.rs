//! The names and actions of the built-in tools, read from the tools' own definitions.

use std::sync::LazyLock;

use sharedos_files::Files;
use sharedos_net::remotes;
use sharedos_ports::{Extent, ToolDefinition};
use sharedos_sandbox::shell;

use crate::mailbox;

/// One action that a built-in tool declares.
pub(super) struct Declared {
    pub(super) tool: String,
    /// The namespace of the resources that it acts on.
    pub(super) namespace: String,
    pub(super) action: String,
    /// Whether every call reaches below its path.
    pub(super) looks_below: bool,
}

/// The tool, resource namespace and action of each tool that a kernel adds by itself. Only a
/// running kernel shows their definitions, so a test holds this list to them.
const KERNEL_TOOLS: [[&str; 3]; 2] =
    [["messages.send", "sharedos.messaging", "send"], ["sharedos.escalate", "sharedos", "request"]];

/// The same for the sandbox. To rules, a command comes through `shell.run` with all that it does,
/// and a confined server through `shell.server`, which nobody can call.
const SANDBOX_TOOLS: [[&str; 3]; 6] = [
    [shell::TOOL, shell::NAMESPACE, shell::RUN],
    [shell::TOOL, sharedos_net::NAMESPACE, sharedos_net::CONNECT],
    [shell::TOOL, sharedos_net::NAMESPACE, sharedos_net::LISTEN],
    [shell::TOOL, sharedos_net::SECRETS, sharedos_net::USE],
    [shell::TOOL, remotes::NAMESPACE, remotes::FETCH],
    [shell::SERVER_TOOL, sharedos_net::NAMESPACE, sharedos_net::CONNECT],
];

/// Only a confined program acts on these, and no server can have one of their names.
pub(crate) const NAMESPACES_OF_THE_SANDBOX: [&str; 4] =
    [shell::NAMESPACE, sharedos_net::NAMESPACE, sharedos_net::SECRETS, remotes::NAMESPACE];

pub(super) static DECLARED: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for tool in Files::per_context(|_| Err("only the definitions are read".into())).tools() {
        let (definition, handler) = tool.into_parts();
        all.extend(declared_by(&definition, handler.least_extent()));
    }
    let requests =
        sharedos_net::REQUESTS.map(|it| [sharedos_net::TOOL, sharedos_net::NAMESPACE, it]);
    let pushes = remotes::CHANGES.map(|it| [remotes::TOOL, remotes::NAMESPACE, it]);
    let listed = KERNEL_TOOLS.into_iter().chain(SANDBOX_TOOLS).chain(requests).chain(pushes);
    all.extend(listed.map(|[tool, namespace, action]| Declared {
        tool: tool.to_owned(),
        namespace: namespace.to_owned(),
        action: action.to_owned(),
        looks_below: false,
    }));
    // Building the kernel reports an invalid definition.
    if let Ok(receive) = mailbox::definition() {
        all.extend(declared_by(&receive, Extent::Exact));
    }
    all
});

fn declared_by(tool: &ToolDefinition, least_extent: Extent) -> impl Iterator<Item = Declared> {
    tool.declared().map(move |capability| Declared {
        tool: tool.name.to_string(),
        namespace: capability.resource.namespace.to_string(),
        action: capability.action.to_string(),
        looks_below: least_extent != Extent::Exact,
    })
}

/// The actions of the declarations that are `wanted`, in order and each once.
pub(super) fn actions(wanted: impl Fn(&Declared) -> bool) -> Vec<&'static str> {
    let mut actions = Vec::new();
    for declared in DECLARED.iter().filter(|declared| wanted(declared)) {
        if !actions.contains(&declared.action.as_str()) {
            actions.push(declared.action.as_str());
        }
    }
    actions
}
