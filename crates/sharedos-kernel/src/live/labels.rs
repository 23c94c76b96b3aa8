//! The labels that live authority decides by: those that the work raises, and those of its session.

use std::sync::Arc;

use sharedos_ports::{Label, ReasonCode};

use super::Live;
use crate::decide::Marked;
use crate::pipeline::{Basis, Labels, labels_of_session};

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

impl Live {
    pub(crate) fn labels(&self) -> Arc<[Label]> {
        Arc::clone(&self.current.lock().labels.all)
    }

    /// Makes `marked` durable in the session, and decides by them from now on.
    pub(crate) async fn raise(&self, marked: &[Marked<'_>]) -> Result<(), ReasonCode> {
        let stored = self.current.lock().labels.stored.clone();
        let labels = Labels::beside(stored, &self.last_basis(), &self.origin.subject());
        labels.add_marked(marked);
        if !labels.are_kept() {
            labels.keep().await.map_err(|_| ReasonCode::LabelStoreUnavailable)?;
            self.learn_of(&labels.names());
        }
        Ok(())
    }

    /// Reads the session's labels now, if the policy uses any, and decides by them from now on.
    pub(crate) async fn read_labels(&self) -> Result<Vec<Label>, ReasonCode> {
        if self.last_basis().labels.is_none() {
            return Ok(Vec::new());
        }
        let labels = labels_of_session(&self.ports, &self.context).await;
        let labels = labels.map_err(|_| ReasonCode::LabelStoreUnavailable)?;
        self.learn_of(&labels);
        if self.lapsed.is_cancelled() { Err(ReasonCode::TurnExpired) } else { Ok(labels) }
    }

    /// This is one step, so whoever finds that a label is held also finds the epoch that goes with it.
    fn learn_of(&self, stored: &[Label]) {
        let current = &mut *self.current.lock();
        let known_before = current.labels.all.len();
        current.labels.add(stored);
        if current.labels.all.len() > known_before {
            current.labels.apply_to(&mut current.basis);
            self.take_effect(current);
        }
    }
}
