//! The life of a request, which is the same in every store.

use std::collections::HashSet;
use std::time::Duration;

use sharedos_ports::limits::MAX_FILED_BYTES;
use sharedos_ports::{
    AccessContext, Digest, Escalation, EscalationStatus, GrantId, HandlerError, Id, Identity,
    PortError, ReasonCode, Receipt, Timestamp,
};

/// So that one agent cannot bury its reviewer. Its processes have as many places again, so that
/// a noisy one does not take the agent's.
const MAX_PENDING: usize = 32;
/// Processes that meet a rule which is being asked about may add requests up to this many in all.
const MAX_PENDING_OF_PROCESSES: usize = 128;
/// For the arguments of all of one actor's pending requests.
const MAX_PENDING_BYTES: usize = 4 * MAX_FILED_BYTES;
/// How many of one actor's requests can be answered though they are no longer listed.
pub(crate) const MAX_UNLISTED: usize = 256;

const TIME_TO_ANSWER: Duration = Duration::from_hours(7 * 24);
const QUIET_AFTER_REJECTION: Duration = Duration::from_hours(1);
/// How long an answer can be asked for. Its events stay on the record.
pub(crate) const TIME_KEPT: Duration = Duration::from_hours(7 * 24);

/// A request as a store keeps it. What it asks for never changes, so an id stands for just what a
/// person was shown under it.
#[derive(Debug, Clone)]
pub(crate) struct Filed {
    pub(crate) identity: Identity,
    /// Without the call's arguments, which are kept apart so that they can be dropped.
    pub(crate) escalation: Escalation,
    pub(crate) topic: Digest,
    pub(crate) argument_bytes: usize,
    /// Whether a person is shown it, and repeats join it.
    pub(crate) is_listed: bool,
    /// When it expires if it is pending, and when it may be asked again if it was rejected.
    pub(crate) holds_until: Timestamp,
    pub(crate) answered_at: Option<Timestamp>,
}

/// What a person says to a request.
#[derive(Debug, Clone)]
pub(crate) enum Answer {
    Approved,
    Rejected(Option<String>),
}

/// What becomes of a request that is submitted.
#[derive(Debug)]
pub(crate) enum Admission {
    /// An earlier request speaks for it.
    Joined,
    Added,
    /// It is listed in place of these, since it asks for all that they do or offers newer drafts.
    /// They can still be answered.
    Supersedes(Vec<Id>),
    NoRoom(HandlerError),
}

impl Filed {
    pub(crate) fn new(
        escalation: &Escalation,
        context: &AccessContext,
        now: Timestamp,
    ) -> Result<Self, PortError> {
        let mut escalation = escalation.clone();
        let arguments = escalation.call.as_mut().and_then(|call| call.arguments.take());
        Ok(Self {
            identity: context.into(),
            topic: escalation.topic(context)?,
            escalation,
            argument_bytes: arguments.map_or(0, |arguments| arguments.to_string().len()),
            is_listed: true,
            holds_until: now.saturating_add(TIME_TO_ANSWER),
            answered_at: None,
        })
    }

    pub(crate) fn id(&self) -> &Id {
        &self.escalation.id
    }

    pub(crate) fn was_made_by(&self, context: &AccessContext) -> bool {
        self.identity.namespace_id == context.namespace_id
            && self.identity.actor == context.actor
            && self.identity.authority == context.authority
    }

    fn status(&self, now: Timestamp) -> EscalationStatus {
        match self.escalation.status {
            EscalationStatus::Pending if self.holds_until <= now => EscalationStatus::Expired,
            status => status,
        }
    }

    pub(crate) fn is_pending(&self, now: Timestamp) -> bool {
        self.status(now) == EscalationStatus::Pending
    }

    pub(crate) fn receipt(&self, now: Timestamp) -> Receipt {
        let mut receipt = Receipt::new(self.id().clone(), self.status(now));
        receipt.reason = self.escalation.answer.clone();
        receipt
    }

    /// Decides on this new request. `earlier` has its actor's pending requests, and those on its topic.
    pub(crate) fn admission(&self, earlier: &[&Self], now: Timestamp) -> Admission {
        let on_topic = || earlier.iter().filter(|other| other.topic == self.topic);
        if on_topic().any(|other| other.bars_its_topic(now)) {
            return Admission::Joined;
        }
        let listed = || on_topic().filter(|other| other.is_listed && other.is_pending(now));
        if listed().any(|other| other.covers(self)) {
            return Admission::Joined;
        }
        // A request for other paths may be that of another process, and must stay in sight.
        let is_offer = self.escalation.drafts.is_some();
        let covered = listed().filter(|other| is_offer || self.covers(other));
        let covered: Vec<_> = covered.map(|other| other.id().clone()).collect();
        if covered.is_empty() {
            self.find_room(earlier, now)
        } else {
            Admission::Supersedes(covered)
        }
    }

    /// Rejected drafts are gone, and later ones must not go unseen.
    fn bars_its_topic(&self, now: Timestamp) -> bool {
        // Earlier releases stored the rejection of a host with no end.
        let has_lapsed = self.escalation.is_for_a_process_grant()
            && self.answered_at.is_some_and(|at| at.saturating_add(QUIET_AFTER_REJECTION) <= now);
        self.escalation.status == EscalationStatus::Rejected
            && now < self.holds_until
            && !has_lapsed
            && self.escalation.drafts.is_none()
    }

    /// Whether it asks for all that `other`, a request on the same topic, does.
    fn covers(&self, other: &Self) -> bool {
        let asked = self.escalation.capabilities();
        self.escalation.drafts == other.escalation.drafts
            && other.rests_on().iter().all(|grant| self.rests_on().contains(grant))
            && other.escalation.capabilities().iter().all(|wanted| asked.contains(wanted))
    }

    /// The grants under which it asks to waive the rules of its topic.
    fn rests_on(&self) -> &[GrantId] {
        self.escalation.waiver.as_ref().map_or(&[], |waiver| &waiver.grants)
    }

    fn find_room(&self, earlier: &[&Self], now: Timestamp) -> Admission {
        let is_rival = |other: &&&Self| {
            other.is_listed
                && other.is_pending(now)
                && other.escalation.from_process == self.escalation.from_process
        };
        let rivals: Vec<_> = earlier.iter().filter(is_rival).collect();
        let bytes: usize = rivals.iter().map(|other| other.argument_bytes).sum();
        let topics: HashSet<_> = rivals.iter().map(|other| other.topic).collect();
        let is_full = topics.len() >= MAX_PENDING && !topics.contains(&self.topic);
        let problem = if is_full || rivals.len() >= MAX_PENDING_OF_PROCESSES {
            format!("{} of your requests are waiting", rivals.len())
        } else if bytes + self.argument_bytes > MAX_PENDING_BYTES {
            format!("Your waiting requests may hold {MAX_PENDING_BYTES} bytes of arguments in all")
        } else {
            return Admission::Added;
        };
        let message = format!("{problem}; ask again once some are answered.");
        Admission::NoRoom(HandlerError::failed(ReasonCode::EscalationFailed, message))
    }

    /// Whether `answer` to this request also answers `other`, a request of the same actor.
    pub(crate) fn settles(&self, other: &Self, answer: &Answer, now: Timestamp) -> bool {
        let is_included = match answer {
            _ if self.escalation.drafts.is_some() => other.id() == self.id(),
            Answer::Approved => self.covers(other),
            Answer::Rejected(_) => true,
        };
        other.topic == self.topic && other.is_pending(now) && is_included
    }

    pub(crate) fn take_answer(&mut self, answer: &Answer, now: Timestamp) {
        self.answered_at = Some(now);
        self.argument_bytes = 0;
        match answer {
            Answer::Approved => {
                self.escalation.status = EscalationStatus::Approved;
                self.holds_until = now;
            }
            Answer::Rejected(reason) => {
                self.escalation.status = EscalationStatus::Rejected;
                self.escalation.answer = reason.clone();
                self.holds_until = now.saturating_add(QUIET_AFTER_REJECTION);
            }
        }
    }
}

/// The receipt of the request that was `submitted`, or of the one that it joined. That may
/// have been answered since.
pub(crate) fn receipt_among<'a>(
    on_topic: impl IntoIterator<Item = &'a Filed>,
    submitted: &Filed,
    now: Timestamp,
) -> Result<Receipt, PortError> {
    let rank = |filed: &&Filed| {
        let is_joined = filed.is_listed && filed.is_pending(now) && filed.covers(submitted);
        (filed.id() == submitted.id(), is_joined, filed.answered_at)
    };
    let found = on_topic.into_iter().max_by_key(rank).ok_or("the request was never submitted")?;
    Ok(found.receipt(now))
}
