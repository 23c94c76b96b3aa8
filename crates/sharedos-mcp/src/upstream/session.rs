//! One connection to a server, and the state that its users share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequest, CancelledNotificationParam, ClientCapabilities, ClientConfig, ClientRequest,
    ProgressNotificationParam, ProgressToken, RequestId,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, ServiceError};
use rmcp::{ClientHandler, Peer, RoleClient};
use serde_json::{Value, json};
use sharedos_ports::json::from_value;
use sharedos_ports::{CallContext, Progress};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::offer::Offer;

/// What is known of a server.
#[derive(Clone, Default)]
pub(super) struct Link {
    pub(super) session: Option<Session>,
    /// What it last listed. That stays while it is down, so that a crash does not change a catalogue.
    pub(super) offer: Option<Arc<Offer>>,
    pub(super) trouble: Option<String>,
    /// Whether its lists are about to be read again.
    pub(super) stale: bool,
    /// Whether they are being read for that reason.
    pub(super) rereading: bool,
}

impl Link {
    pub(super) fn is_up(&self) -> bool {
        self.session.as_ref().is_some_and(|session| !session.peer.is_transport_closed())
    }
}

/// Hears what a server sends unasked. It declares no capability, so that rmcp declines every request
/// for sampling, roots or elicitation.
#[derive(Clone)]
pub(super) struct Listener {
    pub(super) link: watch::Sender<Link>,
    pub(super) calls: Arc<Mutex<HashMap<ProgressToken, CallContext>>>,
}

impl Listener {
    /// Has the supervisor read the lists again, which also shows whether the server is still there.
    pub(super) fn mark_stale(&self) {
        self.link.send_if_modified(|link| {
            let is_news = link.session.is_some() && !link.stale;
            if is_news {
                link.stale = true;
            }
            is_news
        });
    }
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), crate::implementation())
    }

    async fn on_progress(
        &self,
        notice: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let call = self.calls.lock().get(&notice.progress_token).cloned();
        if let Some(call) = call {
            call.report(Progress {
                progress: notice.progress,
                total: notice.total,
                message: notice.message,
            });
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.mark_stale();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.mark_stale();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.mark_stale();
    }
}

#[derive(Clone)]
pub(super) struct Session {
    pub(super) peer: Peer<RoleClient>,
    pub(super) listener: Listener,
    pub(super) runtime: Handle,
}

/// A request that has been sent. Dropped before its answer, it is cancelled.
struct Pending<'a> {
    session: &'a Session,
    token: ProgressToken,
    unanswered: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.session.listener.calls.lock().remove(&self.token);
        if let Some(id) = self.unanswered.take() {
            let peer = self.session.peer.clone();
            let notice = CancelledNotificationParam::new(Some(id), None);
            self.session.runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

impl Session {
    /// Sends one request, exactly once. rmcp's own methods would cache some and repeat others.
    pub(super) async fn request(
        &self,
        method: &str,
        params: Value,
        timeout: Duration,
        call: Option<&CallContext>,
    ) -> Result<Value, ServiceError> {
        // Reading a `ClientRequest` tries every kind in turn, which a call is spared.
        let request: serde_json::Result<ClientRequest> = match method {
            "tools/call" => from_value(params).map(|params| CallToolRequest::new(params).into()),
            _ => from_value(json!({ "method": method, "params": params })),
        };
        let request = request.map_err(|_| ServiceError::UnexpectedResponse)?;
        let options = PeerRequestOptions::with_timeout(timeout);
        let options = if call.is_some() { options.reset_timeout_on_progress() } else { options };
        let handle = self.peer.send_cancellable_request(request, options).await?;

        let token = handle.progress_token.clone();
        if let Some(call) = call {
            self.listener.calls.lock().insert(token.clone(), call.clone());
        }
        let mut pending = Pending { session: self, token, unanswered: Some(handle.id.clone()) };
        let result = handle.await_response().await;
        pending.unanswered = None;
        serde_json::to_value(result?).map_err(|_| ServiceError::UnexpectedResponse)
    }
}
