//! Filters, pages and counts give what reading the whole trail would.

use std::sync::Arc;
use std::time::Duration;

use sharedos_host::{EventFilter, Host, LogEntry};
use sharedos_kernel::Tally;
use sharedos_ports::{
    AccessContext, AuditEvent, AuditKind, AuditOutcome, AuditSink, Check, Ending, Identity,
    ProcessStart, ReasonCode, Timestamp,
};
use sharedos_store::sql::Store;

use crate::project::*;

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

async fn with_a_long_trail() -> (Project, Host, Vec<AuditEvent>) {
    with_a_trail_of(overlapping_calls()).await
}

async fn with_a_trail_of(events: Vec<AuditEvent>) -> (Project, Host, Vec<AuditEvent>) {
    let project = Project::new(&[]);
    let store = Store::sqlite(project.store()).await.unwrap();
    store.record(&events).await.unwrap();
    store.close().await;
    let host = project.host().await;
    (project, host, events)
}

async fn whole_log(host: &Host, filter: &EventFilter) -> Vec<LogEntry> {
    let mut entries = Vec::new();
    let mut log = host.log(filter.clone()).await.unwrap();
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
    let (_project, host, _) = with_a_long_trail().await;
    let all = whole_log(&host, &EventFilter::default()).await;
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
        assert!(whole_log(&host, &filter).await == expected, "{filter:?}");

        let limit = expected.len() / 3;
        let mut page = host.log_page(&filter, None, limit).await.unwrap();
        let mut paged = page.entries;
        while page.older.is_some() {
            page = host.log_page(&filter, page.older, limit).await.unwrap();
            paged.extend(page.entries);
        }
        assert!(paged == expected, "{filter:?}");
    }

    let longest = all.iter().max_by_key(|entry| entry.last_sequence - entry.sequence).unwrap();
    assert_eq!(host.log_entry(longest.sequence).await.unwrap().as_ref(), Some(longest));
    host.close().await;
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

    let (_project, host, _) = with_a_trail_of(events).await;
    let mut filter = EventFilter::default();
    filter.tool = "shell.run".parse().ok();
    let page = host.log_page(&filter, None, 10).await.unwrap();
    let commands: Vec<_> = page.entries.iter().map(|it| it.command.as_deref()).collect();
    assert_eq!(commands, [Some("second"), Some("first")]);
    host.close().await;
}

#[tokio::test]
async fn counts_and_filtered_events_are_those_of_the_whole_trail_also_after_an_archive() {
    let (project, host, events) = with_a_long_trail().await;
    for (since, archived) in [(0, 0), (20, 0), (80, 0), (0, 40), (70, 40)] {
        if (since, archived) == (0, 40) {
            host.archive(minute(archived), &project.path("../old")).await.unwrap();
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
            host.statistics(filter.clone()).await.unwrap().tally,
            Tally::from_iter(&expected)
        );

        let mut read = host.events(filter);
        for event in expected {
            assert_eq!(read.next().await.unwrap(), Some(event));
        }
        assert_eq!(read.next().await.unwrap(), None);
    }
    host.close().await;
}

#[tokio::test]
async fn a_filter_skips_what_the_index_rules_out_and_verifying_finds_a_false_index() {
    let (project, host, _) = with_a_long_trail().await;
    host.close().await;
    let denials = project.ok("audit --denied");
    project.ok("audit verify");

    project.tamper("UPDATE summaries SET contents = '[]'");
    assert!(project.ok("audit --denied").len() < denials.len());
    project.run("audit verify").expect(1, "the index of the events after 0 was changed");
    assert_eq!(project.ok("audit --denied"), denials);
    project.ok("audit verify");
}
