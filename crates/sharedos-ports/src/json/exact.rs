//! JSON in one exact form, whichever features of `serde_json` a build has.
//!
//! The protocol's canonical JSON rounds large integers, and so cannot tell two calls apart that
//! differ in one.

use serde::{Serialize, Serializer};
use serde_json::{Number, Value};

/// A number as `digits` times ten to the `exponent`, with no zero at either end of the digits.
#[derive(PartialEq)]
pub(crate) struct Decimal {
    pub(crate) is_negative: bool,
    /// Empty for zero.
    pub(crate) digits: String,
    pub(crate) exponent: i64,
}

impl Decimal {
    /// Reads the text of a number, such as `-12.50` or `1e3`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) {
            return None;
        }

        let written = format!("{whole}{fraction}");
        let significant = written.trim_end_matches('0');
        let shift = significant.len() as i64 - whole.len() as i64;
        let exponent = exponent.parse::<i64>().ok()?.checked_sub(shift)?;
        let digits = significant.trim_start_matches('0').to_owned();
        if digits.is_empty() {
            return Some(Self { is_negative: false, digits, exponent: 0 });
        }
        Some(Self { is_negative: text.starts_with('-'), digits, exponent })
    }
}

/// Serialises a value with its keys in order and each of its numbers in one spelling.
pub(crate) struct Exact<'a>(pub(crate) &'a Value);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Exact)),
            Value::Object(object) => {
                let mut entries: Vec<_> = object.iter().collect();
                entries.sort_unstable_by_key(|(key, _)| *key);
                serializer.collect_map(entries.into_iter().map(|(key, item)| (key, Exact(item))))
            }
            Value::Number(number) => match as_exact_float(number) {
                Some(float) => serializer.serialize_f64(float),
                None => number.serialize(serializer),
            },
            other => other.serialize(serializer),
        }
    }
}

/// The float that a build without `arbitrary_precision` would hold, if that loses no digit.
fn as_exact_float(number: &Number) -> Option<f64> {
    let float = number.as_f64()?;
    // Only a build with `arbitrary_precision` takes `-0` for an integer.
    let is_negative_zero = float == 0.0 && float.is_sign_negative();
    if (number.is_u64() || number.is_i64()) && !is_negative_zero {
        return None;
    }
    let written = Decimal::parse(&number.to_string())?;
    (Decimal::parse(&format!("{float:e}"))? == written).then_some(float)
}

/// Writes each whole number that fits 64 bits as an integer, so that `900.0` and `900` are one call.
pub fn respell_whole_numbers(value: &mut Value) {
    match value {
        Value::Number(number) => {
            if let Some(integer) = as_integer(number) {
                *number = integer;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(respell_whole_numbers),
        Value::Object(object) => object.values_mut().for_each(respell_whole_numbers),
        _ => {}
    }
}

/// The integer that `number` is another spelling of. It goes by the digits, which no float has rounded.
fn as_integer(number: &Number) -> Option<Number> {
    if number.is_u64() {
        return None;
    }
    let Decimal { is_negative, digits, exponent } = Decimal::parse(&number.to_string())?;
    let digits = if digits.is_empty() { 0 } else { digits.parse::<u64>().ok()? };
    let size = digits.checked_mul(10_u64.checked_pow(exponent.try_into().ok()?)?)?;
    if is_negative { 0_i64.checked_sub_unsigned(size).map(Number::from) } else { Some(size.into()) }
}

fn is_inexact(number: &Number) -> bool {
    !number.is_u64() && !number.is_i64() && as_exact_float(number).is_none()
}

/// Whether `value` has a number that neither a 64-bit integer nor a float holds in full.
pub(crate) fn has_inexact_number(value: &Value) -> bool {
    any_number(value, is_inexact)
}

/// Whether `value` has an integer that takes more than 64 bits and at most 128.
pub(crate) fn has_wide_integer(value: &Value) -> bool {
    any_number(value, |number| {
        let fits_128_bits = number.as_u128().is_some() || number.as_i128().is_some();
        fits_128_bits && !number.is_u64() && !number.is_i64()
    })
}

/// Whether every number in `value` lies within the range of a float, which a validator takes for
/// granted. Only a build with `arbitrary_precision` can hold any other.
pub fn has_only_finite_numbers(value: &Value) -> bool {
    !any_number(value, |number| number.as_f64().is_none())
}

fn any_number(value: &Value, test: fn(&Number) -> bool) -> bool {
    match value {
        Value::Number(number) => test(number),
        Value::Array(items) => items.iter().any(|item| any_number(item, test)),
        Value::Object(object) => object.values().any(|item| any_number(item, test)),
        _ => false,
    }
}

/// `value` with each inexact number replaced by what `step` makes of the nearest float.
#[cfg(feature = "jsonschema")]
pub(crate) fn rounded(value: &Value, step: fn(f64) -> f64) -> Value {
    match value {
        Value::Number(number) if is_inexact(number) => number.as_f64().map(step).into(),
        Value::Array(items) => items.iter().map(|item| rounded(item, step)).collect(),
        Value::Object(object) => {
            object.iter().map(|(key, item)| (key.clone(), rounded(item, step))).collect()
        }
        other => other.clone(),
    }
}
