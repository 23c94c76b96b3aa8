use std::time::Duration;

use futures_util::future::{try_join, try_join_all};
use sharedos_ports::{
    AccessContext, Address, Escalation, EscalationSink, EscalationStatus, Id, PortError, Receipt,
};

use super::{CALLERS, expect, new_tenant};

const REASON: &str = "It's not for you, é.";

/// Checks an [`EscalationSink`] that joins requests and lets agents wait. `reject` turns down the
/// pending request with that id, which that context made, for that reason.
pub async fn escalation_sink(
    sink: &impl EscalationSink,
    reject: impl AsyncFn(&Id, &AccessContext, &str) -> Result<(), PortError>,
) -> Result<(), PortError> {
    let asker = new_tenant()?;
    let receipts = try_join_all((0..CALLERS).map(|_| ask(sink, &asker, "this"))).await?;
    let first = ask(sink, &asker, "this").await?;
    expect("a new request is pending", first.status, EscalationStatus::Pending)?;
    for receipt in &receipts {
        expect("requests on one topic are joined", receipt, &first)?;
    }
    let other = ask(sink, &asker, "that").await?;
    expect("other topics are kept apart", other.id == first.id, false)?;

    let standing = sink.wait(&first.id, &asker, Duration::from_millis(1)).await?;
    expect("a wait ends with its patience", standing.as_ref(), Some(&first))?;
    for stranger in other_requesters(&asker)? {
        let told = sink.wait(&first.id, &stranger, Duration::ZERO).await?;
        expect("only the requester is told of a request", told, None)?;
        let own = ask(sink, &stranger, "this").await?;
        expect("nobody joins another's request", own.id == first.id, false)?;
    }

    let mut rejected = Receipt::new(first.id.clone(), EscalationStatus::Rejected);
    rejected.reason = Some(REASON.to_owned());
    let waiting = sink.wait(&first.id, &asker, Duration::from_secs(20));
    let (heard, ()) = try_join(waiting, reject(&first.id, &asker, REASON)).await?;
    expect("a waiter hears the answer", heard.as_ref(), Some(&rejected))?;
    expect("a rejected request is not filed again", ask(sink, &asker, "this").await?, rejected)?;
    expect("an answer is for one topic", ask(sink, &asker, "that").await?, other)
}

async fn ask(
    sink: &impl EscalationSink,
    asker: &AccessContext,
    reason: &str,
) -> Result<Receipt, PortError> {
    let escalation = Escalation::new(reason.to_owned(), asker.owner.clone(), asker.now);
    sink.submit(&escalation, asker).await.map_err(|refusal| refusal.to_string())?;
    sink.receipt(&escalation, asker).await
}

/// Contexts that differ only in their tenant, their actor or their authority.
fn other_requesters(asker: &AccessContext) -> Result<[AccessContext; 3], PortError> {
    let stranger: Address = "agent:stranger".parse()?;
    Ok([
        AccessContext { namespace_id: new_tenant()?.namespace_id, ..asker.clone() },
        AccessContext { actor: stranger.clone(), ..asker.clone() },
        AccessContext { authority: stranger, ..asker.clone() },
    ])
}
