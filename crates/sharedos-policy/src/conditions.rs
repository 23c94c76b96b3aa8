//! A rule's conditions, checked and ready to test.

use std::str::FromStr;

use sharedos_ports::{
    AccessContext, Action, Address, ArgumentSchema, AuthorizationRequest, InvalidValue, Label,
    Namespace, Phase, PortError, ToolName, ToolRef,
};

use crate::DenyRule;
use crate::error::Fault;

/// Every condition but those on resources, which are matched for all rules at once. A condition
/// that is `None` always holds.
#[derive(Debug)]
pub(crate) struct Conditions {
    after: Option<Vec<Label>>,
    actors: Option<Vec<Address>>,
    except_actors: Vec<Address>,
    tools: Option<Vec<ToolName>>,
    except_tools: Vec<ToolName>,
    namespaces: Option<Vec<Namespace>>,
    actions: Option<Vec<Action>>,
    has_resources: bool,
    unless_arguments: Option<ArgumentSchema>,
}

impl Conditions {
    pub(crate) fn compile(rule: &DenyRule) -> Result<Self, Fault> {
        if *rule == (DenyRule { ask: rule.ask, draft: rule.draft, ..DenyRule::new(&rule.name) }) {
            let remedy = "the rule has no condition; to deny everything, write actions = [\"*\"]";
            return Err(Fault::entry("name", &rule.name, remedy));
        }
        let except_tools = rule.except_tools.as_deref().unwrap_or_default();
        let except_actors = rule.except_actors.as_deref().unwrap_or_default();
        let conditions = Self {
            after: condition("after", &rule.after, literal_name)?,
            actors: condition("actors", &rule.actors, actor)?,
            except_actors: entries("except_actors", except_actors, actor)?,
            tools: condition("tools", &rule.tools, literal_name)?,
            except_tools: entries("except_tools", except_tools, literal_name)?,
            namespaces: condition("namespaces", &rule.namespaces, literal_name)?,
            actions: condition("actions", &rule.actions, action)?,
            has_resources: rule.resources.is_some(),
            unless_arguments: rule.unless_arguments.clone().map(schema).transpose()?,
        };
        if let Some(both) = in_both(&rule.tools, except_tools) {
            return Err(Fault::entry(
                "except_tools",
                both,
                "it is also in `tools`; keep it in one",
            ));
        }
        if let Some(both) = in_both(&rule.actors, except_actors) {
            let problem = "it is also in `actors`; keep it in one";
            return Err(Fault::entry("except_actors", both, problem));
        }
        Ok(conditions)
    }

    /// The labels that a session must have.
    pub(crate) fn after(&self) -> &[Label] {
        self.after.as_deref().unwrap_or_default()
    }

    pub(crate) fn hold(&self, request: &AuthorizationRequest<'_>, context: &AccessContext) -> bool {
        self.hold_for_action(request) && self.hold_for_any_action(request, context)
    }

    pub(crate) fn hold_for_any_action(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> bool {
        self.after.iter().flatten().all(|label| has_label(request, label))
            && request.parties(context).any(|party| self.applies_to(party))
            && self.hold_for_tool(request)
            && !self.unless_arguments.as_ref().is_some_and(|it| self.arguments_exempt(it, request))
    }

    /// Whether they hold with some labels and arguments, and under some grant of the actor's.
    pub(crate) fn could_hold(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> bool {
        let may_have_delegators = context.authority != context.owner;
        self.hold_for_action(request)
            && self.hold_for_tool(request)
            && (may_have_delegators || request.parties(context).any(|it| self.applies_to(it)))
    }

    fn hold_for_action(&self, request: &AuthorizationRequest<'_>) -> bool {
        // On their own, these words mean prompts and files.
        let means_another = |listed: &Action| {
            !self.has_resources
                && request.resource.namespace == "net"
                && matches!(listed.as_str(), "get" | "delete")
        };
        any(&self.actions, |listed| includes(listed, request) && !means_another(listed))
    }

    fn hold_for_tool(&self, request: &AuthorizationRequest<'_>) -> bool {
        let is_for_any_tool = self.tools.is_none() && self.namespaces.is_none();
        (is_for_any_tool || tools_of(request).any(|tool| self.means(tool)))
            && !self.exempts_tool(request)
    }

    fn means(&self, tool: ToolRef<'_>) -> bool {
        any(&self.tools, |listed| tool.name == listed)
            && any(&self.namespaces, |listed| tool.namespace == listed)
    }

    /// The call of a process has its own arguments and those of its command. A schema for the one
    /// may accept the other by accident, so it must accept those of each tool that the rule means.
    fn arguments_exempt(
        &self,
        schema: &ArgumentSchema,
        request: &AuthorizationRequest<'_>,
    ) -> bool {
        match (request.phase, request.tool.zip(request.via)) {
            (Phase::Discovery, _) => true,
            (_, None) => request.fits(schema),
            (_, Some((tool, via))) => {
                (!self.means(tool) || request.fits(schema))
                    && (!self.means(via.tool) || via.arguments.is_some_and(|it| schema.accepts(it)))
            }
        }
    }

    /// Whether it names the request's own tool, and reads its arguments.
    pub(crate) fn reads_arguments_of(&self, request: &AuthorizationRequest<'_>) -> bool {
        self.reads_arguments()
            && self.tools.is_some()
            && request.tool.is_some_and(|it| self.means(it))
    }

    pub(crate) fn reads_arguments(&self) -> bool {
        self.unless_arguments.is_some()
    }

    fn applies_to(&self, party: &Address) -> bool {
        any(&self.actors, |listed| listed == party) && !self.except_actors.contains(party)
    }

    fn exempts_tool(&self, request: &AuthorizationRequest<'_>) -> bool {
        match request.tool {
            Some(_) => tools_of(request).any(|tool| self.except_tools.contains(tool.name)),
            // Discovery with no tool asks whether any tool could do it, and an excepted one could.
            None => matches!(request.phase, Phase::Discovery) && !self.except_tools.is_empty(),
        }
    }
}

/// Labels are ignored at discovery, so that no rule hides a tool because of one. Most clients list
/// tools only once, and a label may be cleared after that.
fn has_label(request: &AuthorizationRequest<'_>, label: &Label) -> bool {
    !matches!(request.phase, Phase::Discovery) && request.labels.is_none_or(|it| it.contains(label))
}

fn any<T>(condition: &Option<Vec<T>>, test: impl Fn(&T) -> bool) -> bool {
    condition.as_ref().is_none_or(|list| list.iter().any(test))
}

/// Whether a rule that lists the action `denied` applies to the request's action.
fn includes(denied: &Action, request: &AuthorizationRequest<'_>) -> bool {
    let asked = request.action;
    denied == asked
        || *denied == "*"
        // A provider may take a requested `*` for every action, this one among them. At discovery
        // it stands for some action, which may be another.
        || (*asked == "*" && !matches!(request.phase, Phase::Discovery))
        // A grep shows the very lines that a read would.
        || (*denied == "read" && *asked == "grep" && request.resource.namespace == "files")
}

fn schema(written: serde_json::Value) -> Result<ArgumentSchema, Fault> {
    ArgumentSchema::new(written).map_err(|error| Fault::key("unless_arguments", error.problem()))
}

/// The request's tool, and that of the process which calls it.
fn tools_of<'a>(request: &AuthorizationRequest<'a>) -> impl Iterator<Item = ToolRef<'a>> {
    request.tool.into_iter().chain(request.via.map(|via| via.tool))
}

fn condition<T>(
    key: &'static str,
    list: &Option<Vec<String>>,
    parse: fn(&str) -> Result<T, PortError>,
) -> Result<Option<Vec<T>>, Fault> {
    match list.as_deref() {
        None => Ok(None),
        Some([]) => Err(Fault::empty_list(key)),
        Some(list) => entries(key, list, parse).map(Some),
    }
}

/// The first of `exempt` that is also `listed`.
pub(crate) fn in_both<'a>(listed: &Option<Vec<String>>, exempt: &'a [String]) -> Option<&'a str> {
    let is_listed = |entry: &&str| listed.iter().flatten().any(|it| it.trim() == entry.trim());
    exempt.iter().map(String::as_str).find(is_listed)
}

pub(crate) fn entries<T>(
    key: &'static str,
    list: &[String],
    parse: fn(&str) -> Result<T, PortError>,
) -> Result<Vec<T>, Fault> {
    list.iter().map(|text| parse(text.trim()).map_err(|why| Fault::entry(key, text, why))).collect()
}

/// Parses a name, unless it looks meant as a pattern, list or negation, which would match nothing.
pub(crate) fn literal_name<T: FromStr<Err = InvalidValue>>(text: &str) -> Result<T, PortError> {
    if text.contains(['*', '?', '[', '{', ',']) || text.starts_with('!') {
        return Err("names are not patterns; write each in full, as an entry of its own".into());
    }
    Ok(text.parse()?)
}

/// Ids come from the host, and may well hold brackets or commas, as `service:deploy[bot]` does.
fn actor(text: &str) -> Result<Address, PortError> {
    if text.contains('*') {
        return Err("actors are not patterns; list each, or remove the key to mean all".into());
    }
    if text.split(',').skip(1).any(|rest| rest.trim().parse::<Address>().is_ok()) {
        return Err("write each actor as an entry of its own".into());
    }
    Ok(text.parse()?)
}

fn action(text: &str) -> Result<Action, PortError> {
    match text {
        "*" => Ok(Action::ANY),
        _ if text.starts_with('@') => Err("list the actions that it stands for".into()),
        _ => literal_name(text),
    }
}
