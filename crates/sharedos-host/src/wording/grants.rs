//! Grants, and the things that they name.

use std::fmt::Display;

use sharedos_admin::text::{list, safe, safe_json, shell_word, short_id};
use sharedos_ports::{Capability, CapabilityGrant, Constraints, RaisedLabel, Scope, Timestamp};

/// An id of a grant, request or token, shortened if SharedOS made it up.
pub fn id(id: impl Display) -> String {
    safe(short_id(&id.to_string()))
}

/// An instant in UTC, to the second.
pub fn time(at: Timestamp) -> String {
    format!("{:.0}", jiff::Timestamp::from(at))
}

/// The call that raised a label, such as "files.read of files:/inbox/a.eml".
pub fn origin(raised: &RaisedLabel) -> String {
    match (&raised.tool, &raised.resource) {
        (Some(tool), Some(resource)) => format!("{} of {}", safe(tool), shell_word(resource)),
        (Some(tool), None) => safe(tool),
        (None, Some(resource)) => shell_word(resource),
        (None, None) => "a message or an earlier result".to_owned(),
    }
}

/// Quoted where needed, so that a name cannot pass for part of the description.
pub fn capability(capability: &Capability) -> String {
    let actions = list(capability.actions.iter().map(shell_word), ",");
    let below = if capability.scope == Scope::Descendants { " and below" } else { "" };
    let view = match &capability.view {
        Some(view) => format!(", showing only {}", shell_word(view)),
        None => String::new(),
    };
    format!("{actions} on {}{below}{view}", shell_word(&capability.resource))
}

/// All that a grant allows.
pub fn capabilities(grant: &CapabilityGrant) -> String {
    list(grant.capabilities.iter().map(capability), "; ")
}

/// A grant's bounds in words, in which a scheduled revocation is an end like any other.
pub fn bounds(grant: &CapabilityGrant) -> String {
    let constraints = &grant.constraints;
    let mut parts = Vec::from_iter(budget(constraints));
    if let Some(start) = constraints.not_before {
        parts.push(format!("from {}", time(start)));
    }
    if let Some(end) = grant.ends_at() {
        parts.push(format!("until {}", time(end)));
    }
    if let Some(purposes) = &constraints.purposes {
        parts.push(format!("for {}", list(purposes.iter().map(shell_word), ",")));
    }
    if let Some(depth @ 1..) = constraints.delegation_depth {
        parts.push(format!("delegable {depth}"));
    }
    if let Some(call) = constraints.call {
        parts.push(format!("only the call {:.8}", call.to_string()));
    }
    if let Some(session) = &constraints.session {
        parts.push(format!("in session {}", shell_word(session)));
    }
    if let Some(rules) = &constraints.waives {
        parts.push(format!("waives {}", list(rules.iter().map(shell_word), ",")));
    }
    if let Some(supports) = &constraints.rests_on {
        parts.push(format!("an approval that rests on {}", list(supports.iter().map(id), ",")));
    }
    if let Some(schema) = &constraints.arguments {
        parts.push(format!("if arguments fit {}", safe_json(&schema.as_value().to_string())));
    }
    if parts.is_empty() { "until revoked".to_owned() } else { parts.join(", ") }
}

/// Such as "3 uses and amount 500 per 1d".
fn budget(constraints: &Constraints) -> Option<String> {
    let mut limits = Vec::new();
    match constraints.max_uses.map(u64::from) {
        Some(1) => limits.push("1 use".to_owned()),
        Some(uses) => limits.push(format!("{uses} uses")),
        None => {}
    }
    if let Some(amount) = constraints.max_amount {
        limits.push(format!("amount {amount}"));
    }
    let window = constraints.per.map(|period| format!(" per {period}")).unwrap_or_default();
    (!limits.is_empty()).then(|| limits.join(" and ") + &window)
}
