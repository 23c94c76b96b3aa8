//! Finding drafts in the journal, and the requests that offer them.

use std::path::Path;

use sharedos_admin::{Error, ErrorKind, Result};
use sharedos_files::journal::{Drafts, Offer};
use sharedos_ports::{Address, DraftOffer, Id};
use sharedos_store::sql::Request;

use crate::changes::blocking;
use crate::host::Host;

impl Host {
    /// The drafts of each of this tenant's sessions, in each working tree.
    pub(super) async fn all_drafts(&self) -> Result<Vec<Drafts>> {
        let Some(journal) = self.journal.clone() else { return Ok(Vec::new()) };
        let mut all = blocking(move || journal.drafts()).await?;
        all.retain(|drafts| *drafts.namespace_id() == self.settings().tenant);
        Ok(all)
    }

    /// One session's drafts, for each working tree.
    pub(super) async fn drafts_of(&self, actor: &Address, session: &Id) -> Result<Vec<Drafts>> {
        let mut all = self.all_drafts().await?;
        all.retain(|drafts| drafts.actor() == actor && drafts.session() == session);
        Ok(all)
    }

    /// Whether a session has a draft in any working tree.
    pub(crate) async fn has_drafts(&self, actor: &Address, session: &Id) -> Result<bool> {
        let all = self.drafts_of(actor, session).await?;
        blocking(move || Ok(all.iter().any(|it| !it.list().is_ok_and(|all| all.is_empty())))).await
    }

    /// The drafts that `request` was made from, if this machine has them.
    pub(super) async fn drafts_behind(&self, request: &Request) -> Result<Option<Drafts>> {
        let all = self.drafts_of(&request.identity.actor, &request.identity.session).await?;
        Ok(all.into_iter().find(|drafts| is_offer_of(request, drafts)))
    }

    /// The copies that `request` stands for.
    pub(super) async fn offer_in(&self, request: &Request) -> Result<(Drafts, Offer)> {
        let digest = offered(request)?.digest;
        let drafts = self.drafts_behind(request).await?;
        drafts.and_then(|drafts| drafts.offer(&digest).map(|offer| (drafts, offer))).ok_or_else(
            || {
                Error::new(
                    ErrorKind::NotFound,
                    "the journal no longer has these drafts; answer the session's newer request, \
                 or answer this one on the machine where they were made",
                )
            },
        )
    }
}

pub(super) fn offered(request: &Request) -> Result<&DraftOffer> {
    request.escalation.drafts.as_ref().ok_or_else(|| Error::invalid("the request offers no drafts"))
}

pub(super) fn is_offer_of(Request { identity, escalation, .. }: &Request, drafts: &Drafts) -> bool {
    identity.actor == *drafts.actor()
        && identity.session == *drafts.session()
        && escalation.drafts.as_ref().is_some_and(|offer| is_in(offer, drafts.root()))
}

pub(super) fn is_in(offer: &DraftOffer, root: &Path) -> bool {
    offer.root == root.to_string_lossy()
}
