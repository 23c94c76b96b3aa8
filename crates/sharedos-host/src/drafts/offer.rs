//! Keeping one request pending for each session that has drafts to offer.

use std::collections::BTreeSet;
use std::time::Duration;

use sharedos_admin::text::safe;
use sharedos_admin::{Error, Result};
use sharedos_files::journal::Drafts;
use sharedos_ports::{AccessContext, Escalation, EscalationSink, HandlerError, Receipt, Timestamp};
use sharedos_sandbox::Sandbox;
use sharedos_store::sql::Request;
use tokio::time::timeout;

use super::find::{is_in, is_offer_of, offered};
use crate::changes::blocking;
use crate::host::Host;

const REASON: &str = "Its commands have changed protected files. Only it sees the changes so far.";

/// The end of a command waits no longer for the store.
const TIME_TO_OFFER: Duration = Duration::from_secs(10);

impl Host {
    /// Has the drafts of the commands of `sandbox` offered as requests.
    pub(crate) fn offer_drafts_of(&self, sandbox: &Sandbox) {
        let host = self.clone();
        sandbox.on_drafts(move |drafts, paths, context| {
            let host = host.clone();
            Box::pin(async move {
                let offered = timeout(TIME_TO_OFFER, host.offer_drafts(&drafts, paths, &context));
                offered.await.map_err(Error::failed).flatten().unwrap_or_else(|error| {
                    tracing::warn!("the drafts wait for the next command: {}", safe(error));
                    None
                })
            })
        });
    }

    /// Makes the session's request offer just the drafts at `paths`, as they are now, and gives that
    /// request. If there is nothing to offer, it is withdrawn.
    async fn offer_drafts(
        &self,
        drafts: &Drafts,
        paths: Vec<String>,
        context: &AccessContext,
    ) -> Result<Option<Receipt>> {
        if paths.is_empty() && !drafts.has_offers() {
            return Ok(None);
        }
        let own = drafts.clone();
        let Some(offer) = blocking(move || own.freeze(&paths)).await? else {
            return self.withdraw_offer_of(drafts).await.map(|()| None);
        };
        let pending = self.requests().await?;
        let mut earlier = pending.iter().filter(|request| is_offer_of(request, drafts));
        if let Some(same) = earlier.find(|it| it.escalation.drafts.as_ref() == Some(&offer)) {
            return Ok(Some(same.escalation.receipt()));
        }

        let mut escalation =
            Escalation::new(REASON.into(), context.owner.clone(), Timestamp::now());
        escalation.drafts = Some(offer);
        let request = Request::new(escalation, context);
        self.record_offer(&request).await?;
        let sink = self.request_sink();
        sink.submit(&request.escalation, context).await.map_err(|error| match error {
            HandlerError::Internal(error) => error.into(),
            refusal => Error::failed(refusal),
        })?;
        Ok(Some(sink.receipt(&request.escalation, context).await?))
    }

    /// Makes one new request of the drafts that are left from `answered` and from any that replaced it.
    pub(super) async fn offer_the_rest(
        &self,
        drafts: &Drafts,
        answered: &Request,
    ) -> Result<Option<Receipt>> {
        let mut requests = self.requests().await?;
        requests.retain(|request| is_offer_of(request, drafts));
        let offers = requests.iter().chain([answered]).flat_map(|it| &it.escalation.drafts);
        let paths: BTreeSet<_> = offers.flat_map(|it| it.changes()).map(|it| it.1.into()).collect();
        // An older request could bring back what has just been rejected.
        self.withdraw_offer_of(drafts).await?;
        let context = self.context_of(&answered.identity);
        self.offer_drafts(drafts, paths.into_iter().collect(), &context).await
    }

    /// Withdraws the requests that offer a draft which is gone, and offers the rest anew.
    pub(crate) async fn review_offers(&self) -> Result {
        if !self.all_drafts().await?.iter().any(Drafts::has_offers) {
            return Ok(());
        }
        for request in self.requests().await?.iter().filter(|it| it.escalation.drafts.is_some()) {
            let Some(drafts) = self.drafts_behind(request).await? else { continue };
            let is_gone = |(_, path)| matches!(drafts.get(path), Ok(None));
            if offered(request)?.changes().any(is_gone) {
                self.offer_the_rest(&drafts, request).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn withdraw_offer_of(&self, drafts: &Drafts) -> Result {
        self.withdraw_offers(|asker, offer| {
            asker.actor == *drafts.actor()
                && asker.session == *drafts.session()
                && is_in(offer, drafts.root())
        })
        .await?;
        let drafts = drafts.clone();
        blocking(move || drafts.keep_offers(0)).await
    }
}
