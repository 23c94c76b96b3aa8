use std::sync::Mutex;
use std::time::Duration;

use sharedos_conformance::contract;
use sharedos_ports::*;

use crate::assert_caught;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    NeverJoins,
    JoinsAcrossActors,
    TellsAnyone,
    DropsTheReason,
    ForgetsRejections,
}
use Flaw::*;

struct Sink {
    flaw: Option<Flaw>,
    /// Each with its asker and topic.
    kept: Mutex<Vec<(String, Digest, Receipt)>>,
}

fn asker(context: &AccessContext) -> String {
    format!("{} {} {}", context.namespace_id, context.actor, context.authority)
}

#[async_trait]
impl EscalationSink for Sink {
    async fn submit(&self, new: &Escalation, context: &AccessContext) -> Result<(), HandlerError> {
        let receipt = Receipt::new(new.id.clone(), EscalationStatus::Pending);
        self.kept.lock().unwrap().push((asker(context), new.topic(context)?, receipt));
        Ok(())
    }

    async fn receipt(
        &self,
        new: &Escalation,
        context: &AccessContext,
    ) -> Result<Receipt, PortError> {
        let wanted = new.topic(context)?;
        let kept = self.kept.lock().unwrap();
        let found = kept.iter().find(|(who, topic, receipt)| match self.flaw {
            Some(NeverJoins) => receipt.id == new.id,
            Some(JoinsAcrossActors) => *topic == wanted,
            Some(ForgetsRejections) if receipt.status == EscalationStatus::Rejected => false,
            _ => *topic == wanted && *who == asker(context),
        });
        Ok(found.unwrap().2.clone())
    }

    async fn wait(
        &self,
        id: &Id,
        context: &AccessContext,
        _: Duration,
    ) -> Result<Option<Receipt>, PortError> {
        // The suite's answer comes at its next step.
        tokio::task::yield_now().await;
        let kept = self.kept.lock().unwrap();
        let (who, _, receipt) = kept.iter().find(|(_, _, receipt)| receipt.id == *id).unwrap();
        Ok((*who == asker(context) || self.flaw == Some(TellsAnyone)).then(|| receipt.clone()))
    }
}

async fn check(flaw: Option<Flaw>) -> Result<(), PortError> {
    let sink = Sink { flaw, kept: Mutex::default() };
    let reject = async |id: &Id, _: &AccessContext, reason: &str| {
        let mut kept = sink.kept.lock().unwrap();
        let (_, _, receipt) = kept.iter_mut().find(|(_, _, receipt)| receipt.id == *id).unwrap();
        receipt.status = EscalationStatus::Rejected;
        receipt.reason = (flaw != Some(DropsTheReason)).then(|| reason.to_owned());
        Ok(())
    };
    contract::escalation_sink(&sink, reject).await
}

#[tokio::test]
async fn the_suite_passes_a_sound_sink_and_catches_each_flaw() {
    check(None).await.unwrap();
    for (flaw, promise) in [
        (NeverJoins, "are joined"),
        (JoinsAcrossActors, "nobody joins"),
        (TellsAnyone, "only the requester"),
        (DropsTheReason, "hears the answer"),
        (ForgetsRejections, "not filed again"),
    ] {
        assert_caught(flaw, check(Some(flaw)).await, promise);
    }
}
