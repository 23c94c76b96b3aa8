//! Amounts and periods, as people write them.

#![allow(clippy::unwrap_used)]

use serde_json::json;
use sharedos_ports::*;

fn amount(text: &str) -> Amount {
    text.parse().unwrap()
}

#[test]
fn an_amount_is_exact_however_it_is_spelt() {
    for (written, shown) in [
        ("500", "500"),
        ("0500.00", "500"),
        ("5e2", "500"),
        ("12.50", "12.5"),
        ("1250E-2", "12.5"),
        ("0", "0"),
        ("-0.0", "0"),
        ("0.000000000000000001", "0.000000000000000001"),
        ("99999999999999999999.5", "99999999999999999999.5"),
    ] {
        assert_eq!(amount(written).to_string(), shown);
    }
    assert_eq!(amount("0.1").saturating_add(amount("0.2")), amount("0.3"));
    assert_eq!(json!(amount("12.50")), "12.5");
    for read in [json!(12.5), json!("12.50")] {
        assert_eq!(serde_json::from_value::<Amount>(read).unwrap(), amount("12.5"));
    }
}

#[test]
fn what_is_no_amount_is_refused_in_a_grant_and_is_above_every_limit_in_a_call() {
    let too_fine = "0.0000000000000000001";
    let too_far = "1e9223372036854775807";
    for text in ["", "-1", "1,000", "1e20", ".5", "5.", " 5", "NaN", "unknown", too_fine, too_far] {
        assert!(text.parse::<Amount>().is_err(), "{text}");
        assert_eq!(Amount::of_argument(&json!(text)), Amount::UNKNOWN, "{text}");
    }
    let refund = Requirement::parse("orders:/1", "refund").unwrap();
    assert_eq!(refund.clone().with_amount(-5).amount, Some(Amount::UNKNOWN));
    assert_eq!(refund.clone().with_amount(f64::NAN).amount, Some(Amount::UNKNOWN));
    assert_eq!(refund.clone().with_amount(None::<u32>).amount, Some(Amount::UNKNOWN));
    assert_eq!(refund.with_amount(19.99).amount, Some(amount("19.99")));

    let most = amount("99999999999999999999");
    assert_eq!(most.saturating_add(amount("1")), Amount::UNKNOWN);
    assert!(Amount::UNKNOWN > most);
}

#[test]
fn a_period_is_written_in_its_largest_whole_unit() {
    for (written, shown) in [("1d", "1d"), ("24h", "1d"), ("90m", "90m"), ("120s", "2m")] {
        assert_eq!(written.parse::<Period>().unwrap().to_string(), shown);
    }
    for text in ["", "0d", "1", "d", "1.5h", "-1h", "99999999d"] {
        assert!(text.parse::<Period>().is_err(), "{text}");
    }
}
