//! Issuing one grant.

use sharedos_ports::{
    Address, Capability, CapabilityGrant, Constraints, Id, Purpose, ResourceRef, Timestamp,
};

use super::limits::{check_waivers, check_window, unmeetable_limit};
use crate::error::{Error, Result};
use crate::host::{Acting, Host};
use crate::lookup::{by_prefix, one_of};
use crate::warning::Warning;

/// A grant to issue.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewGrant {
    /// Who will hold it.
    pub subject: Address,
    /// What it allows.
    pub capabilities: Vec<Capability>,
    /// Its bounds, and the rules that it waives.
    pub constraints: Constraints,
    /// The id, or the start of the id, of a grant to derive it from. It is then issued in the name
    /// of that grant's holder.
    pub parent: Option<String>,
}

impl NewGrant {
    /// A grant from the owner that lasts until it is revoked.
    pub fn new(subject: Address, capability: Capability) -> Self {
        Self {
            subject,
            capabilities: vec![capability],
            constraints: Constraints::default(),
            parent: None,
        }
    }
}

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
        self.require_trust()?;
        let mut warnings = Vec::new();
        let grant = self.draft(new, &mut warnings).await?;
        for capability in &grant.capabilities {
            warnings.extend(self.check_server_tool(&capability.resource).await?);
        }
        self.store.issue(vec![grant.clone()], &self.operator()).await?;
        Ok(Issued { grant, warnings })
    }

    /// The grant that `new` would be. No server is started to check the names of its tools.
    pub(super) async fn draft(
        &self,
        new: NewGrant,
        warnings: &mut Vec<Warning>,
    ) -> Result<CapabilityGrant> {
        let NewGrant { subject, capabilities, constraints, parent } = new;
        check_window(&constraints)?;
        check_waivers(&constraints, &self.rules.current()?)?;
        warnings.extend(self.likely_slip_in(&subject).await);
        for capability in &capabilities {
            self.settings().check_capability(capability)?;
            warnings.extend(self.settings().unbound_tools(capability));
        }

        let mut grant = self.grant_from_owner(subject, capabilities.clone())?;
        grant.constraints = constraints;
        sharedos_kernel::check_grant(&grant).map_err(Error::invalid)?;
        if let Some(parent) = parent {
            let all = self.grants().await?;
            grant =
                by_prefix("grant", &parent, &all, |record| record.id.as_str())?.derive(grant)?;
        }

        // No rule reads the purpose.
        let holder = Acting::new(grant.subject.clone(), Purpose::literal("general"));
        for capability in &capabilities {
            warnings.extend(unmeetable_limit(self.settings(), capability, &grant.constraints));
            // They are only a hint, so the grant is issued even if they cannot be worked out.
            let objections = self.objections_of_policy(&holder, capability, grant.waives()).await;
            warnings.extend(objections.unwrap_or_default());
        }
        warnings.extend(self.views_undone_with(&grant).await.unwrap_or_default());
        Ok(grant)
    }

    /// A new grant that names the owner in each capability.
    pub(crate) fn grant_from_owner(
        &self,
        subject: Address,
        mut capabilities: Vec<Capability>,
    ) -> Result<CapabilityGrant> {
        let settings = self.settings();
        for capability in &mut capabilities {
            capability.resource.owner = Some(settings.owner.clone());
        }
        let mut grant = CapabilityGrant::new(
            Id::random().as_str().parse()?,
            settings.tenant.clone(),
            settings.owner.clone(),
            subject,
            capabilities,
        );
        grant.issued_at = Timestamp::now();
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
