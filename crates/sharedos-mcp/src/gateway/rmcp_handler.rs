//! The gateway as a handler of the rmcp crate.

use std::sync::Arc;

use rmcp::model::{
    ClientNotification, ClientRequest, CustomResult, ServerCapabilities, ServerConfig, ServerResult,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, Peer, RoleServer, Service};
use serde::Deserialize;
use serde_json::json;
use sharedos_ports::json::{Object, from_value};
use tokio::sync::mpsc;

use super::Gateway;
use super::methods::capabilities;
use super::outlet::{Outgoing, Outlet};
use super::request::Request;
use crate::wire;

/// rmcp reads each request into its own types first. So it takes the last of a repeated key, sets no
/// bound on memory, and leaves a message that it cannot read unanswered. [`Gateway::serve_streams`]
/// has none of these faults, and can put a server's questions to any client.
///
/// ```
/// use sharedos_kernel::Kernel;
/// use sharedos_mcp::Gateway;
/// use sharedos_mcp::rmcp::ServiceExt;
/// use sharedos_ports::AccessContext;
/// use sharedos_store::{FixedGrants, MemoryAudit};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let kernel = Kernel::builder(FixedGrants::default(), MemoryAudit::default()).build()?;
/// let (scout, ana) = ("agent:scout".parse()?, "human:ana".parse()?);
/// let context = AccessContext::new("acme".parse()?, scout, ana, "review".parse()?);
///
/// let (near, far) = tokio::io::duplex(4096);
/// let (_gateway, client) = tokio::join!(Gateway::new(kernel, context).serve(near), ().serve(far));
/// assert!(client?.list_all_tools().await?.is_empty());
/// # Ok(())
/// # }
/// ```
impl Service<RoleServer> for Gateway {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        #[derive(Deserialize)]
        struct Written {
            method: String,
            params: Option<Object>,
        }

        let malformed =
            |error: serde_json::Error| ErrorData::internal_error(error.to_string(), None);
        let Written { method, params } = from_value(json!(request)).map_err(malformed)?;
        let mut params = params.unwrap_or_default();
        params.insert("_meta".to_owned(), json!(context.meta));
        let (outlet, mut notices) = Outlet::new();
        let mut request = Request::new(json!(context.id), method, params, outlet);
        request.extensions = context.extensions;
        let request = Arc::new(request);

        let outcome = tokio::select! {
            biased;
            () = pass_on(&mut notices, &context.peer) => None,
            outcome = context.ct.run_until_cancelled(self.respond(&request)) => outcome,
        };
        notices.close();
        pass_on(&mut notices, &context.peer).await;
        match outcome.ok_or_else(|| ErrorData::internal_error("it was cancelled", None))? {
            Ok(text) if request.method == "initialize" || request.method == "server/discover" => {
                serde_json::from_str(&text).map_err(malformed)
            }
            Ok(text) => Ok(CustomResult::new(text.parse().map_err(malformed)?).into()),
            Err(error) => Err(from_value(json!(error)).map_err(malformed)?),
        }
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        NotificationContext { peer, extensions, .. }: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        if let ClientNotification::InitializedNotification(_) = notification {
            let gateway = self.clone();
            tokio::spawn(async move {
                let (outlet, mut notices) = Outlet::new();
                tokio::select! {
                    () = gateway.watch_session(&extensions, &outlet) => {}
                    () = pass_on(&mut notices, &peer) => {}
                    () = until_closed(&peer) => {}
                }
            });
        }
        Ok(())
    }

    fn get_info(&self) -> ServerConfig {
        let offered: ServerCapabilities = from_value(capabilities()).unwrap_or_default();
        let info = from_value(wire::implementation()).unwrap_or_default();
        ServerConfig::new(offered).with_server_info(info)
    }
}

async fn pass_on(notices: &mut mpsc::UnboundedReceiver<Outgoing>, peer: &Peer<RoleServer>) {
    while let Some(notice) = notices.recv().await {
        if let Ok(notice) = serde_json::from_str(&notice.text) {
            drop(peer.send_notification(notice).await);
        }
    }
}

async fn until_closed(peer: &Peer<RoleServer>) {
    while !peer.is_transport_closed() {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
