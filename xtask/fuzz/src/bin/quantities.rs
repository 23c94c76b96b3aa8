//! Amounts, periods and instants keep their value through each of their forms.
#![no_main]

use std::time::Duration;

use fuzz::round_trip;
use sharedos_ports::{Amount, Period, Timestamp};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(amount) = round_trip::<Amount>(text) {
        assert!(amount < Amount::UNKNOWN);
        assert_eq!(amount.to_string().parse::<f64>(), text.parse::<f64>());
        // An argument is charged the same as a number and as text.
        assert_eq!(Amount::of_argument(&text.into()), amount);
        if let Ok(number) = serde_json::from_str(text) {
            assert_eq!(Amount::of_argument(&number), amount);
        }
    }
    if let Some(period) = round_trip::<Period>(text) {
        assert_eq!(Period::try_from(Duration::from(period)), Ok(period));
    }
    if let Some(instant) = round_trip::<Timestamp>(text) {
        assert!((Timestamp::MIN..=Timestamp::MAX).contains(&instant));
    }
});
