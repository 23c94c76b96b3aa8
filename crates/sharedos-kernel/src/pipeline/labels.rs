//! The labels of one operation, which are durable before anything of it is released.

use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_ports::{
    AccessContext, Address, Id, Label, RaisedLabel, ReasonCode, ResourceRef, ToolName,
};
use tokio::sync::Notify;

use super::failure::Failure;
use super::ports::Ports;
use super::record::Subject;
use super::turn::{Basis, TurnState};
use crate::decide::Marked;
use crate::fault::{ProviderKind, Reported};

/// It exists only under a policy that uses labels.
pub(crate) struct Labels {
    turn: Arc<TurnState>,
    operation_id: Option<Id>,
    tool: Option<ToolName>,
    state: Mutex<State>,
    /// Told of each label that is yet to be kept.
    added: Notify,
}

struct State {
    raised: Vec<RaisedLabel>,
    /// What the session is known to have.
    kept: Vec<Label>,
}

impl Labels {
    pub(super) fn new(basis: &Basis, subject: &Subject) -> Option<Arc<Self>> {
        Some(Arc::new(Self::beside(basis.labels.as_deref()?.to_vec(), basis, subject)))
    }

    /// The labels of an operation in a session that is known to have `kept`.
    pub(crate) fn beside(kept: Vec<Label>, basis: &Basis, subject: &Subject) -> Self {
        Self {
            turn: Arc::clone(&basis.turn),
            operation_id: subject.id.clone(),
            tool: subject.tool.clone(),
            state: Mutex::new(State { raised: Vec::new(), kept }),
            added: Notify::new(),
        }
    }

    pub(crate) fn add_marked(&self, marked: &[Marked<'_>]) {
        for Marked { resource, labels } in marked {
            self.add(labels, Some(resource));
        }
    }

    /// Notes that the operation raises `labels`, which `resource` bears.
    pub(super) fn add(&self, labels: &[Label], resource: Option<&ResourceRef>) {
        for label in labels {
            let mut state = self.state.lock();
            if state.raised.iter().any(|known| known.label == *label) {
                continue;
            }
            let mut raised = RaisedLabel::new(label.clone(), self.turn.now());
            raised.operation_id.clone_from(&self.operation_id);
            raised.tool.clone_from(&self.tool);
            raised.resource = resource.cloned();
            state.raised.push(raised);
            self.added.notify_one();
        }
    }

    pub(crate) fn names(&self) -> Vec<Label> {
        self.state.lock().raised.iter().map(|raised| raised.label.clone()).collect()
    }

    pub(crate) fn are_kept(&self) -> bool {
        let state = self.state.lock();
        state.raised.iter().all(|raised| state.kept.contains(&raised.label))
    }

    /// Makes those durable that the session is not known to have.
    pub(crate) async fn keep(&self) -> Result<(), Failure> {
        let known = self.state.lock().kept.clone();
        let kept = self.keep_in(&self.turn.context, &known).await?;
        self.state.lock().kept.extend(kept);
        Ok(())
    }

    /// Keeps labels as they are added, so that progress flows again, for as long as it is polled.
    pub(super) async fn keep_up(labels: Option<&Self>) -> Infallible {
        let Some(labels) = labels else { return std::future::pending().await };
        loop {
            labels.added.notified().await;
            // A failure holds progress back, and the result gets another try.
            drop(Box::pin(labels.keep()).await);
        }
    }

    /// The last step before a result is released, to the actor and to any other `audience`. It reads
    /// each session again, since a person may have cleared one while the effect ran.
    pub(super) async fn confirm(&self, audience: Option<&Address>) -> Result<(), Failure> {
        if self.state.lock().raised.is_empty() {
            return Ok(());
        }
        let context = &*self.turn.context;
        for actor in [&context.actor].into_iter().chain(audience) {
            let session = AccessContext { actor: actor.clone(), ..context.clone() };
            let held = labels_of_session(&self.turn.ports, &session).await?;
            self.keep_in(&session, &held).await?;
        }
        Ok(())
    }

    /// Raises in `session` all but those that are `held`, and returns them.
    async fn keep_in(
        &self,
        session: &AccessContext,
        held: &[Label],
    ) -> Result<Vec<Label>, Failure> {
        let mut lacking = self.state.lock().raised.clone();
        lacking.retain(|raised| !held.contains(&raised.label));
        if !lacking.is_empty() {
            raise_in_session(&self.turn.ports, session, &lacking).await?;
        }
        Ok(lacking.into_iter().map(|raised| raised.label).collect())
    }
}

/// The labels of the context's session, sorted.
pub(crate) async fn labels_of_session(
    ports: &Ports,
    context: &AccessContext,
) -> Result<Vec<Label>, Failure> {
    let store = ports.labels.as_deref().ok_or(Reported).map_err(unavailable)?;
    let labels = ports.faults.ask(ProviderKind::Labels, || store.labels(context)).await;
    let mut labels = labels.map_err(unavailable)?;
    labels.sort_unstable();
    Ok(labels)
}

async fn raise_in_session(
    ports: &Ports,
    context: &AccessContext,
    labels: &[RaisedLabel],
) -> Result<(), Failure> {
    let store = ports.labels.as_deref().ok_or(Reported).map_err(unavailable)?;
    let raised = ports.faults.ask(ProviderKind::Labels, || store.raise(context, labels)).await;
    raised.map_err(unavailable)
}

fn unavailable(_: Reported) -> Failure {
    Failure::denied(ReasonCode::LabelStoreUnavailable)
}
