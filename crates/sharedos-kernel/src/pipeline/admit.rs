//! The one step from a decision to leave to act: charge, record and label.
//!
//! A call, a question within a call and an access of a process all take it.

use sharedos_ports::{Draw, ReasonCode};

use crate::decide::{Decision, Marked};
use crate::fault::Reported;

/// Proof that something was allowed, charged and noted for the record, and that its labels are
/// raised. Only the kernel's admission makes one, so a function that takes it cannot be reached
/// without a decision.
#[derive(Debug)]
pub struct Permit(());

/// Whoever asks for admission. Callers differ in how they keep their record and their labels.
pub(crate) trait Caller {
    type Refusal: From<ReasonCode>;

    /// Puts `decision` on the record with what it has `charged`. It fails if the decision refuses.
    async fn record(
        &mut self,
        decision: &Decision<'_>,
        charged: Vec<Draw>,
    ) -> Result<(), Self::Refusal>;

    /// Raises the labels of what the decision allows.
    async fn raise(&mut self, labels: &[Marked<'_>]) -> Result<(), Self::Refusal>;
}

/// Charges the bounded grants that `decision` rests on, records it, and raises its labels.
///
/// It waits for no store unless the caller does or a grant is bounded.
pub(crate) async fn admit<C: Caller>(
    caller: &mut C,
    mut decision: Decision<'_>,
) -> Result<Permit, C::Refusal> {
    // For a denial this charges nothing, and finds all else that the operation lacks. The future is
    // boxed because most decisions skip it.
    let charged =
        if decision.draws_on_budgets() { Box::pin(decision.charge()).await } else { Vec::new() };
    caller.record(&decision, charged).await?;
    decision.outcome().map_err(|denial| denial.reason.clone())?;
    raise_labels(caller, &decision).await?;
    Ok(Permit(()))
}

pub(crate) async fn raise_labels<C: Caller>(
    caller: &mut C,
    decision: &Decision<'_>,
) -> Result<(), C::Refusal> {
    let labels = decision.labels().map_err(|Reported| ReasonCode::HostPolicyUnavailable)?;
    caller.raise(&labels).await
}
