//! Issuing grants, under a trusted configuration.

use sharedos_admin::lookup::one_of;
use sharedos_admin::{Acting, Error, GrantRecord, NewGrant, Result};
use sharedos_ports::{CapabilityGrant, Purpose, ResourceRef};

use super::limits::{check_waivers, unmeetable_limit};
use crate::host::Host;
use crate::warning::Warning;

/// A grant that is now in force.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Issued {
    /// The grant.
    pub grant: CapabilityGrant,
    /// Where it allows more or less than it seems to.
    pub warnings: Vec<Warning>,
}

impl Host {
    /// Issues a grant, unless it names something that does not exist here.
    pub async fn grant(&self, new: NewGrant) -> Result<Issued> {
        self.project().require_file()?;
        self.require_trust()?;
        let mut warnings = Vec::new();
        let grant = self.check_grant(&new, &mut warnings).await?;
        for capability in &grant.capabilities {
            warnings.extend(self.check_server_tool(&capability.resource).await?);
        }
        Ok(Issued { grant: self.tenant.grant(new).await?, warnings })
    }

    /// As [`Tenant::import`](crate::Tenant::import), unless a grant names something that does not exist
    /// here.
    pub async fn import(&self, grants: &[CapabilityGrant]) -> Result<Vec<GrantRecord>> {
        self.project().require_file()?;
        self.tenant.import(grants, |capability| self.settings().check_capability(capability)).await
    }

    /// The grant that `new` would be. No server is started to check the names of its tools.
    pub(super) async fn check_grant(
        &self,
        new: &NewGrant,
        warnings: &mut Vec<Warning>,
    ) -> Result<CapabilityGrant> {
        let NewGrant { subject, capabilities, constraints, .. } = new;
        check_waivers(constraints, &self.rules.current()?)?;
        warnings.extend(self.likely_slip_in(subject).await);
        for capability in capabilities {
            self.settings().check_capability(capability)?;
            warnings.extend(self.settings().unbound_tools(capability));
        }

        let grant = self.prepare_grant(new.clone()).await?;

        // No rule reads the purpose.
        let holder = Acting::new(grant.subject.clone(), Purpose::literal("general"));
        for capability in capabilities {
            warnings.extend(unmeetable_limit(self.settings(), capability, &grant.constraints));
            // They are only a hint, so the grant is issued even if they cannot be worked out.
            let objections = self.objections_of_policy(&holder, capability, grant.waives()).await;
            warnings.extend(objections.unwrap_or_default());
        }
        warnings.extend(self.views_undone_with(&grant).await.unwrap_or_default());
        Ok(grant)
    }

    /// If `resource` is a server's tool, fails unless the server has it.
    pub(crate) async fn check_server_tool(
        &self,
        resource: &ResourceRef,
    ) -> Result<Option<Warning>> {
        let server = resource.namespace.as_str();
        let [folder, tool, below @ ..] = &*resource.path else { return Ok(None) };
        if *folder != "tools" || !self.settings().servers.contains_key(server) {
            return Ok(None);
        }

        let mut definitions = self.store.pins(&self.settings().tenant, server).await?;
        let is_pinned = definitions.as_ref().is_some_and(|all| all.contains_key(tool.as_str()));
        if !is_pinned
            && let Some(status) = self.statuses_of(|name| name == server).await?.pop()
            && status.trouble.is_none()
        {
            definitions = Some(status.definitions);
        }

        let resource_of = |tool: &str| format!("{server}:/tools/{tool}");
        match definitions {
            Some(definitions) => {
                let known = definitions.keys().map(|tool| resource_of(tool));
                one_of("tool", &resource.to_string(), known)?;
                Ok(None)
            }
            None if below.is_empty() => {
                Ok(Some(Warning::ToolNameNotChecked(resource.namespace.clone())))
            }
            None => Err(Error::invalid(format!(
                "nothing lies below a tool; write {}",
                resource_of(tool.as_str())
            ))),
        }
    }
}
