//! An entry of a server's `requires`.

use serde::Deserialize;
use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_mcp::{Template, ToolBinding};
use sharedos_ports::Action;

use super::settings::Settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    action: String,
    file: Option<String>,
    resource: Option<String>,
    amount: Option<String>,
    #[serde(default)]
    optional: bool,
}

/// What a tool does, and to which of its arguments.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct Binding {
    pub(super) action: Action,
    /// None for a binding to files.
    pub(super) template: Option<Template>,
    pub(super) has_amount: bool,
    pub(crate) for_gateway: ToolBinding,
}

impl TryFrom<Written> for Binding {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        let action: Action = written.action.trim().parse()?;
        if action == Action::ANY {
            return Err(Error::invalid("a binding names one action, such as \"send\""));
        }
        let template = written.resource.map(|text| text.trim().parse::<Template>()).transpose()?;
        let mut for_gateway = match (written.file, &template) {
            (Some(argument), None) => ToolBinding::file(action.clone(), argument),
            (None, Some(template)) => ToolBinding::resource(action.clone(), template.clone()),
            _ => return Err(Error::invalid("a binding has either a `file` or a `resource`")),
        };
        let has_amount = written.amount.is_some();
        if let Some(argument) = written.amount {
            for_gateway = for_gateway.amount(argument.trim());
        }
        if written.optional {
            for_gateway = for_gateway.optional();
        }
        Ok(Self { action, template, has_amount, for_gateway })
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
