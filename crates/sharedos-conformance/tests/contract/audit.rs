use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use sharedos_conformance::contract;
use sharedos_ports::*;

use crate::assert_caught;

/// How a sink departs from appending exactly what it is given.
#[derive(Clone, Copy)]
enum Quirk {
    Alters(fn(&mut AuditEvent)),
    /// Changes each batch as it comes.
    Batch(fn(&mut Vec<AuditEvent>)),
    /// Changes the whole record as it is read.
    Record(fn(&mut Vec<AuditEvent>)),
    /// Reads the record, and later writes it back with the batch.
    ReadsThenWrites,
}
use Quirk::*;

struct Sink {
    quirk: Quirk,
    events: Mutex<Vec<AuditEvent>>,
}

#[async_trait]
impl AuditSink for Sink {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        let mut batch = events.to_vec();
        match self.quirk {
            Alters(alter) => batch.iter_mut().for_each(alter),
            Batch(change) => change(&mut batch),
            Record(_) => {}
            ReadsThenWrites => {
                let before = self.events.lock().unwrap().clone();
                tokio::task::yield_now().await;
                *self.events.lock().unwrap() = before;
            }
        }
        self.events.lock().unwrap().extend(batch);
        Ok(())
    }
}

async fn check(quirk: Quirk) -> Result<(), PortError> {
    let sink = Sink { quirk, events: Mutex::default() };
    let kept = async || {
        let mut events = sink.events.lock().unwrap().clone();
        if let Record(change) = quirk {
            change(&mut events);
        }
        Ok(events)
    };
    contract::audit_sink(&sink, kept).await
}

fn one_for_each_operation(events: &mut Vec<AuditEvent>) {
    let mut seen = HashSet::new();
    events.retain(|event| event.operation_id.clone().is_none_or(|id| seen.insert(id)));
}

#[tokio::test]
async fn the_suite_passes_a_sound_sink() {
    check(Alters(|_| {})).await.unwrap();
}

#[tokio::test]
async fn the_suite_catches_events_that_are_lost_repeated_or_moved() {
    for (flaw, quirk) in [
        ("keeps one of each batch", Batch(|batch| batch.truncate(1))),
        ("cuts long batches", Batch(|batch| batch.truncate(25))),
        ("reverses a batch", Batch(|batch| batch.reverse())),
        ("writes twice", Batch(|batch| batch.extend_from_within(..))),
        ("keeps only denials", Batch(|batch| batch.retain(|event| event.reason.is_some()))),
        ("drops denials", Batch(|batch| batch.retain(|event| event.reason.is_none()))),
        ("mints its own ids", Alters(|it| it.id = "0".repeat(32).parse().unwrap())),
        ("holds the last event back", Record(|all| drop(all.pop()))),
        ("orders by time", Record(|all| all.sort_by_key(|event| event.at))),
        ("lets a write overtake", Record(|all| all.rotate_right(1))),
        ("keys by operation", Record(one_for_each_operation)),
        ("loses a race", ReadsThenWrites),
    ] {
        assert_caught(flaw, check(quirk).await, "kept once, in the order");
    }
}

#[tokio::test]
async fn the_suite_catches_each_field_that_is_not_kept() {
    for (field, quirk) in [
        ("type", Alters(|it| it.kind = AuditKind::ToolInvoked(Ending::default()))),
        ("metadata", Alters(drop_ending)),
        ("outcome", Alters(|it| it.outcome = AuditOutcome::Allowed)),
        ("at", Alters(|it| it.at = Timestamp::now())),
        ("namespaceId", Alters(move_to_one_tenant)),
        ("resource", Alters(|it| it.resource = None)),
        ("action", Alters(|it| it.action = None)),
        ("grantId", Alters(|it| it.grant_id = None)),
        ("authorityHash", Alters(|it| it.authority_hash = None)),
        ("operationId", Alters(|it| it.operation_id = None)),
        ("tool", Alters(|it| it.tool = None)),
        ("messageId", Alters(|it| it.message_id = None)),
        ("receiver", Alters(|it| it.receiver = None)),
        ("reason", Alters(|it| it.reason = None)),
        ("cause", Alters(|it| it.cause = None)),
        ("source", Alters(|it| it.source = None)),
        ("failClosed", Alters(|it| it.fail_closed = false)),
        ("consumed", Alters(|it| it.consumed = None)),
        ("an absent consumed", Alters(|it| it.consumed = Some(false))),
        ("requestedAuthority", Alters(|it| it.requested_authority = None)),
    ] {
        assert_caught(field, check(quirk).await, "kept whole");
    }
}

fn drop_ending(event: &mut AuditEvent) {
    if let AuditKind::ToolInvoked(ending) = &mut event.kind {
        *ending = Ending::default();
    }
}

fn move_to_one_tenant(event: &mut AuditEvent) {
    Arc::make_mut(&mut event.identity).namespace_id = NamespaceId::literal("one");
}
