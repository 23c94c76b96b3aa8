//! The labels of a process: those that it raises, and those that it learns of from its session.

use std::sync::{Arc, Weak};

use sharedos_ports::{Label, RaisedLabel, ReasonCode, Requirement};

use super::state::ProcessState;
use super::upkeep::has_lapsed;
use crate::decide::Search;
use crate::fault::Reported;
use crate::pipeline::{Basis, labels_of_session, raise_in_session};

#[derive(Default)]
pub(super) struct KnownLabels {
    /// All that the session has had while the process ran, sorted. They only grow: a person can
    /// clear the session, but not the memory of the process.
    pub(super) all: Arc<[Label]>,
    /// Those that the store is known to have now.
    stored: Vec<Label>,
}

impl KnownLabels {
    /// Takes in the labels of a new load, and has it decide by the earlier ones too.
    pub(super) fn take_up(&mut self, basis: &mut Basis) {
        if let Some(loaded) = &basis.labels {
            self.stored.clear();
            self.add(loaded);
        }
        self.apply_to(basis);
    }

    /// Adds them to those that `basis` decides by, if its policy uses any.
    pub(super) fn apply_to(&self, basis: &mut Basis) {
        if let Some(labels) = &mut basis.labels {
            *labels = union(labels, &self.all).into();
        }
    }

    fn add(&mut self, stored: &[Label]) {
        self.stored = union(&self.stored, stored);
        self.all = union(&self.all, stored).into();
    }
}

fn union(some: &[Label], others: &[Label]) -> Vec<Label> {
    let mut all = [some, others].concat();
    all.sort_unstable();
    all.dedup();
    all
}

impl ProcessState {
    /// The labels that `wanted` raises, if `search` has allowed it.
    pub(super) fn labels_of(
        &self,
        basis: &Basis,
        search: &Search<'_>,
        wanted: &Requirement,
    ) -> Result<Vec<Label>, ReasonCode> {
        let (Some(_), Some(found)) = (&basis.labels, search.found()) else { return Ok(Vec::new()) };
        let labels = basis.decider().labels_of(&found.allowance(), &self.request(wanted));
        labels.map_err(|Reported| ReasonCode::HostPolicyUnavailable)
    }

    /// Makes the labels of an allowed access durable. Returns whether `basis` lacks any of them.
    pub(super) fn raise_labels(
        &self,
        basis: &Basis,
        search: &Search<'_>,
        wanted: &Requirement,
    ) -> Result<bool, ReasonCode> {
        let labels = self.labels_of(basis, search, wanted)?;
        if labels.is_empty() {
            return Ok(false);
        }
        let mut lacking = union(&labels, &[]);
        let current = self.current.lock();
        lacking.retain(|label| !current.labels.stored.contains(label));
        drop(current);

        if !lacking.is_empty() {
            let describe = |label: &Label| {
                let mut raised = RaisedLabel::new(label.clone(), basis.turn.now());
                raised.operation_id = Some(self.origin.id.clone());
                raised.tool = Some(self.origin.tool.clone());
                raised.resource = Some(wanted.resource.clone());
                raised
            };
            let raised: Vec<_> = lacking.iter().map(describe).collect();
            let raising = raise_in_session(&self.ports, &self.context, &raised);
            self.runtime.block_on(raising).map_err(|_| ReasonCode::LabelStoreUnavailable)?;
            self.learn_of(&lacking);
        }
        self.note_as_shown(&labels);
        let decided_by = basis.labels.as_deref().unwrap_or_default();
        Ok(labels.iter().any(|label| !decided_by.contains(label)))
    }

    pub(super) async fn take_on_session_labels(&self) -> Result<(), ReasonCode> {
        if self.current.lock().basis.labels.is_none() {
            return Ok(());
        }
        let labels = labels_of_session(&self.ports, &self.context).await;
        let labels = labels.map_err(|_| ReasonCode::LabelStoreUnavailable)?;
        self.learn_of(&labels);
        self.note_as_shown(&labels);
        if self.lapsed.is_cancelled() { Err(ReasonCode::TurnExpired) } else { Ok(()) }
    }

    /// Decides by `stored` from now on. It is one step, so whoever finds that a label is held
    /// also finds the epoch that goes with it.
    fn learn_of(&self, stored: &[Label]) {
        let current = &mut *self.current.lock();
        let known_before = current.labels.all.len();
        current.labels.add(stored);
        if current.labels.all.len() == known_before {
            return;
        }
        current.labels.apply_to(&mut current.basis);
        if has_lapsed(self, &current.basis) {
            self.lapsed.cancel();
        }
        self.announce_epoch(current);
    }

    fn note_as_shown(&self, labels: &[Label]) {
        if let Some(call) = self.origin.call.as_ref().and_then(Weak::upgrade) {
            call.carries(labels);
        }
        let shown = &mut self.ledger.lock().end.labels;
        if labels.iter().any(|label| !shown.contains(label)) {
            *shown = union(shown, labels);
        }
    }
}
