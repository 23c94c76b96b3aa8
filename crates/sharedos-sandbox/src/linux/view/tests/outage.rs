//! What a program meets while the grants are unavailable.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use sharedos_ports::{ReasonCode, ResourcePath, Segment, Timestamp};
use xtask::eventually;

use super::{EVERYTHING, Project};
use crate::linux::barrier::Barrier;
use crate::linux::pause::Transient;

const LONG: Duration = Duration::from_hours(1);

/// A project in an outage that is waited out.
fn paused() -> (Project, Arc<Barrier>) {
    let project = Project::new("echo old >a", EVERYTHING);
    let barrier = Barrier::with_patience(&project.process, LONG, Vec::new());
    project.attach(Arc::clone(&barrier));
    project.set_outage(true);
    (project, barrier)
}

/// Starts `program` on `file`, and returns once the kernel has refused that.
fn start_waiting(project: &Project, program: &str, file: &str) -> Child {
    let mut command = Command::new(program);
    command.arg(project.seen(file)).env("LC_ALL", "C");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually!(project.audit.events().iter().any(|event| {
        event.fail_closed
            && event.reason == Some(ReasonCode::AuthorityUnavailable)
            && event.resource.as_ref().is_some_and(|it| it.to_string() == format!("files:/{file}"))
    }));
    child
}

#[test]
fn accesses_wait_and_go_on_when_the_outage_ends() {
    let (project, _) = paused();
    let mut reader = start_waiting(&project, "cat", "a");
    // It queues for the lock on the folder, and so is not yet refused itself.
    let mut writer = Command::new("touch").arg(project.seen("b")).spawn().unwrap();
    assert!(reader.try_wait().unwrap().is_none() && !project.real("b").exists());

    project.set_outage(false);
    assert_eq!(reader.wait_with_output().unwrap().stdout, b"old\n");
    assert!(writer.wait().unwrap().success() && project.real("b").exists());
}

#[test]
fn a_grant_that_ends_in_the_outage_allows_nothing_that_waited() {
    let (project, _) = paused();
    let mut writer = start_waiting(&project, "touch", "b");
    let namespace = &project.process.context().namespace_id;
    assert!(project.store.grants.revoke(namespace, &"0".parse().unwrap(), Timestamp::now()));
    project.set_outage(false);
    assert!(!writer.wait().unwrap().success());
    assert!(fs::metadata(project.real("b")).is_err());
}

#[test]
fn nothing_that_waits_holds_up_a_kill_or_the_end_of_the_sandbox() {
    let (project, barrier) = paused();
    let mut killed = start_waiting(&project, "cat", "a");
    let other = start_waiting(&project, "cat", "b");
    killed.kill().unwrap();
    eventually!(killed.try_wait().unwrap().is_some());

    barrier.pause.end();
    let complaint = String::from_utf8(other.wait_with_output().unwrap().stderr).unwrap();
    assert!(complaint.contains("Input/output error"), "{complaint}");
}

#[test]
fn a_direct_folder_outlasts_only_a_short_outage() {
    let project = Project::new("", &[("files:/build/x", &["*"])]);
    let direct = || vec![ResourcePath::from(["build", "x"].map(Segment::literal))];
    let review = |patience| {
        let barrier = Barrier::with_patience(&project.process, patience, direct());
        project.runtime.spawn(async move { barrier.review_patiently().await })
    };
    project.set_outage(true);
    let patient = review(LONG);
    let hasty = project.runtime.block_on(review(Duration::from_millis(300))).unwrap();
    assert!(hasty.unwrap_err().is_undecided() && !patient.is_finished());

    project.set_outage(false);
    project.runtime.block_on(patient).unwrap().unwrap();
}
