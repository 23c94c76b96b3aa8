//! Telling a client when its tools have changed. A grant, a rule or the passing of time can do that,
//! from any process, so the gateway polls one revision for all clients. When that changes, it lists
//! the tools of each client again.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::{Value, json};
use sharedos_kernel::Turn;
use sharedos_ports::{Digest, Timestamp};
use tokio::sync::{Mutex, watch};
use tokio::time::sleep;

use super::outlet::Outlet;
use super::request::Request;
use super::tools::published;
use super::{Gateway, MAX_SUBSCRIPTIONS};
use crate::Extensions;
use crate::wire::{self, RpcError};

const INTERVAL: Duration = Duration::from_millis(500);
/// Each snapshot during an outage is an audit event, so fewer are taken.
const OUTAGE_INTERVAL: Duration = Duration::from_secs(10);
/// This catches changes that no revision shows, such as a token that expires.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

/// The state of all that a catalogue is made from.
#[derive(Default)]
pub(super) struct Changes {
    revision: watch::Sender<Option<String>>,
    /// Held by the one watcher that polls for all.
    polling: Mutex<()>,
}

/// One client's tools at some moment.
struct Snapshot {
    /// `None` during an outage.
    tools: Option<Digest>,
    /// For how long time alone will not change them.
    valid_for: Duration,
    changes: watch::Receiver<Option<String>>,
}

impl Gateway {
    pub(super) async fn watch_session(&self, extensions: &Extensions, outlet: &Outlet) {
        let first = self.snapshot(extensions).await;
        let notice = wire::notification(TOOLS_CHANGED, &json!({}));
        let watching = self.watch(first, extensions, || outlet.send_unless_behind(notice.clone()));
        self.closing.run_until_cancelled(watching).await;
    }

    pub(super) async fn listen(&self, request: &Request) -> Result<Value, RpcError> {
        let wants_tools = request.param::<Value>("notifications")?.get("toolsListChanged")
            == Some(&Value::Bool(true));
        let full = || {
            let limit = format!("{MAX_SUBSCRIPTIONS} in all, and a share of that for each caller");
            RpcError::new(
                RpcError::INTERNAL_ERROR,
                format!("too many subscriptions are open: {limit}"),
            )
        };
        let _slot = self.subscriptions.try_acquire().map_err(|_| full())?;
        let meta = json!({ "io.modelcontextprotocol/subscriptionId": request.id });

        let listening = async {
            let first = self.snapshot(&request.extensions).await;
            let honoured =
                if wants_tools { json!({ "toolsListChanged": true }) } else { json!({}) };
            let accepted = json!({ "_meta": meta, "notifications": honoured });
            let outlet = &request.outlet;
            outlet.send(wire::notification("notifications/subscriptions/acknowledged", &accepted));
            let notice = wire::notification(TOOLS_CHANGED, &json!({ "_meta": meta }));
            let notify = || {
                if wants_tools {
                    outlet.send_unless_behind(notice.clone());
                }
            };
            self.watch(first, &request.extensions, notify).await;
        };
        tokio::select! {
            biased;
            () = self.closing.cancelled() => {}
            () = self.callers.let_wait(&request.extensions) => return Err(full()),
            () = listening => {}
        }
        Ok(json!({ "_meta": meta }))
    }

    /// Calls `notify` at each change, until the caller has lapsed.
    async fn watch(&self, mut known: Snapshot, extensions: &Extensions, notify: impl Fn()) {
        while known.tools.is_some() || !self.callers.has_lapsed(extensions).await {
            tokio::select! {
                () = sleep(known.valid_for) => {}
                _ = known.changes.changed() => {}
                never = self.poll_revision() => match never {},
            }
            let now = self.snapshot(extensions).await;
            if now.tools != known.tools {
                notify();
            }
            known = now;
        }
    }

    async fn poll_revision(&self) -> Infallible {
        let _alone = self.changes.polling.lock().await;
        loop {
            sleep(INTERVAL).await;
            self.note_revision().await;
        }
    }

    async fn note_revision(&self) -> bool {
        let revision = self.callers.revision().await;
        #[cfg(feature = "upstream")]
        let revision = revision.map(|callers| format!("{callers} {}", self.servers.revision()));
        let is_known = revision.is_some();
        let note =
            |known: &mut Option<String>| std::mem::replace(known, revision.clone()) != revision;
        self.changes.revision.send_if_modified(note);
        is_known
    }

    async fn snapshot(&self, extensions: &Extensions) -> Snapshot {
        // Taken first, so that a change during the snapshot leads to another.
        let has_revision = self.note_revision().await;
        let changes = self.changes.revision.subscribe();
        if let Ok(turn) = self.turn(extensions).await
            && let Ok(tools) = turn.explain_tools().await
        {
            let shown = tools.iter().filter(|(_, why)| why.is_none()).map(|(it, _)| published(it));
            let tools = serde_json::to_vec(&Vec::from_iter(shown)).ok().map(Digest::of_bytes);
            let valid_for =
                if has_revision { until_a_grant_starts_or_ends(&turn) } else { INTERVAL };
            return Snapshot { tools, valid_for, changes };
        }
        Snapshot { tools: None, valid_for: OUTAGE_INTERVAL, changes }
    }
}

fn until_a_grant_starts_or_ends(turn: &Turn) -> Duration {
    let grants = turn.authority().map(|held| held.grants()).unwrap_or_default();
    let moments = grants.iter().flat_map(|grant| [grant.constraints.not_before, grant.ends_at()]);
    let next = moments.flatten().filter(|at| *at > turn.context().now).min();
    let wait =
        next.map_or(LONGEST_INTERVAL, |next| next.saturating_duration_since(Timestamp::now()));
    wait.clamp(INTERVAL, LONGEST_INTERVAL)
}
