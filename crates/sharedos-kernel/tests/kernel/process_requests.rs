//! What a confined process puts to a person.

use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_kernel::Process;

use crate::desk::*;
use crate::world::*;

/// Keeps what it is handed, and has rejected it already.
#[derive(Clone, Default)]
struct Rejecting(Arc<Mutex<Vec<Escalation>>>);

#[async_trait]
impl EscalationSink for Rejecting {
    async fn submit(&self, asked: &Escalation, _: &AccessContext) -> Result<(), HandlerError> {
        self.0.lock().push(asked.clone());
        Ok(())
    }

    async fn receipt(&self, asked: &Escalation, _: &AccessContext) -> Result<Receipt, PortError> {
        Ok(Receipt::new(asked.id.clone(), EscalationStatus::Rejected))
    }
}

async fn ask(process: &Process) {
    let process = process.clone();
    let asking = tokio::task::spawn_blocking(move || process.ask_for(&needs("notes:/a", "read")));
    assert_eq!(asking.await.unwrap().unwrap().status, EscalationStatus::Rejected);
}

#[tokio::test]
async fn a_running_process_puts_a_rejected_request_to_the_sink_again_after_five_minutes() {
    let (world, sink) = (Desk::new([]).world, Rejecting::default());
    world.set_clock(200);
    let kernel = world.builder().escalation_sink(sink.clone()).build().unwrap();
    let process = kernel.start_process(context(), "cat a").await.unwrap();
    for (seconds, filings) in [(200, 1), (499, 1), (500, 2), (501, 2)] {
        world.set_clock(seconds);
        ask(&process).await;
        assert_eq!(sink.0.lock().len(), filings, "at {seconds}");
    }
    let filed = sink.0.lock().pop().unwrap();
    assert_eq!(filed.command.as_deref(), Some("cat a"));
    assert_eq!(filed.tried, [needs("notes:/a", "read").to_capability()]);
}
