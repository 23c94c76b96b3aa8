//! Telling a model what was refused, and what it can do about it.

use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_kernel::Turn;
use sharedos_ports::{Action, OperationError, Reach, ReasonCode, Scope};

use super::Gateway;
use crate::{CODE_KEY, keys};

/// How many places a refusal lists.
const PLACES: usize = 20;

fn place(actions: &[Action], resource: impl std::fmt::Display, scope: Option<Scope>) -> String {
    let actions: Vec<_> = actions.iter().map(Action::as_str).collect();
    let below = if scope == Some(Scope::Descendants) { " and below" } else { "" };
    format!("\n- {} on {resource}{below}", actions.join(", "))
}

impl Gateway {
    fn summary(&self, error: &OperationError) -> String {
        let trouble = error.code.is_infrastructure().then(|| self.callers.trouble()).flatten();
        trouble.map_or_else(
            || error.to_string(),
            |trouble| format!("{error} Tell your operator: {trouble}"),
        )
    }

    /// The result of a call that did not succeed. `denied` is the turn, if it was a denial.
    pub(super) async fn refusal(&self, denied: Option<&Turn>, error: &OperationError) -> Value {
        let mut text = self.summary(error);
        if let Some(turn) = denied.filter(|_| !error.code.is_infrastructure()) {
            text += &guidance(turn, error).await;
        }
        let mut meta = serde_json::Map::from_iter([(CODE_KEY.to_owned(), json!(error.code))]);
        let needs = Some(error.needs()).filter(|needs| !needs.is_empty());
        meta.extend(needs.map(|needs| ("sharedos/needs".to_owned(), json!(needs))));
        json!({ "isError": true, "content": [{ "type": "text", "text": text }], "_meta": meta })
    }

    /// For the methods whose results have no place for a refusal. A server's own error passes as it is.
    pub(super) fn protocol_error(&self, error: OperationError) -> ErrorData {
        let relayed = error
            .details
            .as_ref()
            .and_then(|details| ErrorData::deserialize(details.get(keys::ERROR)?).ok());
        relayed.unwrap_or_else(|| {
            let code = if error.code.is_infrastructure() {
                ErrorCode::INTERNAL_ERROR
            } else {
                ErrorCode::INVALID_PARAMS
            };
            ErrorData::new(
                code,
                self.summary(&error),
                Some(json!({ CODE_KEY: error.code, "sharedos/needs": error.needs() })),
            )
        })
    }
}

async fn guidance(turn: &Turn, error: &OperationError) -> String {
    let (mut text, needs) = (String::new(), error.needs());
    let by_policy = error.code == ReasonCode::HostPolicyDenied;
    if by_policy {
        let rule = error
            .details
            .as_ref()
            .and_then(|details| details.get("rule"))
            .map(|rule| format!(" by the rule {rule}"));
        text += &format!(
            "\nIt is refused{}. No grant can change that, so do not try another way.",
            rule.unwrap_or_default()
        );
    } else if !needs.is_empty() {
        text += "\nMissing:";
        text.extend(
            needs.iter().take(PLACES).map(|need| place(&need.actions, &need.resource, need.scope)),
        );
    }
    if let Reach::Computed { reach } = turn.reach().await {
        text += if reach.is_empty() { "\nYou hold no permissions." } else { "\nYou may use:" };
        let places = reach.iter().take(PLACES);
        text.extend(
            places.map(|it| {
                place(&it.actions, format!("{}:{}", it.namespace, it.path), Some(it.scope))
            }),
        );
    }
    let tools = turn.explain_tools().await.unwrap_or_default();
    if !by_policy
        && tools
            .iter()
            .any(|(tool, why)| why.is_none() && tool.definition().name == "sharedos.escalate")
    {
        // Of a tool that is hidden, it must not say what would be needed.
        let form = json!([{ "resource": "NAMESPACE:/PATH", "actions": ["ACTION"] }]);
        let needs = if needs.is_empty() { form } else { json!(needs) };
        let arguments = json!({ "reason": "why you need it", "needs": needs });
        text += &format!(
            "\nTo ask a person, call sharedos_escalate with {arguments}, and try again once they have approved."
        );
    }
    text
}
