//! How a program starts, talks and ends.

use std::fs::File;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use xtask::eventually;

use super::*;
use crate::linux::launch::prepare;
use crate::linux::net::Loopback;

/// Leaves a detached process that holds a lock on `held`, and waits.
const HOLD_A_LOCK: &str = "setsid flock held sh -c 'touch ready; sleep 600' & sleep 600";

fn is_held(scratch: &Scratch) -> bool {
    File::open(scratch.at("home/held")).unwrap().try_lock().is_err()
}

fn wait_until_held(scratch: &Scratch) {
    eventually!(scratch.at("home/ready").exists());
    assert!(is_held(scratch));
}

#[tokio::test]
async fn the_status_is_a_shells() {
    let scratch = Scratch::new();
    assert_eq!(run(scratch.shell("sleep 600 & exit 7")).await.0, 7);
    assert_eq!(run(scratch.shell("kill -TERM $$")).await.0, 143);
    let program = |name: &str| Launch { words: vec![name.into()], ..scratch.shell("") };
    assert_eq!(run(program("/etc/passwd")).await.0, 126);
    let (status, output) = run(program("no-such-program")).await;
    assert_eq!(status, 127);
    assert!(output.contains("\"no-such-program\" was not found"), "{output}");
}

#[tokio::test]
async fn a_kill_or_a_drop_ends_all_that_was_started() {
    let scratch = Scratch::new();
    let mut child = start(scratch.shell(HOLD_A_LOCK)).await.unwrap().child;
    wait_until_held(&scratch);
    child.kill().await;
    assert!(!is_held(&scratch));
    assert_eq!(child.wait().await.unwrap(), 137);

    let scratch = Scratch::new();
    let started = start(scratch.shell(HOLD_A_LOCK)).await.unwrap();
    wait_until_held(&scratch);
    drop(started.child);
    eventually!(!is_held(&scratch));
}

#[tokio::test]
async fn a_kill_or_a_drop_needs_no_help_from_the_helpers() {
    let scratch = Scratch::new();
    let mut child = start(scratch.shell(HOLD_A_LOCK)).await.unwrap().child;
    wait_until_held(&scratch);
    child.stop_helpers();
    child.kill().await;
    assert!(!is_held(&scratch));

    let scratch = Scratch::new();
    let child = start(scratch.shell(HOLD_A_LOCK)).await.unwrap().child;
    wait_until_held(&scratch);
    child.stop_helpers();
    drop(child);
    eventually!(!is_held(&scratch));
}

#[test]
fn the_death_of_the_supervisor_ends_all_that_was_started() {
    let scratch = Scratch::new();
    let mut supervisor = scratch.supervisor(&[], HOLD_A_LOCK);
    let mut supervisor = supervisor.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    wait_until_held(&scratch);
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    eventually!(!is_held(&scratch));
}

#[tokio::test]
async fn the_proxy_and_a_port_opened_beforehand_are_on_the_sandboxs_loopback() {
    let scratch = Scratch::new();
    let script = "for port in ${HTTPS_PROXY##*:} 8080; do
        bash -c \"head -n 1 < /dev/tcp/127.0.0.1/$port\"; done";
    let mut started = prepare(scratch.shell(script)).await.unwrap();
    let port = started.loopback.listen(8080).await.unwrap();
    let taken = started.loopback.listen(8080).await.unwrap_err();
    assert_eq!(taken.kind(), std::io::ErrorKind::AddrInUse);
    started.child.release().unwrap();

    started.proxy.accept().await.unwrap().0.write_all(b"proxy\n").await.unwrap();
    port.accept().await.unwrap().0.write_all(b"port\n").await.unwrap();
    let mut output = String::new();
    started.child.stdout.take().unwrap().read_to_string(&mut output).await.unwrap();
    assert_eq!(output, "proxy\nport\n");
}
