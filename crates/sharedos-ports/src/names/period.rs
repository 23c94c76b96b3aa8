//! The length of a budget's window.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use crate::error::InvalidValue;

/// Largest first. A day is always 24 hours.
const UNITS: [(char, u32); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];
const REMEDY: &str = "write a whole number of seconds, minutes, hours or days, such as 30m or 1d";

/// A whole number of seconds, at least one. It is written as `90s`, `30m`, `12h` or `1d`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(NonZeroU32);

impl From<Period> for Duration {
    fn from(period: Period) -> Self {
        Self::from_secs(period.0.get().into())
    }
}

impl TryFrom<Duration> for Period {
    type Error = InvalidValue;

    fn try_from(length: Duration) -> Result<Self, InvalidValue> {
        let seconds = u32::try_from(length.as_secs()).ok().and_then(NonZeroU32::new);
        let whole = seconds.filter(|_| length.subsec_nanos() == 0);
        whole.map(Self).ok_or_else(|| InvalidValue::text("period", &format!("{length:?}"), REMEDY))
    }
}

impl FromStr for Period {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let in_seconds = |(unit, seconds): (char, u32)| {
            let count: u32 = text.strip_suffix(unit)?.parse().ok()?;
            NonZeroU32::new(count.checked_mul(seconds)?)
        };
        let seconds = UNITS.into_iter().find_map(in_seconds);
        seconds.map(Self).ok_or_else(|| InvalidValue::text("period", text, REMEDY))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = self.0.get();
        let divides = |(_, seconds): &(char, u32)| length.is_multiple_of(*seconds);
        let (unit, seconds) = UNITS.into_iter().find(divides).unwrap_or(('s', 1));
        write!(f, "{}{unit}", length / seconds)
    }
}

crate::json::as_text!(Period, { "type": "string", "pattern": "^[0-9]+[smhd]$" });
