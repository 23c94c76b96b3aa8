//! A use is spent, and a call is recorded, by what happened on disk.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};

use sharedos_ports::{
    AllowedDecision, AuthorizationRequest, HostCeiling, HostCeilingVerdict, HostPolicyDenial,
    PortError,
};
use sharedos_store::MemoryUsage;

use super::*;

/// Allows `d/z` once, so that a recursive delete passes its rehearsal and is then refused.
#[derive(Default)]
struct ChangesItsMind(AtomicBool);

impl HostCeiling for ChangesItsMind {
    type Policy = ();

    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        if request.resource.to_string() == "files:/d/z" && self.0.swap(true, Ordering::SeqCst) {
            return Ok(HostCeilingVerdict::Deny(HostPolicyDenial::default()));
        }
        Ok(HostCeilingVerdict::Allow(decision))
    }
}

async fn with_one_use(contents: &[(&str, &str)]) -> Disk {
    let mut disk = Disk::new(contents).await;
    let context = context("acme");
    let everything = Capability::descendants("files:/", ["*"]).unwrap();
    let mut grant = CapabilityGrant::for_context("g".parse().unwrap(), &context, [everything]);
    grant.constraints.max_uses = NonZeroU64::new(1);
    let kernel = Kernel::builder(FixedGrants::new([grant]), disk.audit.clone())
        .usage_store(MemoryUsage::default())
        .host_ceiling(ChangesItsMind::default())
        .tools(Files::open(disk.path("")).unwrap().tools());
    disk.turn = kernel.build().unwrap().open_turn(context).await;
    disk
}

async fn has_a_use_left(disk: &Disk) -> bool {
    disk.call("stat", json!({ "path": "." })).await.is_ok()
}

#[tokio::test]
async fn a_failed_change_spends_no_use() {
    for (tool, arguments, code) in [
        ("edit", json!({ "path": "d/a", "old": "y", "new": "z" }), "no_match"),
        (
            "append",
            json!({ "path": "d/a", "content": "", "expectedVersion": "1" }),
            "version_conflict",
        ),
        ("create", json!({ "path": "d/a", "content": "" }), "already_exists"),
        ("replace", json!({ "path": "d/b", "content": "" }), "not_found"),
        ("move", json!({ "path": "d/b", "to": "e/b" }), "not_found"),
        ("delete", json!({ "path": "d" }), "not_empty"),
    ] {
        let disk = with_one_use(&[("d/a", "x")]).await;
        assert_eq!(disk.code(tool, arguments).await, code);
        assert!(has_a_use_left(&disk).await, "{tool}");
    }
}

#[tokio::test]
async fn a_failure_that_left_a_folder_or_gave_an_answer_spends_the_use() {
    let too_long = format!("new/{}", "é".repeat(128));
    for (tool, arguments, code) in [
        ("create", json!({ "path": too_long, "content": "" }), "invalid_name"),
        ("stat", json!({ "path": "missing" }), "not_found"),
    ] {
        let disk = with_one_use(&[]).await;
        assert_eq!(disk.code(tool, arguments).await, code);
        assert!(!has_a_use_left(&disk).await, "{tool}");
    }
}

#[tokio::test]
async fn a_delete_that_is_refused_halfway_fails_and_says_how_far_it_got() {
    let disk = with_one_use(&[("d/a", ""), ("d/b", ""), ("d/z", "")]).await;
    let error = disk.call("delete", json!({ "path": "d", "recursive": true })).await.unwrap_err();
    assert_eq!(error.code.as_str(), "partly_deleted");
    assert!(error.message.contains("2 of its") && !error.message.contains("d/z"), "{error:?}");
    assert_eq!(json!(disk.audit.events().last())["outcome"], "failed");
    assert!(!disk.path("d/a").exists() && disk.path("d/z").exists());
    assert!(!has_a_use_left(&disk).await);
}

/// Stops a recursive delete at `d/z`, after its rehearsal, until the test lets it go on.
struct Pauses {
    has_rehearsed: AtomicBool,
    meeting: Arc<Barrier>,
}

impl HostCeiling for Pauses {
    type Policy = ();

    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let is_the_entry = request.resource.to_string() == "files:/d/z";
        if is_the_entry && self.has_rehearsed.swap(true, Ordering::SeqCst) {
            self.meeting.wait();
            self.meeting.wait();
        }
        Ok(HostCeilingVerdict::Allow(decision))
    }
}

#[tokio::test]
async fn a_dropped_call_changes_no_more_and_is_settled_only_once_its_work_has_ended() {
    let disk = Disk::new(&[("d/z", "")]).await;
    let meeting = Arc::new(Barrier::new(2));
    let meet = || {
        let meeting = Arc::clone(&meeting);
        tokio::task::spawn_blocking(move || meeting.wait())
    };
    let context = context("acme");
    let everything = Capability::descendants("files:/", ["*"]).unwrap();
    let grant = CapabilityGrant::for_context("g".parse().unwrap(), &context, [everything]);
    let kernel = Kernel::builder(FixedGrants::new([grant]), disk.audit.clone())
        .host_ceiling(Pauses { has_rehearsed: false.into(), meeting: Arc::clone(&meeting) })
        .tools(Files::open(disk.path("")).unwrap().tools());
    let kernel = kernel.build().unwrap();
    let turn = kernel.open_turn(context).await;

    let delete = json!({ "path": "d", "recursive": true });
    tokio::select! {
        result = turn.call("files.delete".parse().unwrap(), delete) => panic!("{result:?}"),
        _ = meet() => {}
    }
    let other_tasks_have_run = async {
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
    };
    let has_settled_early = tokio::select! {
        () = kernel.settled() => true,
        () = other_tasks_have_run => false,
    };
    meet().await.unwrap();
    kernel.settled().await;

    assert!(!has_settled_early);
    assert_eq!(json!(disk.audit.events().last())["outcome"], "interrupted");
    assert!(disk.path("d/z").exists());
}
