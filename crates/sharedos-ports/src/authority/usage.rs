//! Counting what bounded grants have spent.

use std::num::NonZeroU64;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::error::PortError;
use crate::names::{Amount, GrantId, NamespaceId, Period, Timestamp};

/// Beyond this many, the two payments that lie closest together are counted at the later time.
const MAX_PAYMENTS: usize = 256;

/// What one grant may spend; see [`CapabilityGrant::budget`](crate::CapabilityGrant::budget).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Budget {
    /// The grant.
    pub grant_id: GrantId,
    /// Its `maxUses`.
    pub max_uses: Option<NonZeroU64>,
    /// Its `maxAmount`.
    pub max_amount: Option<Amount>,
    /// The span of time for which both hold. Without one they hold for all time.
    pub per: Option<Period>,
}

/// What one operation takes from one budget: a use, and an amount.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Draw {
    /// The budget.
    pub budget: Budget,
    /// Zero for a budget that has no `maxAmount`.
    pub amount: Amount,
    /// When the operation was decided.
    pub at: Timestamp,
}

/// Some uses, and what they amounted to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// How many.
    pub uses: u64,
    /// Their sum.
    pub amount: Amount,
}

impl Usage {
    fn plus(self, other: Self) -> Self {
        let uses = self.uses.saturating_add(other.uses);
        Self { uses, amount: self.amount.saturating_add(other.amount) }
    }

    fn minus(self, other: Self) -> Self {
        let uses = self.uses.saturating_sub(other.uses);
        Self { uses, amount: self.amount.saturating_sub(other.amount) }
    }
}

impl Draw {
    fn usage(&self) -> Usage {
        Usage { uses: 1, amount: self.amount }
    }

    fn fits_beside(&self, spent: Usage) -> bool {
        let total = spent.plus(self.usage());
        self.budget.max_uses.is_none_or(|most| total.uses <= most.get())
            && self.budget.max_amount.is_none_or(|most| total.amount <= most)
    }
}

/// What one grant has spent, and when. A store keeps one for each bounded grant, in memory or as
/// JSON, and leaves the arithmetic to its methods.
///
/// It forgets what has left the grant's window, and never holds more than 256 payments. Past that
/// it merges the closest, so a busy window may free up a little late, and never early.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spending {
    /// Oldest first.
    payments: Vec<(Timestamp, Usage)>,
    /// The time of the last draw. One from a clock that is behind counts as made then.
    latest: Option<Timestamp>,
}

impl Spending {
    /// For a grant without a window, of which only the number of uses is known.
    pub fn of_uses(uses: u64) -> Self {
        let usage = Usage { uses, amount: Amount::ZERO };
        Self { payments: vec![(Timestamp::MIN, usage)], latest: None }
    }

    /// All that it holds, which for a grant without a window is all that was ever spent.
    pub fn total(&self) -> Usage {
        self.payments.iter().fold(Usage::default(), |sum, (_, usage)| sum.plus(*usage))
    }

    /// What counts against `budget` at the time `at`.
    pub fn within(&self, budget: &Budget, at: Timestamp) -> Usage {
        self.counting(budget, at).fold(Usage::default(), |sum, (_, usage)| sum.plus(*usage))
    }

    /// Whether `draw` stays within its budget.
    pub fn has_room(&self, draw: &Draw) -> bool {
        draw.fits_beside(self.within(&draw.budget, draw.at))
    }

    /// When enough will have left the window for a `draw` that has no room, if that ever happens.
    pub fn frees_at(&self, draw: &Draw) -> Option<Timestamp> {
        let period = draw.budget.per?;
        let mut spent = self.within(&draw.budget, draw.at);
        for (paid_at, usage) in self.counting(&draw.budget, draw.at) {
            spent = spent.minus(*usage);
            if draw.fits_beside(spent) {
                return Some(paid_at.saturating_add(period.into()));
            }
        }
        None
    }

    /// Spends `draw`. Ask [`has_room`](Self::has_room) first.
    pub fn add(&mut self, draw: &Draw) {
        let now = self.not_before_latest(draw.at);
        self.latest = Some(now);
        self.payments.retain(|(paid_at, _)| counts(&draw.budget, *paid_at, now));
        self.payments.push((now, draw.usage()));

        let most = if draw.budget.per.is_some() { MAX_PAYMENTS } else { 1 };
        if self.payments.len() > most {
            self.merge_closest();
        }
    }

    /// Gives back a `draw` that was added.
    pub fn remove(&mut self, draw: &Draw) {
        // It may have been forgotten, and a later payment must not be taken for it.
        if !counts(&draw.budget, draw.at, self.not_before_latest(draw.at)) {
            return;
        }
        // From the earliest that could be its own, so that no later payment leaves the window early.
        let mut owed = draw.usage();
        for (paid_at, usage) in &mut self.payments {
            if *paid_at >= draw.at || draw.budget.per.is_none() {
                let held = *usage;
                *usage = held.minus(owed);
                owed = owed.minus(held);
            }
        }
        self.payments.retain(|(_, usage)| *usage != Usage::default());
    }

    fn not_before_latest(&self, at: Timestamp) -> Timestamp {
        self.latest.map_or(at, |latest| latest.max(at))
    }

    fn counting(
        &self,
        budget: &Budget,
        at: Timestamp,
    ) -> impl Iterator<Item = &(Timestamp, Usage)> {
        let now = self.not_before_latest(at);
        self.payments.iter().filter(move |(paid_at, _)| counts(budget, *paid_at, now))
    }

    fn merge_closest(&mut self) {
        let gaps = self.payments.array_windows().map(|[(earlier, _), (later, _)]| {
            jiff::Timestamp::from(*later).duration_since((*earlier).into())
        });
        let Some((closest, _)) = gaps.enumerate().min_by_key(|(_, gap)| *gap) else { return };
        let (_, earlier) = self.payments.remove(closest);
        if let Some((_, later)) = self.payments.get_mut(closest) {
            *later = later.plus(earlier);
        }
    }
}

/// Whether a payment is still within the budget's window.
fn counts(budget: &Budget, paid_at: Timestamp, now: Timestamp) -> bool {
    budget.per.is_none_or(|period| paid_at.saturating_add(period.into()) > now)
}

/// The answer to [`UsageStore::charge`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub enum Charge {
    /// Every draw was spent.
    Charged,
    /// This grant has no room for its draw, and nothing was spent.
    Exhausted(GrantId),
}

/// The [`Spending`] of bounded grants, by namespace and grant id. No call names a grant twice.
#[async_trait]
#[auto_impl::auto_impl(Arc)]
pub trait UsageStore: Send + Sync {
    /// What each of `grants` has spent, in the same order. It is the default for one never charged.
    async fn spent(
        &self,
        namespace: &NamespaceId,
        grants: &[GrantId],
    ) -> Result<Vec<Spending>, PortError>;

    /// In one atomic step, [adds](Spending::add) every draw if each [has room](Spending::has_room),
    /// and otherwise none.
    async fn charge(&self, namespace: &NamespaceId, draws: &[Draw]) -> Result<Charge, PortError>;

    /// [Removes](Spending::remove) each of `draws`, after a charge whose effect changed nothing.
    async fn refund(&self, namespace: &NamespaceId, draws: &[Draw]) -> Result<(), PortError>;
}
