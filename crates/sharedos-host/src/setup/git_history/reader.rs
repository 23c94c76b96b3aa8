//! What the rules let a command read.

use std::path::Path;

use sharedos_admin::Result;
use sharedos_kernel::objection_if_granted;
use sharedos_policy::{DenyCeiling, DenyRules};
use sharedos_ports::{
    AccessContext, Action, AuthorizationRequest, Namespace, Phase, ResourcePath, ResourceRef,
    ToolName, ToolRef,
};
use sharedos_sandbox::shell;

use crate::config::Settings;

/// What rules call a command and a confined server.
const PROCESS_TOOLS: [ToolName; 2] =
    [ToolName::literal(shell::TOOL), ToolName::literal(shell::SERVER_TOOL)];

/// A process with a grant to read everything, whose actor no rule names.
pub(super) struct Reader {
    rules: DenyRules,
    context: AccessContext,
}

impl Reader {
    pub(super) fn new(settings: &Settings, rules: DenyRules) -> Result<Self> {
        let context = AccessContext::new(
            settings.tenant.clone(),
            "agent:sharedos-git-check".parse()?,
            settings.owner.clone(),
            "general".parse()?,
        );
        Ok(Self { rules, context })
    }

    /// No rule speaks of what lies above the root, so that is judged as if it lay in the root.
    pub(super) fn may_read(&self, path: &Path) -> bool {
        // No resource has these characters, but the rest of such a name can still fit a rule.
        let text = path.to_string_lossy().replace(|c: char| c == '\\' || c.is_control(), "_");
        let Ok(path) = ResourcePath::new(text.trim_start_matches("../").split('/')) else {
            return false;
        };
        let resource = ResourceRef::new(Namespace::literal(sharedos_files::NAMESPACE), path);
        PROCESS_TOOLS.iter().any(|tool| self.may_read_through(tool, &resource))
    }

    fn may_read_through(&self, tool: &ToolName, resource: &ResourceRef) -> bool {
        let read = Action::literal("read");
        let namespace = Namespace::literal(shell::NAMESPACE);
        let mut request = AuthorizationRequest::new(resource, &read, Phase::Discovery);
        request.tool = Some(ToolRef { name: tool, namespace: &namespace });
        let objection =
            objection_if_granted(&DenyCeiling, Some(&self.rules), &request, &self.context);
        matches!(objection, Ok(None))
    }
}
