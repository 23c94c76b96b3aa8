//! Exact quantities of whatever a tool counts, such as money.

use std::fmt;
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error};
use serde_json::Value;

use crate::error::InvalidValue;
use crate::json::exact::Decimal;

const PLACES: u32 = 18;
const ONE: u128 = 10_u128.pow(PLACES);
/// The first amount that is too large.
const LIMIT: u128 = 10_u128.pow(20) * ONE;

/// A decimal that is not negative, with up to 20 digits before the point and 18 after it.
///
/// In JSON it is read from a number or a string, and written as a string, which no reader rounds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(u128);

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(0);
    /// Stands for an amount that is absent, negative or unreadable. It is above every limit.
    pub const UNKNOWN: Self = Self(u128::MAX);

    /// The amount that an argument states, as a number or as the text of one.
    pub fn of_argument(argument: &Value) -> Self {
        match argument {
            Value::Number(number) => number.to_string().parse().unwrap_or(Self::UNKNOWN),
            Value::String(text) => text.parse().unwrap_or(Self::UNKNOWN),
            _ => Self::UNKNOWN,
        }
    }

    /// The sum, which is [`UNKNOWN`](Self::UNKNOWN) if it is too large.
    pub fn saturating_add(self, other: Self) -> Self {
        self.0.checked_add(other.0).filter(|sum| *sum < LIMIT).map_or(Self::UNKNOWN, Self)
    }

    /// The difference, or zero.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    fn of_decimal(Decimal { is_negative, digits, exponent }: Decimal) -> Option<Self> {
        if digits.is_empty() {
            return Some(Self::ZERO);
        }
        let zeros = u32::try_from(exponent.checked_add(PLACES.into())?).ok()?;
        let units = digits.parse::<u128>().ok()?.checked_mul(10_u128.checked_pow(zeros)?)?;
        (!is_negative && units < LIMIT).then_some(Self(units))
    }
}

impl From<u64> for Amount {
    fn from(whole: u64) -> Self {
        Self(u128::from(whole) * ONE)
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Self::saturating_add)
    }
}

impl FromStr for Amount {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let remedy = "write a number such as 500 or 12.50, not negative, \
            with at most 20 digits before the point and 18 after it";
        Decimal::parse(text)
            .and_then(Self::of_decimal)
            .ok_or_else(|| InvalidValue::text("amount", text, remedy))
    }
}

const UNKNOWN: &str = "unknown";

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::UNKNOWN {
            return f.pad(UNKNOWN);
        }
        let places = PLACES as usize;
        let in_full = format!("{}.{:0places$}", self.0 / ONE, self.0 % ONE);
        f.pad(in_full.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Debug for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Amount {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(text) if text == UNKNOWN => Ok(Self::UNKNOWN),
            Value::String(text) => text.parse().map_err(D::Error::custom),
            other => other.to_string().parse().map_err(D::Error::custom),
        }
    }
}

impl schemars::JsonSchema for Amount {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["number", "string"], "minimum": 0 })
    }
}
