//! Telling a client when its tools have changed. A grant, a rule or the passing of time can do that,
//! from any process, so the gateway simply looks.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::Extensions;
use rmcp::service::{NotificationContext, SubscriptionContext};
use sharedos_ports::Digest;

use super::Gateway;
use super::tools::published;

const INTERVAL: Duration = Duration::from_millis(500);
/// Each look during an outage is an audit event, so there are fewer.
const OUTAGE_INTERVAL: Duration = Duration::from_secs(10);

impl Gateway {
    async fn fingerprint(&self, extensions: &Extensions) -> Option<Digest> {
        let tools = self.turn(extensions).await.ok()?.explain_tools().await.ok()?;
        let shown: Vec<_> =
            tools.iter().filter(|(_, why)| why.is_none()).map(|(it, _)| published(it)).collect();
        serde_json::to_vec(&shown).ok().map(Digest::of_bytes)
    }

    /// Says whether the tools differ from `known`, a little later.
    async fn changed(&self, extensions: &Extensions, known: &mut Option<Digest>) -> bool {
        let interval = if known.is_some() { INTERVAL } else { OUTAGE_INTERVAL };
        tokio::time::sleep(interval).await;
        let now = self.fingerprint(extensions).await;
        let has_changed = *known != now;
        *known = now;
        has_changed
    }

    pub(super) async fn watch_session(
        &self,
        NotificationContext { peer, extensions, .. }: NotificationContext<RoleServer>,
    ) {
        let gateway = self.clone();
        let mut known = self.fingerprint(&extensions).await;
        tokio::spawn(async move {
            while !peer.is_transport_closed() {
                if gateway.changed(&extensions, &mut known).await {
                    drop(peer.notify_tool_list_changed().await);
                }
            }
        });
    }

    pub(super) async fn watch_subscription(&self, subscription: &SubscriptionContext) {
        let request = subscription.request_context();
        let watch = async {
            let mut known = self.fingerprint(&request.extensions).await;
            while known.is_some() || !self.callers.has_lapsed(&request.extensions).await {
                if self.changed(&request.extensions, &mut known).await {
                    drop(subscription.sink().notify_tool_list_changed().await);
                }
            }
        };
        request.ct.run_until_cancelled(watch).await;
    }
}
