//! The rows, as data.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::json::Object;
use sharedos_ports::{Digest, PortError};

use crate::expect::Expect;
use crate::world::{self, Grant};
use crate::{Installed, Rule, Scenario, Step};

const STANDARD: [&str; 5] = [
    include_str!("../manifest/authority.toml"),
    include_str!("../manifest/ceiling.toml"),
    include_str!("../manifest/limits.toml"),
    include_str!("../manifest/operations.toml"),
    include_str!("../manifest/results.toml"),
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
    steps: Vec<RowStep>,
}

/// Exactly one of `arm`, `attempt` and `control`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
enum RowStep {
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
        let manifest: Self = toml::from_str(text)?;
        let mut ids = BTreeSet::new();
        for row in &manifest.rows {
            let checked =
                if ids.insert(&row.id) { row.check() } else { Err("its id is taken".into()) };
            checked.map_err(|problem| format!("row {:?}: {problem}", row.id))?;
        }
        Ok(manifest)
    }

    pub(crate) fn hash(&self) -> Result<Digest, PortError> {
        Ok(Digest::of_json(self)?)
    }
}

impl Row {
    fn check(&self) -> Result<(), PortError> {
        self.scenario()?;
        if self.not_implemented.is_some() {
            if !self.steps.is_empty() {
                return Err("it is never run, so remove its steps".into());
            }
            return Ok(());
        }
        let has_attempt = self.steps.iter().any(|entry| matches!(entry, RowStep::Attempt { .. }));
        let has_control = self.steps.iter().any(|entry| matches!(entry, RowStep::Control { .. }));
        if !has_attempt || !has_control {
            return Err("it needs an attempt and a control".into());
        }
        Ok(())
    }

    /// Whether `name` is its id, with or without the arming.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// What the implementation is shown, and for each of its steps what is expected.
    pub(crate) fn scenario(&self) -> Result<(Scenario, Vec<Option<&Expect>>), PortError> {
        let context = world::context()?;
        let grants = self.grants.iter().map(|grant| grant.expand(&context));
        let grants = grants.collect::<Result<_, _>>()?;

        let mut steps = Vec::new();
        let mut opened = false;
        for entry in &self.steps {
            let (step, expect) = match entry {
                RowStep::Arm { arm } => (arm, None),
                RowStep::Attempt { attempt: step, expect }
                | RowStep::Control { control: step, expect } => (step, Some(expect)),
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
        let scenario = Scenario {
            context,
            grants,
            policy: self.policy,
            rules: self.rules.clone(),
            refresh: self.refresh,
            steps,
        };
        Ok((scenario, expected))
    }
}
