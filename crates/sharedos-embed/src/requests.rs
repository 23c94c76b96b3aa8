//! Which requests are put to a person.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{
    AccessContext, Escalation, EscalationSink, HandlerError, Id, Namespace, PortError, Receipt,
    async_trait,
};

/// Takes no request whose approval would let an agent spend without a bound. Whoever answers it may
/// use the command, which does not know the tools.
pub(crate) struct BoundedRequests {
    pub(crate) sink: Arc<dyn EscalationSink>,
    /// The namespaces in which some tool spends amounts.
    pub(crate) with_amounts: BTreeSet<Namespace>,
}

#[async_trait]
impl EscalationSink for BoundedRequests {
    async fn submit(
        &self,
        asked: &Escalation,
        context: &AccessContext,
    ) -> Result<(), HandlerError> {
        let mut namespaces = asked.capabilities().iter().map(|it| &it.resource.namespace);
        if asked.call.is_none()
            && !asked.from_process
            && namespaces.any(|it| self.with_amounts.contains(it))
        {
            return Err(HandlerError::invalid_arguments(
                "That spends an amount, so ask for one call: give \"call\" in place of \"needs\".",
            ));
        }
        self.sink.submit(asked, context).await
    }

    async fn receipt(
        &self,
        asked: &Escalation,
        context: &AccessContext,
    ) -> Result<Receipt, PortError> {
        self.sink.receipt(asked, context).await
    }

    async fn wait(
        &self,
        id: &Id,
        context: &AccessContext,
        patience: Duration,
    ) -> Result<Option<Receipt>, PortError> {
        self.sink.wait(id, context, patience).await
    }
}
