//! What a handler or provider is handed while it runs.

use std::any::Any;
use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::outcome::OperationError;
use crate::authority::{AccessContext, Requirement};
use crate::json::Object;
use crate::names::{Action, Id, Label, ResourceRef};

/// How far a long operation has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The work done so far, in any unit. It only grows.
    pub progress: f64,
    /// All the work, if that is known.
    pub total: Option<f64>,
    /// A word on what is happening.
    pub message: Option<String>,
}

/// Whoever waits for a turn's operations, and can be reached while they run. A handler reaches them
/// only through its [`CallContext`], so that labels and views hold.
#[async_trait]
pub trait Requester: Send + Sync {
    /// Hears how far an operation has come. It must not block.
    fn progress(&self, _progress: Progress) {}

    /// What it tells handlers of itself, such as its trace. That decides nothing.
    fn notes(&self) -> Option<&Object> {
        None
    }

    /// Its answer to what a handler [asks](Call::ask), if it gives one.
    async fn answer(&self, _question: Value) -> Option<Value> {
        None
    }
}

/// Why a handler's question got no answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unanswered {
    /// It was not shown.
    NotAsked(OperationError),
    /// No answer came, or the operation was no longer allowed when it did. The handler should stop.
    Abandoned(OperationError),
}

/// One authorized operation, as its handler sees it. It shows no grant.
///
/// Clones are cheap and may move to another thread. Once the operation has ended, they all answer
/// that it is cancelled, and the guard refuses everything.
pub type CallContext = Arc<dyn Call>;

/// The methods of a [`CallContext`]. The kernel implements this.
pub trait Call: Any + Send + Sync {
    /// Who is calling.
    fn access(&self) -> &AccessContext;

    /// The id that the operation's events and result carry. A retry under a caller's own id has the
    /// same one, so it can serve as part of an idempotency key.
    fn operation_id(&self) -> &Id;

    /// What the operation was authorized for.
    fn requirements(&self) -> &[Requirement];

    /// Whether a grant's view applies, so that the caller will get only some fields of the output.
    fn is_under_view(&self) -> bool;

    /// The guard: whether `action` may be done to `entry`. That is so when one of the operation's
    /// requirements covers the entry and the ceiling keeps the allow for it.
    ///
    /// Refusals are counted on the record. If the ceiling malfunctions the answer is no, and the
    /// whole operation ends `host_policy_unavailable` whatever its handler returns: as a failure
    /// if it may have changed something, and otherwise as a denial. An entry that is allowed raises
    /// its labels.
    fn allows(&self, action: &Action, entry: &ResourceRef) -> bool;

    /// The guard for searches: as [`allows`](Self::allows), but it raises no label. Pass each entry
    /// that the result or a progress report tells of to [`found`](Self::found) first.
    fn may_search(&self, action: &Action, entry: &ResourceRef) -> bool;

    /// Raises the labels of an entry that a search returns: those of `action`, and those of `read`.
    fn found(&self, action: &Action, entry: &ResourceRef);

    /// Raises `labels`, because the result holds what another session produced, such as a message.
    fn carries(&self, labels: &[Label]);

    /// The guard for listings: as [`allows`](Self::allows), but a requirement on a folder alone
    /// also covers the names directly in it. It raises no label, so do no more with the entry than name it.
    fn may_name(&self, action: &Action, entry: &ResourceRef) -> bool;

    /// Whether the actor's grants and the host's policy would allow `action` on `resource` through
    /// this tool, however many uses are left. It authorizes nothing. Ask it before a message names
    /// something that lies outside the operation's requirements.
    fn could(&self, action: &Action, resource: &ResourceRef) -> bool;

    /// Has one more requirement decided, for a need that shows only while the operation runs. The
    /// whole operation is decided again with it, on the record. No grant pays twice for one operation.
    fn require(
        &self,
        requirement: Requirement,
    ) -> Pin<Box<dyn Future<Output = Result<(), OperationError>> + Send + '_>>;

    /// Keeps the operation's ending off the record until the hold is dropped. Move one into any
    /// work that goes on in another thread or task, so that nothing lands after the ending.
    fn hold(&self) -> Hold;

    /// Whether nobody waits for the result any more. The handler's future is dropped then, so
    /// only work on other threads or tasks needs to ask.
    fn is_cancelled(&self) -> bool;

    /// Resolves once [`is_cancelled`](Self::is_cancelled) holds.
    fn cancelled(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;

    /// Tells the caller how far the operation has come, if the caller listens.
    fn report(&self, progress: Progress);

    /// The [notes](Requester::notes) of whoever waits for the result.
    fn notes(&self) -> Option<&Object>;

    /// Puts `question` to whoever waits for the result, if `permit` is allowed and no view applies.
    ///
    /// The operation's labels are raised first. Before the question is shown, and again before its
    /// answer is given, the whole operation is decided on the grants, rules and labels of that moment.
    /// No grant pays twice for one operation.
    fn ask(
        &self,
        permit: Requirement,
        question: Value,
    ) -> Pin<Box<dyn Future<Output = Result<Value, Unanswered>> + Send + '_>>;
}

/// A sign that an operation's work is still going on; see [`Call::hold`].
#[must_use]
pub struct Hold {
    _guard: Box<dyn Send + Sync>,
}

impl Hold {
    /// A hold that drops `guard` when it ends.
    pub fn new(guard: impl Send + Sync + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hold").finish_non_exhaustive()
    }
}

impl fmt::Debug for dyn Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallContext")
            .field("access", self.access())
            .field("requirements", &self.requirements())
            .finish_non_exhaustive()
    }
}
