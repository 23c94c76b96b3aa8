//! Counters, in Prometheus's text format.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use parking_lot::Mutex;
use sharedos_ports::AuditEvent;

/// Counts by their labels. Every label's value is one of our own words, so they are few and need
/// no escaping.
type Series = BTreeMap<String, u64>;

#[derive(Default)]
pub(crate) struct Metrics {
    by_name: Mutex<BTreeMap<&'static str, Series>>,
}

impl Metrics {
    pub(crate) fn count_response(&self, status: StatusCode) {
        self.count("sharedos_http_responses_total", format!("status=\"{}\"", status.as_u16()));
    }

    pub(crate) fn count_event(&self, event: &AuditEvent) {
        let kind = event.kind.name();
        let outcome = event.outcome;
        let reason = event.reason.as_ref().map_or("", |reason| reason.as_str());
        let labels = format!("type=\"{kind}\",outcome=\"{outcome}\",reason=\"{reason}\"");
        self.count("sharedos_events_total", labels);
    }

    fn count(&self, name: &'static str, labels: String) {
        *self.by_name.lock().entry(name).or_default().entry(labels).or_default() += 1;
    }

    pub(crate) fn render(&self) -> String {
        let mut text = String::new();
        for (name, series) in self.by_name.lock().iter() {
            text.push_str(&format!("# TYPE {name} counter\n"));
            for (labels, count) in series {
                text.push_str(&format!("{name}{{{labels}}} {count}\n"));
            }
        }
        text
    }
}
