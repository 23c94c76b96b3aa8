//! Running an allowed call on a thread that may block.

use sharedos_ports::{CallContext, HandlerError};

use crate::Files;
use crate::tree::Tree;

/// Whether a failure gives the caller back its use of a grant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refund {
    IfUnchanged,
    /// For a tool that only reads, whose failure is an answer too.
    Never,
}

impl Files {
    /// Does the `work` of an allowed call off the async threads. The call's record stays open until
    /// that has ended, even if the caller has gone.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        call: &CallContext,
        refund: Refund,
        work: impl FnOnce(&Tree) -> Result<T, HandlerError> + Send + 'static,
    ) -> Result<T, HandlerError> {
        let hold = call.hold();
        let files = self.clone();
        let call = CallContext::clone(call);
        let blocking = move || {
            let _hold = hold;
            let tree = Tree::open(files, call)?;
            work(&tree).map_err(|error| match error {
                HandlerError::Failed(error)
                    if refund == Refund::IfUnchanged && tree.changes() == 0 =>
                {
                    HandlerError::Unchanged(error)
                }
                error => error,
            })
        };
        tokio::task::spawn_blocking(blocking).await?
    }
}
