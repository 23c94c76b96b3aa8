//! Instants, and the port that tells the time.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::error::InvalidValue;

/// An instant. Read from RFC 3339 with any offset, and written in UTC.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(jiff::Timestamp);

impl Timestamp {
    /// The earliest instant that RFC 3339 can write in UTC.
    pub const MIN: Self = Self(jiff::Timestamp::constant(-62_167_219_200, 0));
    /// The latest instant.
    pub const MAX: Self = Self(jiff::Timestamp::MAX);

    /// The system's time. The kernel asks its [`Clock`] instead.
    pub fn now() -> Self {
        jiff::Timestamp::now().into()
    }

    /// This instant plus `duration`, or [`MAX`](Self::MAX).
    pub fn saturating_add(self, duration: Duration) -> Self {
        self.0.checked_add(duration).map_or(Self::MAX, Self)
    }

    /// This instant less `duration`, or [`MIN`](Self::MIN).
    pub fn saturating_sub(self, duration: Duration) -> Self {
        self.0.checked_sub(duration).map_or(Self::MIN, Self::from)
    }

    /// How long after `earlier` it is, or zero.
    pub fn saturating_duration_since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(instant: jiff::Timestamp) -> Self {
        Self(instant).max(Self::MIN)
    }
}

impl From<Timestamp> for jiff::Timestamp {
    fn from(instant: Timestamp) -> Self {
        instant.0
    }
}

impl FromStr for Timestamp {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        // jiff reads much of ISO 8601 and RFC 9557 besides; the separators tell RFC 3339 apart.
        let rfc_3339 = matches!(
            text.as_bytes(),
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b't', _, _, b':', _, _, b':', rest @ ..]
                if matches!(rest, [.., b'Z' | b'z'] | [.., b'+' | b'-', _, _, b':', _, _])
        );
        let remedy = "write a real date and time with an offset, such as 2026-06-01T12:00:00Z";
        match text.parse().map(Self) {
            Ok(instant) if rfc_3339 && instant >= Self::MIN => Ok(instant),
            _ => Err(InvalidValue::text("time", text, remedy)),
        }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::json::as_text!(Timestamp, { "type": "string", "format": "date-time" });

/// Tells the kernel the time, once per decision. Any `Fn() -> Timestamp` is a clock.
pub trait Clock: Send + Sync {
    /// The present instant.
    fn now(&self) -> Timestamp;
}

impl<F: Fn() -> Timestamp + Send + Sync> Clock for F {
    fn now(&self) -> Timestamp {
        self()
    }
}
