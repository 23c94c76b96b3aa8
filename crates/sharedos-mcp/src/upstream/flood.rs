//! Hanging up on a server that asks faster than it reads. rmcp would queue the answers without bound.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::JsonRpcMessage;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::{IntoTransport, Transport};

const MAX_UNSENT_ANSWERS: usize = 1024;

pub(super) fn guarded<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> impl Transport<RoleClient, Error = E> {
    Guarded { inner: transport.into_transport(), unsent: Arc::default() }
}

struct Guarded<T> {
    inner: T,
    /// Each answer holds a clone until it is written.
    unsent: Arc<()>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Guarded<T> {
    type Error = T::Error;

    /// Errors show this, and by default it is the whole name of the type.
    fn name() -> Cow<'static, str> {
        "MCP".into()
    }

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let is_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let counted = is_answer.then(|| Arc::clone(&self.unsent));
        let sending = self.inner.send(message);
        async move {
            let sent = sending.await;
            drop(counted);
            sent
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        if Arc::strong_count(&self.unsent) > MAX_UNSENT_ANSWERS {
            return None;
        }
        self.inner.receive().await
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
