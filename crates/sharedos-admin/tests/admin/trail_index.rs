//! Filters, pages and counts give what reading the whole trail would.

use std::sync::Arc;
use std::time::Duration;

use sharedos_admin::{EventFilter, LogEntry, LogKind, Tenant};
use sharedos_kernel::Tally;
use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, AuditSink, Check, Ending, Identity,
    ProcessEnd, ProcessKind, ProcessStart, ReasonCode, Timestamp,
};

use crate::fixture::Fixture;

const EVENTS: u64 = 7000;

fn minute(number: u64) -> Timestamp {
    let start: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
    start.saturating_add(Duration::from_secs(60 * number))
}

/// Calls that overlap. Most are short, a few last for thousands of events, and some never end.
fn overlapping_calls() -> Vec<AuditEvent> {
    let mut random = fastrand::Rng::with_seed(17);
    let mut events = Vec::new();
    let mut endings: Vec<(u64, AuditEvent)> = Vec::new();
    for now in 0..EVENTS {
        let at = minute(0).saturating_add(Duration::from_secs(now));
        if let Some(due) = endings.iter().position(|(when, _)| *when <= now) {
            let mut ending = endings.remove(due).1;
            ending.at = at;
            events.push(ending);
            continue;
        }
        let actor = if random.u8(..) < 2 { "agent:rare" } else { "agent:a" };
        let [actor, owner] = [actor, "human:ana"].map(|name| name.parse().unwrap());
        let context =
            AccessContext::new("default".parse().unwrap(), actor, owner, "x".parse().unwrap());
        let kind = AuditKind::AuthorizationChecked(Check::default());
        let mut event =
            AuditEvent::new(kind, AuditOutcome::Allowed, at, Arc::new(Identity::from(&context)));
        event.operation_id = format!("call-{now}").parse().ok();
        event.tool = "files.read".parse().ok();
        event.action = "read".parse().ok();
        event.grant_id = "one".parse().ok();
        event.resource = format!("files:/{}/{now}", random.u16(..400)).parse().ok();

        let mut ending = event.clone();
        ending.kind = AuditKind::ToolInvoked(Ending::default());
        ending.outcome = AuditOutcome::Succeeded;
        if random.u8(..) < 2 {
            ending.outcome = AuditOutcome::Denied;
            ending.reason = Some(ReasonCode::HostPolicyDenied);
        }
        let longest = if random.u8(..) < 24 { 5000 } else { 20 };
        endings.push((now + random.u64(1..longest), ending));
        events.push(event);
    }
    events
}

async fn with_a_long_trail() -> (Fixture, Vec<AuditEvent>) {
    with_a_trail_of(overlapping_calls()).await
}

async fn with_a_trail_of(events: Vec<AuditEvent>) -> (Fixture, Vec<AuditEvent>) {
    let tenant = Fixture::new().await;
    tenant.store.record(&events).await.unwrap();
    (tenant, events)
}

async fn whole_log(tenant: &Tenant, filter: &EventFilter) -> Vec<LogEntry> {
    let mut entries = Vec::new();
    let mut log = tenant.log(filter.clone()).await.unwrap();
    while let Some(entry) = log.next().await.unwrap() {
        entries.push(entry);
    }
    entries.extend(log.unfinished(Duration::ZERO).cloned());
    entries.sort_by_key(|entry| -entry.last_sequence);
    entries
}

type Case = (fn(&mut EventFilter), fn(&LogEntry) -> bool);

#[tokio::test]
async fn a_filtered_log_and_its_pages_have_the_entries_of_the_whole_log() {
    let (tenant, _) = with_a_long_trail().await;
    let all = whole_log(&tenant, &EventFilter::default()).await;
    let cases: [Case; 6] = [
        (|_| {}, |_| true),
        (|it| it.actor = "agent:rare".parse().ok(), |it| it.actor.to_string() == "agent:rare"),
        (|it| it.only_denied = true, |it| it.outcome == Some(AuditOutcome::Denied)),
        (|it| it.since = Some(minute(110)), |it| it.last_at >= minute(110)),
        (|it| it.until = Some(minute(3)), |it| it.at < minute(3)),
        (
            |it| it.resource = "files:/7".parse().ok(),
            |it| it.resources.listed[0].resource.path[0] == "7",
        ),
    ];
    for (narrow, is_wanted) in cases {
        let mut filter = EventFilter::default();
        narrow(&mut filter);
        let expected: Vec<_> = all.iter().filter(|entry| is_wanted(entry)).cloned().collect();
        assert!(expected.len() > 3, "{filter:?}");
        assert!(whole_log(&tenant, &filter).await == expected, "{filter:?}");

        let limit = expected.len() / 3;
        let mut page = tenant.log_page(&filter, None, limit).await.unwrap();
        let mut paged = page.entries;
        while page.older.is_some() {
            page = tenant.log_page(&filter, page.older, limit).await.unwrap();
            paged.extend(page.entries);
        }
        assert!(paged == expected, "{filter:?}");
    }

    let longest = all.iter().max_by_key(|entry| entry.last_sequence - entry.sequence).unwrap();
    assert_eq!(tenant.log_entry(longest.sequence).await.unwrap().as_ref(), Some(longest));
    tenant.close().await;
}

#[tokio::test]
async fn a_command_that_reuses_an_id_at_the_edge_of_a_stretch_is_found_whole() {
    let mut events = overlapping_calls();
    let mut decision = events[0].clone();
    decision.operation_id = "twice".parse().ok();
    decision.tool = "shell.run".parse().ok();
    decision.resource = "shell:/".parse().ok();
    let mut put = |sequence: usize, kind| {
        events[sequence - 1] = decision.clone();
        events[sequence - 1].kind = kind;
    };
    for (decided, command) in [(100, "first"), (2048, "second")] {
        let mut start = ProcessStart::default();
        start.command = command.to_owned();
        put(decided, AuditKind::AuthorizationChecked(Check::default()));
        put(decided + 1, AuditKind::ProcessStarted(start));
    }
    put(2500, AuditKind::ToolInvoked(Ending::default()));

    let (tenant, _) = with_a_trail_of(events).await;
    let mut filter = EventFilter::default();
    filter.tool = "shell.run".parse().ok();
    let page = tenant.log_page(&filter, None, 10).await.unwrap();
    let commands: Vec<_> = page.entries.iter().map(|it| it.command.as_deref()).collect();
    assert_eq!(commands, [Some("second"), Some("first")]);
    tenant.close().await;
}

#[tokio::test]
async fn counts_and_filtered_events_are_those_of_the_whole_trail_also_after_an_archive() {
    let (tenant, events) = with_a_long_trail().await;
    for (since, archived) in [(0, 0), (20, 0), (80, 0), (0, 40), (70, 40)] {
        if (since, archived) == (0, 40) {
            tenant.archive(minute(archived), &tenant.path("old")).await.unwrap();
        }
        let mut filter = EventFilter::default();
        filter.since = Some(minute(since));
        filter.actor = "agent:rare".parse().ok();
        let is_wanted = |event: &&AuditEvent| {
            event.at >= minute(since.max(archived))
                && Some(&event.identity.actor) == filter.actor.as_ref()
        };
        let expected: Vec<_> = events.iter().filter(is_wanted).cloned().collect();
        assert_eq!(
            tenant.statistics(filter.clone()).await.unwrap().tally,
            Tally::from_iter(&expected)
        );

        let mut read = tenant.events(filter);
        for event in expected {
            assert_eq!(read.next().await.unwrap(), Some(event));
        }
        assert_eq!(read.next().await.unwrap(), None);
    }
    tenant.close().await;
}

#[tokio::test]
async fn a_filter_skips_what_the_index_rules_out_and_verifying_finds_a_false_index() {
    let (tenant, _) = with_a_long_trail().await;
    let all = denials(&tenant).await;
    tenant.verify(None, |_, _| {}).await.unwrap();

    tenant.tamper("UPDATE summaries SET contents = '2:[]'");
    let tenant = tenant.reopened();
    assert!(denials(&tenant).await.len() < all.len());
    let error = tenant.verify(None, |_, _| {}).await.unwrap_err().to_string();
    assert!(error.contains("the index of the events after 0 was changed"), "{error}");
    assert_eq!(denials(&tenant).await, all);
    tenant.verify(None, |_, _| {}).await.unwrap();
}

async fn denials(tenant: &Tenant) -> Vec<AuditEvent> {
    let mut filter = EventFilter::default();
    filter.only_denied = true;
    let (mut events, mut found) = (tenant.events(filter), Vec::new());
    while let Some(event) = events.next().await.unwrap() {
        found.push(event);
    }
    found
}

/// The log of one process of `tool` that creates a file, with `process` on its own events.
async fn log_of_a_process(tool: &str, process: Option<ProcessKind>, in_a_call: bool) -> LogEntry {
    let first = overlapping_calls().swap_remove(0);
    let event = |kind, outcome, resource: &str, process| {
        let mut event = AuditEvent::new(kind, outcome, first.at, Arc::clone(&first.identity));
        event.operation_id = "one".parse().ok();
        event.tool = tool.parse().ok();
        event.action = "create".parse().ok();
        event.resource = resource.parse().ok();
        event.process = process;
        event
    };
    let check = || AuditKind::AuthorizationChecked(Check::default());
    let mut end = ProcessEnd::default();
    end.exit_code = Some(0);
    let mut events = vec![
        event(
            AuditKind::ProcessStarted(ProcessStart::default()),
            AuditOutcome::Succeeded,
            "",
            process,
        ),
        event(check(), AuditOutcome::Allowed, "files:/new", process),
        event(AuditKind::ProcessEnded(end), AuditOutcome::Succeeded, "", process),
    ];
    if in_a_call {
        events.insert(0, event(check(), AuditOutcome::Allowed, "shell:/", None));
        events.push(event(
            AuditKind::ToolInvoked(Ending::default()),
            AuditOutcome::Succeeded,
            "shell:/",
            None,
        ));
    }
    let (tenant, _) = with_a_trail_of(events).await;
    let [entry] = whole_log(&tenant, &EventFilter::default()).await.try_into().unwrap();
    entry
}

#[tokio::test]
async fn a_process_is_known_by_its_events_and_in_older_events_by_its_tool() {
    for (tool, process, in_a_call) in [
        ("build.run", Some(ProcessKind::Call), true),
        ("build.daemon", Some(ProcessKind::Standalone), false),
        ("shell.run", None, true),
        ("shell.server", None, false),
    ] {
        let entry = log_of_a_process(tool, process, in_a_call).await;
        assert_eq!((entry.kind, entry.outcome), (LogKind::Command, Some(AuditOutcome::Succeeded)));
        assert_eq!(entry.changes.count(), 1, "{tool}");
        assert_eq!(entry.resources.count(), usize::from(in_a_call), "{tool}");
    }
    assert_eq!(log_of_a_process("build.run", None, true).await.changes.count(), 0);
}
