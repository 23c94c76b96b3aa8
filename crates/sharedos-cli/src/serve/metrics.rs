//! Counters, in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::StatusCode;
use parking_lot::Mutex;
use sharedos_ports::{AuditEvent, AuditSink, PortError, async_trait};
use sharedos_store::sql::Store;

/// By name and labels. Every label's value is one of our own words, so they are few and need no escaping.
#[derive(Default)]
pub(crate) struct Metrics(Mutex<BTreeMap<&'static str, BTreeMap<String, u64>>>);

impl Metrics {
    fn count(&self, name: &'static str, labels: String) {
        *self.0.lock().entry(name).or_default().entry(labels).or_default() += 1;
    }

    pub(super) fn answered(&self, status: StatusCode) {
        self.count("sharedos_http_responses_total", format!("status=\"{}\"", status.as_u16()));
    }

    pub(super) fn render(&self) -> String {
        let family = |(name, series): (&&str, &BTreeMap<_, _>)| {
            let lines =
                series.iter().map(|(labels, count)| format!("{name}{{{labels}}} {count}\n"));
            format!("# TYPE {name} counter\n{}", lines.collect::<String>())
        };
        self.0.lock().iter().map(family).collect()
    }
}

/// Counts events on their way to the store, so that those which it cannot keep are counted too.
pub(crate) struct Metered(pub(crate) Store, pub(crate) Option<Arc<Metrics>>);

#[async_trait]
impl AuditSink for Metered {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        if let Some(metrics) = &self.1 {
            for AuditEvent { kind, outcome, reason, .. } in events {
                let reason = reason.as_ref().map_or("", |reason| reason.as_str());
                metrics.count(
                    "sharedos_events_total",
                    format!("type=\"{}\",outcome=\"{outcome}\",reason=\"{reason}\"", kind.name()),
                );
            }
        }
        self.0.record(events).await
    }
}
