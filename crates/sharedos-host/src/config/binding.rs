//! An entry of a server's `requires`.

use serde::Deserialize;
use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_mcp::{Template, ToolBinding};
use sharedos_ports::Action;

use super::settings::Settings;

/// What a tool does, and to which of its arguments.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(from = "ToolBinding")]
pub(crate) struct Binding {
    pub(super) action: Action,
    /// None for a binding to files.
    pub(super) template: Option<Template>,
    pub(super) has_amount: bool,
    pub(crate) for_gateway: ToolBinding,
}

impl From<ToolBinding> for Binding {
    fn from(binding: ToolBinding) -> Self {
        Self {
            action: binding.action().clone(),
            template: binding.template().cloned(),
            has_amount: binding.has_amount(),
            for_gateway: binding,
        }
    }
}

impl Binding {
    /// Fails if it clashes with the rest of the configuration, which has these `servers`.
    pub(super) fn check(&self, settings: &Settings, servers: &[String]) -> Result {
        let Some(template) = &self.template else {
            let file_actions = settings
                .actions_at(sharedos_files::NAMESPACE, None)
                .map_err(|_| Error::invalid("`file` in `requires` needs a [files] root"))?;
            return one_of("action", self.action.as_str(), file_actions);
        };
        if servers.iter().any(|server| server == template.namespace().as_str()) {
            return Err(Error::invalid(format!(
                "{template} is in the namespace of a server; choose another"
            )));
        }
        Ok(())
    }
}
