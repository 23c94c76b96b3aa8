//! What is known of a server, which its supervisor shares with its callers.

use std::sync::Arc;

use tokio::sync::watch;

use super::authorizer::Authorizer;
use super::inbox::Failure;
use super::offer::Offer;
use super::session::Session;

#[derive(Clone, Default)]
pub(super) struct ServerState {
    pub(super) session: Option<Session>,
    /// What it last listed. That stays while it is down, so that a crash does not change a catalogue.
    pub(super) offer: Option<Arc<Offer>>,
    /// Grows with each change to the offer.
    pub(super) generation: u64,
    pub(super) trouble: Option<String>,
    /// The trouble, if it came of a request.
    pub(super) failure: Option<Failure>,
    /// Set while it is down for want of a login.
    pub(super) awaited_login: Option<AwaitedLogin>,
    /// Whether its lists are about to be read again.
    pub(super) stale: bool,
    /// Whether they are being read for that reason.
    pub(super) rereading: bool,
}

#[derive(Clone)]
pub(super) struct AwaitedLogin {
    pub(super) failure: Failure,
    authorizer: Arc<dyn Authorizer>,
    rejected: Option<String>,
}

impl AwaitedLogin {
    /// There is none unless a login would cure `failure`.
    pub(super) fn after(failure: &Failure, authorizer: &Arc<dyn Authorizer>) -> Option<Self> {
        matches!(failure, Failure::LoginRequired(_) | Failure::ScopeRequired(_)).then(|| Self {
            failure: failure.clone(),
            authorizer: Arc::clone(authorizer),
            rejected: authorizer.login_id(),
        })
    }

    pub(super) fn has_come(&self) -> bool {
        self.authorizer.login_id().is_some_and(|id| Some(id) != self.rejected)
    }
}

impl ServerState {
    pub(super) fn is_up(&self) -> bool {
        self.session.as_ref().is_some_and(|session| !session.inbox.has_ended())
    }

    /// A catalogue is rebuilt when the offer's pointer changes, so an equal offer keeps it.
    pub(super) fn take_offer(&mut self, offer: Offer) {
        if self.offer.as_deref() != Some(&offer) {
            self.offer = Some(Arc::new(offer));
            self.generation += 1;
        }
    }
}

pub(super) fn mark_stale(state: &watch::Sender<ServerState>) {
    state.send_if_modified(|state| {
        let is_change = state.session.is_some() && !state.stale;
        state.stale |= is_change;
        is_change
    });
}
