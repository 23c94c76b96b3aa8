//! How each row went, for people and for programs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sharedos_ports::Digest;

use crate::manifest::Row;

/// How one row went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// Every expectation was met.
    Pass,
    /// One was not.
    Fail,
    /// The manifest or the implementation declares that the feature is missing.
    NotImplemented,
    /// The implementation declares that its types rule the attempt out.
    NotApplicable,
    /// The implementation did not play every step.
    NotExercised,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::NotImplemented => "not implemented",
            Self::NotApplicable => "not applicable",
            Self::NotExercised => "not exercised",
        })
    }
}

/// One row's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cell {
    /// The row's id.
    pub id: String,
    /// How it went.
    pub status: Status,
    /// What the row holds an implementation to.
    pub invariant: String,
    /// Why it is not a pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What should have happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    /// What did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Value>,
}

impl Cell {
    pub(crate) fn new(row: &Row, status: Status) -> Self {
        Self {
            id: row.id.clone(),
            status,
            invariant: row.invariant.clone(),
            reason: None,
            expected: None,
            observed: None,
        }
    }

    /// A reason may quote the implementation, so it is kept to one line of plain text.
    pub(crate) fn because(self, reason: impl ToString) -> Self {
        Self { reason: Some(reason.to_string().replace(char::is_control, " ")), ..self }
    }
}

/// A whole run. It displays as a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The hash of the manifest, whatever its layout and comments.
    pub manifest_hash: Digest,
    /// In the manifest's order.
    pub rows: Vec<Cell>,
}

impl Report {
    /// How many rows have `status`.
    pub fn count(&self, status: Status) -> usize {
        self.rows.iter().filter(|cell| cell.status == status).count()
    }

    /// Whether some row passed, and none failed or went unexercised.
    pub fn passed(&self) -> bool {
        self.count(Status::Pass) > 0
            && self.count(Status::Fail) == 0
            && self.count(Status::NotExercised) == 0
    }

    fn totals(&self) -> String {
        use Status::{Fail, NotApplicable, NotExercised, NotImplemented, Pass};
        let all = [Pass, Fail, NotImplemented, NotApplicable, NotExercised];
        all.map(|status| format!("{} {status}", self.count(status))).join(", ")
    }

    pub(crate) fn markdown(&self) -> String {
        let rows = self.rows.iter().map(|Cell { id, status, invariant, reason, .. }| {
            let text = format!("{invariant} {}", reason.as_deref().unwrap_or_default());
            format!(
                "| `{id}` | {status} | {} |\n",
                text.trim().replace('|', "\\|").replace('<', "&lt;")
            )
        });
        format!(
            "# Conformance report\n\n{}.\n\nGenerated from the manifest with the hash `{}`.\n\n\
             | Row | Result | Invariant |\n|---|---|---|\n{}",
            self.totals(),
            self.manifest_hash,
            rows.collect::<String>(),
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.rows.iter().map(|cell| cell.id.len()).max().unwrap_or(0);
        for cell in &self.rows {
            writeln!(f, "{:width$}  {}", cell.id, cell.status)?;
            if let Some(reason) = &cell.reason {
                writeln!(f, "    {reason}")?;
            }
            if let Some(expected) = &cell.expected {
                writeln!(f, "    expected {expected}")?;
            }
            if let Some(observed) = &cell.observed {
                writeln!(f, "    observed {observed}")?;
            }
        }
        writeln!(f, "\n{}", self.totals())?;
        if self.count(Status::Pass) == 0 {
            writeln!(f, "No row passed, so the run fails.")?;
        }
        Ok(())
    }
}
