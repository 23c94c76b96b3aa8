//! What a step must show.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sharedos_ports::{GrantId, ReasonCode};

use crate::{FAULT_TEXT, Observation, Port, Question, Step};

const EFFECTS: [Port; 5] =
    [Port::Handler, Port::Provider, Port::Transport, Port::Escalations, Port::Runtime];

/// Besides these, every step must keep a fault's text to itself, put its ending on the record and
/// mark exactly the infrastructure denials `failClosed`. A denial must enter no port with an effect.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Expect {
    /// The status and code, such as `denied no_matching_grant`; `ok` by default. A race gives all of
    /// them, sorted and joined by commas.
    gives: Option<String>,
    /// Part of the result.
    result: Option<Value>,
    /// Tools that a listing has, or lacks.
    lists: BTreeMap<String, bool>,
    /// Parts of some of the events, in order.
    events: Vec<Value>,
    /// The type and outcome of all of them.
    trail: Option<Vec<String>>,
    /// How many of them are `authority.resolved`.
    resolutions: Option<usize>,
    /// Waives the record of the ending.
    unrecorded: bool,
    /// How often ports were entered.
    entered: BTreeMap<Port, u64>,
    /// All that the error hook was told.
    reported: Option<Vec<String>>,
    /// Uses spent so far.
    spent: BTreeMap<GrantId, u64>,
    /// Text that no event holds.
    unlogged: Vec<String>,
    /// Text that neither the result nor anything handed to a handler or runtime holds.
    unseen: Vec<String>,
}

/// An expectation that was not met.
#[derive(Debug)]
pub(crate) struct Mismatch {
    pub(crate) what: String,
    pub(crate) expected: Value,
    pub(crate) observed: Value,
}

fn require(
    holds: bool,
    what: &str,
    expected: impl Serialize,
    observed: impl Serialize,
) -> Result<(), Box<Mismatch>> {
    if holds {
        return Ok(());
    }
    Err(Box::new(Mismatch {
        what: what.to_owned(),
        expected: json!(expected),
        observed: json!(observed),
    }))
}

fn equal<T: PartialEq + Serialize>(
    what: &str,
    expected: T,
    observed: T,
) -> Result<(), Box<Mismatch>> {
    require(expected == observed, what, expected, observed)
}

fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// `ok`, or a status and its code.
fn verdict(result: &Value) -> String {
    if let Value::Array(results) = result {
        let mut verdicts: Vec<_> = results.iter().map(verdict).collect();
        verdicts.sort();
        return verdicts.join(", ");
    }
    match result.get("allowed").and_then(Value::as_bool) {
        Some(true) => "ok".to_owned(),
        Some(false) => format!("denied {}", text(result, "/reasonCode")),
        None => match text(result, "/status") {
            "succeeded" | "delivered" | "accepted" => "ok".to_owned(),
            status => format!("{status} {}", text(result, "/error/code")).trim().to_owned(),
        },
    }
}

/// Whether `whole` has all the keys of `part`, at every depth. Arrays must be equally long.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| contains(whole, part)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len()
                && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}

impl Expect {
    pub(crate) fn check(&self, step: &Step, seen: &Observation) -> Result<(), Box<Mismatch>> {
        let gives = self.gives.as_deref().unwrap_or("ok");
        equal("the result", gives, &verdict(&seen.result))?;
        if let Some(part) = &self.result {
            require(contains(&seen.result, part), "the result", part, &seen.result)?;
        }
        let tools = seen.result.get("output").and_then(Value::as_array).into_iter().flatten();
        let listed: BTreeSet<_> = tools.map(|tool| text(tool, "/name")).collect();
        for (tool, present) in &self.lists {
            equal(&format!("whether {tool} is listed"), *present, listed.contains(&**tool))?;
        }

        let is_single_denial = gives.starts_with("denied") && !gives.contains(',');
        let mut entered = BTreeMap::new();
        if is_single_denial {
            entered.extend(EFFECTS.map(|port| (port, 0)));
        }
        entered.extend(self.entered.clone());
        let counted = entered.keys().map(|port| (*port, seen.entered.get(port).map_or(0, |n| *n)));
        equal("the ports entered", &entered, &counted.collect())?;
        let counted =
            self.spent.keys().map(|id| (id.clone(), seen.spent.get(id).map_or(0, |n| *n)));
        equal("the uses spent", &self.spent, &counted.collect())?;
        if let Some(expected) = &self.reported {
            equal("the errors reported", expected, &seen.reported)?;
        }

        let shown = json!([seen.result, seen.handed]);
        let logged = json!(seen.events);
        for (secrets, place) in [(&self.unseen, shown), (&self.unlogged, logged)] {
            for secret in secrets.iter().map(String::as_str).chain([FAULT_TEXT]) {
                require(
                    !place.to_string().contains(secret),
                    "what is kept back",
                    format!("no {secret}"),
                    &place,
                )?;
            }
        }
        self.check_record(step, gives, &seen.events)
    }

    fn check_record(
        &self,
        step: &Step,
        gives: &str,
        events: &[Value],
    ) -> Result<(), Box<Mismatch>> {
        let line = |event| format!("{} {}", text(event, "/type"), text(event, "/outcome"));
        let trail: Vec<_> = events.iter().map(line).collect();
        if let Some(expected) = &self.trail {
            equal("the trail", expected, &trail)?;
        }

        let mut unread = events.iter();
        for part in &self.events {
            require(unread.any(|event| contains(event, part)), "an event", part, events)?;
        }
        for event in events.iter().filter(|event| text(event, "/outcome") == "denied") {
            let closed = text(event, "/reason")
                .parse()
                .is_ok_and(|code: ReasonCode| code.is_infrastructure());
            let marked = event.get("failClosed") == Some(&Value::Bool(true));
            require(closed == marked, "failClosed", closed, event)?;
        }
        let hashes: BTreeSet<_> =
            events.iter().filter_map(|event| event.get("authorityHash")?.as_str()).collect();
        let loads = trail.iter().filter(|line| line.starts_with("authority.resolved")).count();
        require(hashes.len() <= loads.max(1), "the authority hash", "one for each load", &hashes)?;
        if let Some(expected) = self.resolutions {
            equal("how many authority.resolved there are", expected, loads)?;
        }

        if let Step::Leave(question) = step {
            let kind = match question {
                Question::Authorize(_) => "authorization.checked",
                Question::List {} => "tool.catalog.listed",
            };
            // It may be recorded as answered or as interrupted.
            let endings = events.iter().filter(|event| text(event, "/type") == kind).count();
            return equal(&format!("how many {kind} there are"), 1, endings);
        }
        if self.unrecorded {
            return Ok(());
        }
        let kind = match step {
            Step::Call(_) | Step::Race(_) | Step::HangUp(_) => "tool.invoked",
            Step::Resource(_) => "resource.invoked",
            Step::Authorize(_) => "authorization.checked",
            Step::List {} => "tool.catalog.listed",
            Step::Send { .. } => "message.sent",
            Step::Escalate(_) => "escalation.requested",
            Step::Execute { .. } => "turn.ended",
            _ => return Ok(()),
        };
        let endings = events.iter().filter(|event| text(event, "/type") == kind);
        let mut reasons: Vec<_> = endings.map(|event| text(event, "/reason")).collect();
        let mut codes: Vec<_> =
            gives.split(", ").map(|one| one.split_once(' ').unwrap_or_default().1).collect();
        reasons.sort_unstable();
        codes.sort_unstable();
        equal(&format!("the reason of each {kind}"), codes, reasons)
    }
}
