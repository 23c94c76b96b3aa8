//! Holding another program's file arguments to the rules of the file tools.

use async_trait::async_trait;

use crate::authority::{AccessContext, Requirement};
use crate::names::Action;
use crate::operations::{CallContext, HandlerError};

/// Turns paths as an agent wrote them into requirements, and allowed ones into paths of the host.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait PathResolver: Send + Sync {
    /// What each action on each path of one call requires, in the same order. It must not depend
    /// on which files exist, because a denial shows it to a caller that may not know.
    async fn requirements(
        &self,
        paths: Vec<(Action, String)>,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError>;

    /// The absolute path for each of `allowed`, provided that no link is on the way to it and that
    /// the guard accepts all that lies below it.
    async fn locate(
        &self,
        allowed: Vec<Requirement>,
        call: &CallContext,
    ) -> Result<Vec<String>, HandlerError>;
}
