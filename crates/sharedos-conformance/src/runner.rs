//! Running the manifest against an implementation.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{PortError, async_trait};

use crate::manifest::Row;
use crate::record::{self, Record};
use crate::{Cell, Manifest, Observation, Report, Scenario, Status};

/// How long an implementation may take over one answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// How many rows are played at a time.
const CONCURRENT_ROWS: usize = 4;

/// Something that claims to be SharedOS.
#[async_trait]
pub trait Implementation: Send + Sync {
    /// The rows that it is not to be held to.
    async fn declarations(&self) -> Result<Vec<Declaration>, PortError> {
        Ok(Vec::new())
    }

    /// Builds the scenario's world afresh, and observes each step. Stopping short leaves the row
    /// `not exercised`. Several scenarios may be played at once.
    async fn play(&self, scenario: Scenario) -> Result<Vec<Observation>, PortError>;
}

/// An implementation's excuse from a row.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    /// The row's id. One without an arming covers all of them.
    pub row: String,
    /// `notImplemented` if it lacks the feature, `notApplicable` if its types rule the attempt out.
    pub status: Status,
    /// Why the implementation cannot be held to the row.
    pub reason: String,
}

/// Runs every row. It errs only if the implementation declares something that it may not.
pub async fn run(
    manifest: &Manifest,
    implementation: &dyn Implementation,
) -> Result<Report, PortError> {
    run_chosen(manifest, |_| true, implementation).await
}

/// As [`run`], for the rows with these ids. An id without an arming covers all of them, and one
/// that names no row is an error.
pub async fn run_rows(
    manifest: &Manifest,
    ids: &[impl AsRef<str>],
    implementation: &dyn Implementation,
) -> Result<Report, PortError> {
    let ids: Vec<&str> = ids.iter().map(AsRef::as_ref).collect();
    for id in &ids {
        if !manifest.rows.iter().any(|row| row.is_named(id)) {
            return Err(format!("no row has the id {id:?}; a run of every row lists them").into());
        }
    }
    run_chosen(manifest, |row| ids.iter().any(|id| row.is_named(id)), implementation).await
}

async fn run_chosen(
    manifest: &Manifest,
    is_chosen: impl Fn(&Row) -> bool,
    implementation: &dyn Implementation,
) -> Result<Report, PortError> {
    // If this fails, no row is excused, and each row then reports the failure.
    let declarations = catch_panic_or_hang(implementation.declarations()).await.unwrap_or_default();
    for declared in &declarations {
        if !matches!(declared.status, Status::NotImplemented | Status::NotApplicable)
            || declared.reason.trim().is_empty()
            || !manifest.rows.iter().any(|row| row.is_named(&declared.row))
        {
            let rule = "name a real row, as notImplemented or notApplicable, with a reason";
            return Err(format!("the declaration of {:?} must {rule}", declared.row).into());
        }
    }

    let schema = record::event_schema()?;
    let cell = async |row: &Row| {
        if let Some(reason) = &row.not_implemented {
            return Cell::new(row, Status::NotImplemented).because(reason);
        }
        if let Some(declared) = declarations.iter().find(|declared| row.is_named(&declared.row)) {
            return Cell::new(row, declared.status)
                .because(format!("Declared: {}", declared.reason));
        }
        let played = play(row, implementation, Record::new(&schema)).await;
        played.unwrap_or_else(|error| Cell::new(row, Status::Fail).because(error))
    };
    let chosen = manifest.rows.iter().filter(|row| is_chosen(row));
    let rows = stream::iter(chosen).map(cell).buffered(CONCURRENT_ROWS).collect().await;
    Ok(Report { manifest_hash: manifest.hash()?, rows })
}

/// Turns a panic or a hang of the implementation into an error.
async fn catch_panic_or_hang<T>(
    answer: impl Future<Output = Result<T, PortError>>,
) -> Result<T, PortError> {
    match tokio::time::timeout(ANSWER_TIMEOUT, AssertUnwindSafe(answer).catch_unwind()).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_panic)) => Err("it panicked".into()),
        Err(_) => Err(format!("no answer within {ANSWER_TIMEOUT:?}").into()),
    }
}

async fn play(
    row: &Row,
    implementation: &dyn Implementation,
    mut record: Record<'_>,
) -> Result<Cell, PortError> {
    let (scenario, expected) = row.scenario()?;
    let mut observations =
        catch_panic_or_hang(implementation.play(scenario.clone())).await?.into_iter();
    let mut seen = Observation::default();
    for (number, (step, expect)) in (1..).zip(scenario.steps.iter().zip(expected)) {
        let label = || format!("step {number}, {}", serde_json::json!(step));
        let Some(next) = observations.next() else {
            return Ok(
                Cell::new(row, Status::NotExercised).because(format!("{} was not played", label()))
            );
        };
        for event in &next.events {
            if let Err(problem) = record.add(event) {
                let cell = Cell::new(row, Status::Fail).because(format!("{}: {problem}", label()));
                return Ok(Cell { observed: Some(event.clone()), ..cell });
            }
        }
        seen.events.extend(next.events);
        seen.reported.extend(next.reported);
        seen.handed.extend(next.handed);
        for (port, count) in next.entered {
            let total = seen.entered.entry(port).or_default();
            *total = total.saturating_add(count);
        }
        seen.result = next.result;
        seen.spent = next.spent;

        let Some(expect) = expect else { continue };
        if let Err(mismatch) = expect.check(step, &std::mem::take(&mut seen)) {
            let cell =
                Cell::new(row, Status::Fail).because(format!("{}: {}", label(), mismatch.what));
            return Ok(Cell {
                expected: Some(mismatch.expected),
                observed: Some(mismatch.observed),
                ..cell
            });
        }
    }
    Ok(Cell::new(row, Status::Pass))
}
