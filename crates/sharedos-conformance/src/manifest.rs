//! The rows, as data.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::json::Object;
use sharedos_ports::{Digest, PortError};

use crate::expect::Expect;
use crate::world::{self, Grant};
use crate::{Installed, Rule, Scenario, Step};

const STANDARD: [&str; 3] = [
    include_str!("../manifest/authority.toml"),
    include_str!("../manifest/ceiling.toml"),
    include_str!("../manifest/operations.toml"),
];

/// The conformance matrix.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(rename = "row")]
    pub(crate) rows: Vec<Row>,
}

/// One case. An invariant that is armed in several ways has one for each, with the id `row/arming`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Row {
    pub(crate) id: String,
    /// What must hold, in a sentence.
    pub(crate) invariant: String,
    /// Why no implementation is held to it yet. Such a row has no steps.
    pub(crate) not_implemented: Option<String>,
    #[serde(default)]
    grants: Vec<Grant>,
    #[serde(default)]
    policy: Installed,
    #[serde(default)]
    rules: Vec<Rule>,
    #[serde(default)]
    refresh: bool,
    #[serde(default)]
    steps: Vec<Entry>,
}

/// Exactly one of `arm`, `attempt` and `control`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
enum Entry {
    /// Changes the world. What it causes counts towards the next step that is checked.
    Arm { arm: Step },
    /// What the row is about.
    Attempt { attempt: Step, expect: Expect },
    /// Must succeed, so that refusing everything is no way to pass.
    Control {
        control: Step,
        #[serde(default)]
        expect: Expect,
    },
}

impl Manifest {
    /// The manifest that this crate carries.
    pub fn standard() -> Result<Self, PortError> {
        Self::parse(&STANDARD.join("\n"))
    }

    /// Reads a manifest from TOML, and checks that each row can both pass and fail.
    pub fn parse(text: &str) -> Result<Self, PortError> {
        let (manifest, mut ids): (Self, _) = (toml::from_str(text)?, BTreeSet::new());
        for row in &manifest.rows {
            let has = |kind: fn(&Entry) -> bool| row.steps.iter().any(kind);
            let whole = has(|entry| matches!(entry, Entry::Attempt { .. }))
                && has(|entry| matches!(entry, Entry::Control { .. }));
            let problem = match (&row.not_implemented, row.scenario()) {
                _ if !ids.insert(&row.id) => "its id is taken".to_owned(),
                (_, Err(invalid)) => invalid.to_string(),
                (None, _) if !whole => "it needs an attempt and a control".to_owned(),
                (Some(_), _) if !row.steps.is_empty() => {
                    "it is never run, so remove its steps".to_owned()
                }
                _ => continue,
            };
            return Err(format!("row {:?}: {problem}", row.id).into());
        }
        Ok(manifest)
    }

    pub(crate) fn hash(&self) -> Result<Digest, PortError> {
        Ok(Digest::of_json(self)?)
    }
}

impl Row {
    /// Whether `name` is its id, with or without the arming.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// What the implementation is shown, and for each of its steps what is expected.
    pub(crate) fn scenario(&self) -> Result<(Scenario, Vec<Option<&Expect>>), PortError> {
        let context = world::context()?;
        let grants = self.grants.iter().map(|grant| grant.expand(&context));
        let grants = grants.collect::<Result<_, _>>()?;

        let (mut steps, mut opened) = (Vec::new(), false);
        for entry in &self.steps {
            let (step, expect) = match entry {
                Entry::Arm { arm } => (arm, None),
                Entry::Attempt { attempt: step, expect }
                | Entry::Control { control: step, expect } => (step, Some(expect)),
            };
            let needs_turn =
                expect.is_some() && !matches!(step, Step::Open(_) | Step::Execute { .. });
            if needs_turn && !opened {
                steps.push((Step::Open(Object::new()), None));
            }
            opened |= needs_turn || matches!(step, Step::Open(_));
            steps.push((step.clone(), expect));
        }
        let (steps, expected) = steps.into_iter().unzip();
        let (policy, rules, refresh) = (self.policy, self.rules.clone(), self.refresh);
        Ok((Scenario { context, grants, policy, rules, refresh, steps }, expected))
    }
}
