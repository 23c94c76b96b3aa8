//! Asking a kernel what some capabilities would allow, if an actor held them.
//!
//! These kernels run no tool, and their record is thrown away.

use std::collections::HashSet;

use serde_json::{Value, json};
use sharedos_admin::{Acting, Error, Result};
use sharedos_files::Files;
use sharedos_kernel::{Kernel, KernelBuilder, Question, objection_if_granted};
use sharedos_net::requirement_without_connect;
use sharedos_policy::{DenyCeiling, DenyRules};
use sharedos_ports::{
    AccessContext, Action, AllowedDecision, AuthorizationDecision, AuthorizationRequest,
    Capability, CapabilityGrant, DenialMetadata, Extent, GrantId, HandlerError, HostCeiling,
    HostCeilingVerdict, Label, LabelStore, Namespace, Phase, PortError, ReasonCode, Requirement,
    ResourceRef, Tool, ToolName, ToolRef,
};
use sharedos_sandbox::shell;
use sharedos_store::{FixedGrants, MemoryAudit};

use crate::config::NAMESPACES_OF_THE_SANDBOX;
use crate::host::Host;
use crate::mailbox;
use crate::warning::Warning;

/// A kernel in which the actor of `context` holds `capabilities`, and nothing else.
fn holding(capabilities: &[Capability], context: &AccessContext) -> KernelBuilder {
    let mut grant = CapabilityGrant::new(
        GrantId::literal("supposed"),
        context.namespace_id.clone(),
        context.authority.clone(),
        context.actor.clone(),
        capabilities.to_vec(),
    );
    grant.issued_at = context.now;
    Kernel::builder(FixedGrants::new([grant]), MemoryAudit::default())
}

pub(crate) fn requirements(capability: &Capability) -> impl Iterator<Item = Requirement> {
    let on_its_resource = |action| requirement_without_connect(capability.resource.clone(), action);
    capability.actions.iter().cloned().map(on_its_resource)
}

/// Whether `held` would meet any of `needs`, policy aside.
pub(crate) async fn would_meet_any(
    held: &[Capability],
    needs: &[Capability],
    context: &AccessContext,
) -> Result<bool> {
    let kernel = holding(held, context).build().map_err(Error::failed)?;
    let turn = kernel.open_turn(context.clone()).await;
    let needs: Vec<_> = needs.iter().flat_map(requirements).collect();
    for need in needs {
        if turn.explain(need).await.decision.is_allowed() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The rule that would keep a confined program from `capability` even if it were granted.
pub(crate) fn refusing_rule(
    rules: &DenyRules,
    capability: &Capability,
    context: &AccessContext,
    sandbox_tool: &ToolName,
) -> Option<Label> {
    let ceiling = UnconditionalRules { sandbox_tool: Some(sandbox_tool.clone()) };
    requirements(capability).find_map(|wanted| {
        let request = AuthorizationRequest::of(&wanted, Phase::Discovery);
        objection_if_granted(&ceiling, Some(rules), &request, context).ok()??.rule
    })
}

/// Whether a rule keeps the commands of `context` from changing `file`, or asks about that.
pub(crate) fn is_protected(rules: &DenyRules, file: &ResourceRef, context: &AccessContext) -> bool {
    let always = UnconditionalRules { sandbox_tool: Some(ToolName::literal(shell::TOOL)) };
    let ceiling = WithLiftableRules { always, labels: Vec::new() };
    let objection = |resource, action, waives| {
        let action = Action::literal(action);
        let mut request =
            AuthorizationRequest::new(resource, &action, Phase::Invocation { arguments: None });
        request.waives = waives;
        objection_if_granted(&ceiling, Some(rules), &request, context).ok().flatten()
    };
    // A rule that asks about every command protects no file in particular.
    let any_command = ResourceRef::new(Namespace::literal(shell::NAMESPACE), Default::default());
    let asked_anyway = objection(&any_command, shell::RUN, &[]).map_or(Vec::new(), |it| it.ask);
    ["create", "replace", "delete"]
        .into_iter()
        .any(|it| objection(file, it, &asked_anyway).is_some())
}

impl Host {
    /// A warning for each action of `capability` that the rules would refuse even if it were
    /// granted, given the labels that the session has now.
    pub(crate) async fn refusals_by_policy(
        &self,
        acting: &Acting,
        capability: &Capability,
    ) -> Result<Vec<Warning>> {
        let labels = self.store.labels(&self.context_with_all_namespaces(acting)).await?;
        let mut warnings = self.objections_given(labels, acting, capability).await?;
        warnings.retain(|warning| !matches!(warning, Warning::AskedAboutByPolicy { .. }));
        Ok(warnings)
    }

    /// The same for a session with no label and for one with all, since a grant serves either.
    /// It adds a warning for each rule that would ask and is not among `waived`.
    pub(crate) async fn objections_of_policy(
        &self,
        acting: &Acting,
        capability: &Capability,
        waived: &[Label],
    ) -> Result<Vec<Warning>> {
        let Ok(rules) = self.rules.current() else { return Ok(Vec::new()) };
        let mut warnings = self.objections_given(Vec::new(), acting, capability).await?;
        let all_labels: Vec<_> = rules.labels().cloned().collect();
        if !all_labels.is_empty() {
            let mut later = self.objections_given(all_labels, acting, capability).await?;
            later.retain(|warning| !matches!(warning, Warning::RefusedByPolicy { .. }));
            warnings.extend(later);
        }

        let mut needless_to_name: HashSet<_> = waived.iter().cloned().collect();
        warnings.retain(|warning| match warning {
            Warning::AskedAboutByPolicy { rule, .. } => needless_to_name.insert(rule.clone()),
            _ => true,
        });
        Ok(warnings)
    }

    async fn objections_given(
        &self,
        labels: Vec<Label>,
        acting: &Acting,
        capability: &Capability,
    ) -> Result<Vec<Warning>> {
        let Ok(rules) = self.rules.current() else { return Ok(Vec::new()) };
        let context = self.context_with_all_namespaces(acting);
        // Only a confined program connects, and an actor's are started by `shell.run`.
        let is_for_programs =
            NAMESPACES_OF_THE_SANDBOX.contains(&capability.resource.namespace.as_str());
        let sandbox_tool = is_for_programs.then(|| ToolName::literal(shell::TOOL));
        let mut builder = holding(std::slice::from_ref(capability), &context).policy(
            rules,
            WithLiftableRules { always: UnconditionalRules { sandbox_tool }, labels },
        );
        // Rules can name tools, so the kernel needs those that the request would go through.
        builder = match capability.resource.namespace.as_str() {
            sharedos_files::NAMESPACE => builder.tools(self.files()?.iter().flat_map(Files::tools)),
            "sharedos" => builder.escalation_sink(self.store.clone()),
            "sharedos.messaging" => builder
                .message_transport(self.store.clone())
                .tools([mailbox::tool(self.store.clone())?]),
            _ if is_for_programs => builder,
            _server => builder.tools(stand_in_for_server_tool(capability)),
        };
        let turn = builder.build().map_err(Error::failed)?.open_turn(context).await;

        let mut warnings = Vec::new();
        for requirement in requirements(capability) {
            let question = Question::from(requirement.clone()).through_usual_tool();
            if let AuthorizationDecision::Denied(denial) = turn.explain(question).await.decision
                && denial.reason == ReasonCode::HostPolicyDenied
            {
                let Requirement { action, resource, .. } = requirement;
                let DenialMetadata { rule, ask, after, .. } = denial.metadata;
                if !ask.is_empty() {
                    warnings.extend(ask.into_iter().map(|rule| Warning::AskedAboutByPolicy {
                        action: action.clone(),
                        resource: resource.clone(),
                        rule,
                    }));
                } else if after.is_empty() {
                    warnings.push(Warning::RefusedByPolicy { action, resource, rule });
                } else {
                    warnings.push(Warning::RefusedAfterLabels { action, resource, rule, after });
                }
            }
        }
        Ok(warnings)
    }
}

/// The tool that `SERVER:/tools/TOOL` stands for, whether or not the server has it.
pub(crate) fn server_tool_name(resource: &ResourceRef) -> Option<ToolName> {
    match &*resource.path {
        [folder, tool] if *folder == "tools" => {
            format!("{}.{tool}", resource.namespace).parse().ok()
        }
        _ => None,
    }
}

/// A tool with the name and declaration of a server's, so that the server need not be started.
fn stand_in_for_server_tool(capability: &Capability) -> Option<Tool> {
    let name = server_tool_name(&capability.resource)?;
    let resource = format!("{}:{}", capability.resource.namespace, capability.resource.path);
    let stand_in = Tool::builder(name.as_str(), "A stand-in.").declares(&resource, "call").build(
        |_: &serde_json::Map<String, Value>| Ok(Vec::<Requirement>::new()),
        |_, _| async { Ok::<_, HandlerError>(json!({})) },
    );
    stand_in.ok()
}

/// Applies only the rules that refuse every call, since a request for a grant has no arguments.
struct UnconditionalRules {
    /// What the request comes through, if a confined program makes it.
    sandbox_tool: Option<ToolName>,
}

impl HostCeiling for UnconditionalRules {
    type Policy = DenyRules;

    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        rules: Option<&DenyRules>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let namespace = Namespace::literal(shell::NAMESPACE);
        let mut request = *request;
        request.phase = Phase::Discovery;
        request.labels = Some(&[]);
        if let Some(name) = &self.sandbox_tool {
            request.tool = Some(ToolRef { name, namespace: &namespace });
        }
        DenyCeiling.narrow(decision, &request, context, rules)
    }
}

/// Adds the rules on the resource itself that ask or that wait for `labels`, for some arguments or
/// for all.
struct WithLiftableRules {
    always: UnconditionalRules,
    labels: Vec<Label>,
}

impl HostCeiling for WithLiftableRules {
    type Policy = DenyRules;

    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        rules: Option<&DenyRules>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let verdict = self.always.narrow(decision, request, context, rules)?;
        let HostCeilingVerdict::Allow(decision) = verdict else { return Ok(verdict) };

        let namespace = Namespace::literal(shell::NAMESPACE);
        let mut request = *request;
        request.extent = Extent::Exact;
        request.labels = Some(&self.labels);
        if let Some(name) = &self.always.sandbox_tool {
            request.tool = Some(ToolRef { name, namespace: &namespace });
        }
        match DenyCeiling.narrow(decision.clone(), &request, context, rules)? {
            // It has passed the rules that refuse every call, so this one reads arguments.
            HostCeilingVerdict::Deny(denial)
                if denial.ask.is_empty() && denial.after.is_empty() =>
            {
                Ok(HostCeilingVerdict::Allow(decision))
            }
            verdict => Ok(verdict),
        }
    }
}
