//! What can be asked of a turn without doing anything, and the answer for the host.

use serde::Serialize;
use serde_json::Value;
use sharedos_ports::{
    AuthorizationDecision, CapabilityRequirement, RejectedGrant, Requirement, ToolName, View,
};

/// Whether something would be allowed.
///
/// A bare [`Requirement`] is a question that goes through no tool. Rules may name tools and read
/// arguments, so say how the request would be made to get the answer that a real call would.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Question {
    /// `None` asks about all that the call requires.
    pub(super) requirement: Option<Requirement>,
    pub(super) route: Route,
    pub(super) arguments: Option<Value>,
}

/// How the request in a question would be made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Route {
    Direct,
    UsualTool,
    Tool(ToolName),
    Process { started_by: ToolName, calling: Option<ToolName> },
}

impl Question {
    /// Whether this very call would be allowed, with all that it requires.
    pub fn call(tool: ToolName, arguments: Value) -> Self {
        Self { requirement: None, route: Route::Tool(tool), arguments: Some(arguments) }
    }

    /// Asks as if the request came through `tool`.
    pub fn through(self, tool: ToolName) -> Self {
        Self { route: Route::Tool(tool), ..self }
    }

    /// Asks as if the request came through the tool that is made for it, as `files.stat` is for
    /// `stat` on a file. Where there is none, or a resource provider serves the request, it goes
    /// through no tool.
    pub fn through_usual_tool(self) -> Self {
        Self { route: Route::UsualTool, ..self }
    }

    /// Asks as if a confined process made the request, as an access or else as a
    /// [call](crate::ProcessCall) of the tool `calling`. The tool `started_by` need not be listed.
    pub fn in_process(self, started_by: ToolName, calling: Option<ToolName>) -> Self {
        Self { route: Route::Process { started_by, calling }, ..self }
    }

    /// Shows the ceiling these arguments. If they make a whole call of the tool, all that this call
    /// requires is decided too.
    pub fn with_arguments(self, arguments: Value) -> Self {
        Self { arguments: Some(arguments), ..self }
    }
}

impl From<Requirement> for Question {
    fn from(requirement: Requirement) -> Self {
        Self { requirement: Some(requirement), route: Route::Direct, arguments: None }
    }
}

impl From<CapabilityRequirement> for Question {
    fn from(requirement: CapabilityRequirement) -> Self {
        Requirement::from(requirement).into()
    }
}

/// A decision with its reasons. It names grants, so it is for the host and not for an agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// The decision. A tool that the actor cannot use is refused under the true cause.
    #[serde(flatten)]
    pub decision: AuthorizationDecision,
    /// For a denial, the grants that came closest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected_grants: Vec<RejectedGrant>,
    /// For an allow, the views that the result would be released under. Every one applies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<View>,
    /// The tool that the question went through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolName>,
    /// What is wrong with a call that could not be decided at all, such as a missing argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Explanation {
    pub(super) fn of(decision: AuthorizationDecision) -> Self {
        Self { decision, rejected_grants: Vec::new(), views: Vec::new(), tool: None, problem: None }
    }
}
