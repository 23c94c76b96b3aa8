//! What a process puts to a person: each grant that it lacks, and each rule that asks.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_ports::limits::MAX_CAPABILITIES;
use sharedos_ports::{
    AuditKind, Capability, Denial, Escalation, EscalationStatus, Id, Label, ReasonCode, Receipt,
    Requirement, Timestamp, Waiver,
};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::ProcessState;
use crate::authority::request_for;
use crate::operations::escalation::{Filing, answer, escalate_definition};
use crate::pipeline::{Basis, mediate};

/// A process that tries a thousand hosts must not bury the person, or use up its actor's requests.
const MAX_MISSING_GRANTS: usize = 16;
const MAX_SETS_OF_RULES: usize = 16;
const MAX_CALLS_REMEMBERED: usize = 16;
/// Each filing is on the record, whether or not the sink has room for it.
const MAX_FILINGS: usize = 1024;
const MAX_TRIED: usize = 8;
/// Only the sink knows when a rejection lapses, so a rejected request is put to it again this often.
const TIME_BETWEEN_REFILINGS: Duration = Duration::from_mins(5);

/// What one request is about.
#[derive(Clone, PartialEq)]
pub(super) enum Topic {
    /// One approval must lift all of these.
    Rules(Vec<Label>),
    MissingGrant(Requirement),
}

/// One request, and what it is to hold.
#[derive(Clone)]
struct Petition {
    topic: Topic,
    wanted: Vec<Requirement>,
    /// The refused accesses that led to it.
    tried: Vec<Requirement>,
    /// Whether the process has been refused since this was last looked at.
    is_due: bool,
    /// The id of the authority that was last asked for, and when.
    asked: Option<(Id, Timestamp)>,
    receipt: Option<Receipt>,
}

#[derive(Default)]
pub(super) struct Asking {
    petitions: Mutex<Vec<Petition>>,
    /// The requests for its latest calls.
    calls: Mutex<Vec<Receipt>>,
    /// Told when a petition falls due.
    pub(super) due: Notify,
    /// How many filings there have been. It is held through each, so they reach the sink in order.
    filings: tokio::sync::Mutex<usize>,
}

impl Asking {
    /// Adds `wanted` to the request on `topic`, as far as there is room. Nothing is filed yet.
    pub(super) fn note(&self, topic: Topic, tried: &Requirement, wanted: &Requirement) {
        let mut petitions = self.petitions.lock();
        if !petitions.iter().any(|petition| petition.topic == topic)
            && has_room_for(&topic, &petitions)
        {
            let topic = topic.clone();
            petitions.push(Petition {
                topic,
                wanted: vec![],
                tried: vec![],
                is_due: true,
                asked: None,
                receipt: None,
            });
        }
        if let Some(petition) = petitions.iter_mut().find(|petition| petition.topic == topic) {
            petition.add(tried, wanted);
            petition.is_due = true;
        } else if let Some(petition) = petitions.last_mut() {
            // That has the answers looked up, and an approval makes room for the next attempt.
            petition.is_due = true;
        }
        self.due.notify_one();
    }

    pub(super) fn receipts(&self) -> Vec<Receipt> {
        let petitions = self.petitions.lock();
        let of_petitions = petitions.iter().filter_map(|petition| petition.receipt.clone());
        of_petitions.chain(self.calls.lock().clone()).collect()
    }

    /// Notes how the request for a call stands.
    pub(super) fn note_call(&self, receipt: &Receipt) {
        let mut calls = self.calls.lock();
        calls.retain(|known| known.id != receipt.id);
        if calls.len() == MAX_CALLS_REMEMBERED {
            calls.remove(0);
        }
        calls.push(receipt.clone());
    }

    pub(super) fn receipt_on(&self, topic: &Topic) -> Option<Receipt> {
        self.petitions.lock().iter().find(|petition| petition.topic == *topic)?.receipt.clone()
    }

    fn take_due(&self) -> Vec<Petition> {
        let mut due = Vec::new();
        for petition in self.petitions.lock().iter_mut().filter(|petition| petition.is_due) {
            petition.is_due = false;
            due.push(petition.clone());
        }
        due
    }

    fn update(&self, topic: &Topic, change: impl FnOnce(&mut Petition)) {
        if let Some(petition) =
            self.petitions.lock().iter_mut().find(|petition| petition.topic == *topic)
        {
            change(petition);
        }
    }
}

fn has_room_for(topic: &Topic, petitions: &[Petition]) -> bool {
    let is_approved = |it: &Receipt| it.status == EscalationStatus::Approved;
    let petitions: Vec<_> =
        petitions.iter().filter(|it| !it.receipt.as_ref().is_some_and(is_approved)).collect();
    let on_rules =
        petitions.iter().filter(|petition| matches!(petition.topic, Topic::Rules(_))).count();
    match topic {
        Topic::Rules(_) => on_rules < MAX_SETS_OF_RULES,
        Topic::MissingGrant(_) => petitions.len() - on_rules < MAX_MISSING_GRANTS,
    }
}

impl Petition {
    fn add(&mut self, tried: &Requirement, wanted: &Requirement) {
        if self.tried.len() < MAX_TRIED && !self.tried.contains(tried) {
            self.tried.push(tried.clone());
        }
        if self.wanted.contains(wanted) {
            return;
        }
        let mut capabilities: Vec<_> =
            self.wanted.iter().chain([wanted]).map(capability_key).collect();
        capabilities.sort();
        capabilities.dedup();
        if capabilities.len() <= MAX_CAPABILITIES {
            self.wanted.push(wanted.clone());
        }
    }
}

/// Requirements with the same key become one capability.
fn capability_key(wanted: &Requirement) -> impl Ord + use<> {
    let Capability { resource, scope, .. } = wanted.to_capability();
    (resource, scope)
}

impl ProcessState {
    /// What `wanted` would be asked about under, if it is refused and an approval could help.
    pub(super) fn topic_of(&self, basis: &Basis, wanted: &Requirement) -> Option<Topic> {
        let Denial { reason, metadata, .. } = self.denial_of(basis, wanted)?;
        if !metadata.ask.is_empty() {
            return Some(Topic::Rules(metadata.ask.clone()));
        }
        let lacks_a_grant =
            matches!(reason, ReasonCode::NoMatchingGrant | ReasonCode::GrantExhausted);
        (lacks_a_grant && !self.is_refused_even_if_granted(basis, wanted))
            .then(|| Topic::MissingGrant(wanted.clone()))
    }

    fn is_refused_even_if_granted(&self, basis: &Basis, wanted: &Requirement) -> bool {
        let objection = basis.decider().objection_if_granted(&self.live.origin.request(wanted));
        objection.map_or(true, |it| it.is_some_and(|objection| objection.ask.is_empty()))
    }

    pub(super) fn denial_of(&self, basis: &Basis, wanted: &Requirement) -> Option<Denial> {
        self.live.search(basis, wanted).outcome().err().cloned()
    }

    /// Files each request that has fallen due, if the actor may escalate.
    pub(super) async fn file_what_is_due(&self) {
        let mut filings = self.asking.filings.lock().await;
        let due = self.asking.take_due();
        if due.is_empty() || self.live.ports.escalations.is_none() || self.finished.is_cancelled() {
            return;
        }
        // Before the load, so that an approval which is seen here is also among the grants.
        self.look_up_answers().await;
        let Some(basis) = self.live.fresh_basis().await else { return };

        for Petition { topic, wanted, tried, asked, .. } in due {
            let is_settled = |it: &Requirement| self.topic_of(&basis, it).as_ref() != Some(&topic);
            let (settled, refused): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_settled);
            let (done, tried): (Vec<_>, Vec<_>) = tried.into_iter().partition(is_settled);
            self.asking.update(&topic, |petition| {
                petition.wanted.retain(|it| !settled.contains(it));
                petition.tried.retain(|it| !done.contains(it));
            });

            let mut escalation = self.describe(&basis, &topic, &refused);
            escalation.tried = tried.iter().map(Requirement::to_capability).collect();
            let Some(wanted_now) = escalation.requested_authority.as_ref().map(|it| it.id.clone())
            else {
                continue;
            };
            let now = escalation.requested_at;
            let last_filed = asked.filter(|(id, _)| *id == wanted_now).map(|(_, at)| at);
            let status = self.asking.receipt_on(&topic).map(|receipt| receipt.status);
            let is_refiling = match status.zip(last_filed) {
                Some((EscalationStatus::Pending, _)) => continue,
                Some((EscalationStatus::Rejected, at)) => {
                    if now.saturating_duration_since(at) < TIME_BETWEEN_REFILINGS {
                        continue;
                    }
                    true
                }
                _ => false,
            };
            if *filings >= MAX_FILINGS {
                continue;
            }
            let Some(filing) = self.filing(&basis, escalation) else { continue };
            // Refilings are bounded by their pace, and must not use up a long run's filings.
            *filings += usize::from(!is_refiling);
            let ended = mediate(&basis.turn, filing, CancellationToken::new()).await;
            if let Ok(filed) = ended.into_typed::<Escalation>() {
                self.asking.update(&topic, |petition| {
                    petition.asked = Some((wanted_now, now));
                    petition.receipt = Some(filed.receipt());
                });
            }
        }
    }

    /// Brings the receipts of pending requests up to date.
    pub(super) async fn look_up_answers(&self) {
        let petitions = self.asking.petitions.lock().clone();
        for Petition { topic, receipt, .. } in petitions {
            if let Some(receipt) = receipt {
                let receipt = self.answer_to(receipt, Duration::ZERO).await;
                self.asking.update(&topic, |petition| petition.receipt = Some(receipt));
            }
        }
        let calls = self.asking.calls.lock().clone();
        for receipt in calls {
            self.asking.note_call(&self.answer_to(receipt, Duration::ZERO).await);
        }
    }

    /// How a request stands once it is answered, or when `patience` runs out.
    pub(super) async fn answer_to(&self, request: Receipt, patience: Duration) -> Receipt {
        if request.status != EscalationStatus::Pending {
            return request;
        }
        let (ports, context) = (&self.live.ports, &self.live.context);
        let sink = ports.escalations.as_deref();
        let answer = answer(sink, &request.id, context, patience, &ports.faults).await;
        answer.ok().flatten().unwrap_or(request)
    }

    fn describe(&self, basis: &Basis, topic: &Topic, refused: &[Requirement]) -> Escalation {
        let mut waiver = None;
        let reason = match topic {
            Topic::MissingGrant(Requirement { action, resource, .. }) => {
                format!("A confined program has no grant of {action} on {resource}.")
            }
            Topic::Rules(rules) => {
                let denials = refused.iter().filter_map(|wanted| self.denial_of(basis, wanted));
                let mut grants: Vec<_> = denials.filter_map(|it| it.matched_grant_id).collect();
                grants.sort();
                grants.dedup();
                waiver = Some(Waiver { rules: rules.clone(), grants });
                let rules: Vec<_> = rules.iter().map(Label::as_str).collect();
                format!("A rule asks before a confined program goes on: {}.", rules.join(", "))
            }
        };
        let context = &basis.turn.context;
        let now = basis.turn.now();
        let mut escalation = Escalation::new(reason, context.owner.clone(), now);
        let capabilities = refused.iter().map(Requirement::to_capability);
        escalation.requested_authority = request_for(context, capabilities, now);
        escalation.waiver = waiver;
        escalation.from_process = true;
        escalation
    }

    /// There is none unless the actor may escalate.
    pub(super) fn filing(&self, basis: &Basis, mut escalation: Escalation) -> Option<Filing> {
        if let AuditKind::ProcessStarted(start) = &self.started.kind {
            escalation.command = Some(start.command.clone());
        }
        let sink = self.live.ports.escalations.clone()?;
        let tool = Arc::new(escalate_definition().ok()?);
        let filing = Filing::new(Some(sink), tool, escalation);
        filing.could_be_allowed(basis).then_some(filing)
    }
}
