//! What a program can see and do.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use super::*;
use crate::Error;

#[tokio::test]
async fn only_home_and_the_temporary_folders_take_writes_and_only_home_lasts() {
    let scratch = Scratch::new();
    let script = r#"for folder in "$HOME" /tmp /var/tmp /dev/shm / /etc /usr; do
        test -w $folder && touch $folder/left && echo $folder; done; true"#;
    let written = output_of(scratch.shell(script)).await;
    assert_eq!(written, "/run/sharedos/home\n/tmp\n/var/tmp\n/dev/shm\n");
    assert!(scratch.at("home/left").exists());
    assert_eq!(output_of(scratch.shell("ls; ls /var/tmp; ls /dev/shm")).await, "left\n");
}

#[tokio::test]
async fn even_root_has_no_hold_on_the_machine() {
    let script = "grep CapEff /proc/self/status; echo x > /dev/null && echo devices work
        test -e /etc/passwd && echo users; test -e /etc/shadow && echo passwords
        test -w /proc/sys/kernel/core_pattern && echo settings
        chmod --reference /dev/null /dev/null 2>&- && echo modes; true";
    let output = output_of(Scratch::new().shell(script)).await;
    assert_eq!(output, "CapEff:\t0000000000000000\ndevices work\nusers\n");
}

#[tokio::test]
async fn a_hidden_path_is_covered_in_a_shown_folder_under_any_name() {
    let scratch = Scratch::new();
    scratch.write("tools/open", "open\n");
    scratch.write("tools/state/store", "folder\n");
    scratch.write("tools/key", "file\n");
    symlink(scratch.at("tools"), scratch.at("alias")).unwrap();
    let script = "cd $PLACE/alias; cat open state/store key 2>&-; touch open 2>&- || echo fixed";
    let showing = || Launch { read: vec![scratch.at("alias")], ..scratch.shell(script) };

    assert_eq!(output_of(showing()).await, "open\nfolder\nfile\nfixed\n");
    let hidden = vec![scratch.at("tools/state"), scratch.at("alias/key")];
    assert_eq!(output_of(Launch { hidden, ..showing() }).await, "open\nfixed\n");
}

#[tokio::test]
async fn a_link_in_a_hidden_folder_shows_nothing() {
    let scratch = Scratch::new();
    scratch.write("elsewhere/key", "key\n");
    scratch.write("project/file", "");
    symlink(scratch.at("elsewhere"), scratch.at("project/tools")).unwrap();
    let read = || vec![scratch.at("project/tools")];
    let showing =
        || Launch { read: read(), ..scratch.shell("cat $PLACE/elsewhere/key 2>&-; true") };

    assert_eq!(output_of(showing()).await, "key\n");
    assert_eq!(output_of(Launch { hidden: vec![scratch.at("project")], ..showing() }).await, "");
}

#[tokio::test]
async fn a_socket_in_a_shown_folder_is_covered_and_the_relay_is_not() {
    let scratch = Scratch::new();
    scratch.write("tools/file", "");
    let _listener = UnixListener::bind(scratch.at("tools/socket")).unwrap();
    let script = "for path in $PLACE/tools/socket /run/sharedos/mcp; do
        test -S $path && echo $path; done; ls $PLACE/tools";
    let output =
        output_of(Launch { read: vec![scratch.at("tools")], ..scratch.shell(script) }).await;
    assert_eq!(output, "/run/sharedos/mcp\nfile\nsocket\n");
}

#[tokio::test]
async fn the_filter_refuses_what_linux_would_have_looked_at() {
    use nix::libc::{AF_UNIX, AF_VSOCK, EPERM, TIOCGWINSZ, TIOCLINUX, TIOCSTI};
    use nix::libc::{SYS_ioctl, SYS_keyctl, SYS_socket};

    // Each call is malformed, so that it does nothing even where it is let through.
    let calls = [
        (format!("{SYS_ioctl}, -1, {TIOCSTI}, 0"), true),
        (format!("{SYS_ioctl}, -1, {TIOCSTI} + (1 << 32), 0"), true),
        (format!("{SYS_ioctl}, -1, {TIOCLINUX}, 0"), true),
        (format!("{SYS_ioctl}, -1, {TIOCGWINSZ}, 0"), false),
        (format!("{SYS_socket}, {AF_VSOCK}, -1, 0"), true),
        (format!("{SYS_socket}, {AF_UNIX}, -1, 0"), false),
        (format!("{SYS_keyctl}, -1"), true),
        (format!("{}, 0, 0", nix::libc::SYS_io_uring_setup), true),
    ];
    let scratch = Scratch::new();
    for (call, is_refused) in calls {
        let script = format!("perl -e 'syscall({call}); print $! + 0'");
        let error = output_of(scratch.shell(&script)).await;
        assert_eq!(error == EPERM.to_string(), is_refused, "{call} gave {error}");
    }
}

#[test]
fn nothing_of_the_supervisor_is_inherited() {
    let scratch = Scratch::new();
    let script = "env; cat /proc/[0-9]*/environ /proc/1/cmdline; ls /proc/1/fd/0/ /proc/self/fd/7";
    let with_descriptor = ["sh", "-c", r#"exec "$@" 7< "$TEST_PLACE""#, "sh"];
    let mut supervisor = scratch.supervisor(&with_descriptor, script);
    let output = supervisor.env("TOKEN", "hunter2").env("TZ", "Asia/Tokyo").output().unwrap();
    let shown = String::from_utf8_lossy(&output.stdout);
    assert!(shown.contains("TZ=Asia/Tokyo") && !shown.contains("hunter2"), "{shown}");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(errors.contains("/proc/self/fd/7"), "{errors}");
}

#[test]
fn of_the_users_home_there_are_only_toolchains() {
    let scratch = Scratch::new();
    for file in [".cargo/bin/tool", ".cargo/credentials.toml", ".rustup/settings.toml", ".npmrc"] {
        scratch.write(&format!("user/{file}"), "");
    }
    scratch.write("project/file", "");
    scratch.write("user/.gitconfig", "[user]\nsigningKey = key\n");
    let script = "cd $PLACE/user; find . -type f | sort; echo ${RUSTUP_HOME#$PLACE}";

    let mut supervisor = scratch.supervisor(&[], script);
    supervisor.env("HOME", scratch.at("user")).env("TEST_MOUNT_WITH", &*HELPER);
    for moved in ["CARGO_HOME", "RUSTUP_HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"] {
        supervisor.env_remove(moved);
    }
    let output = supervisor.output().unwrap();
    let expected = "./.cargo/bin/tool\n./.rustup/settings.toml\n/user/.rustup\n";
    assert!(output.stdout.ends_with(expected.as_bytes()), "{output:?}");
}

#[tokio::test]
async fn a_launch_that_makes_no_sense_is_told_why() {
    let scratch = Scratch::new();
    let shell = || scratch.shell("true");
    let cases = [
        (Launch { words: Vec::new(), ..shell() }, "no program"),
        (scratch.shell("a\0b"), "NUL"),
        (Launch { env: vec![("A=B".into(), "".into())], ..shell() }, "A=B"),
        (Launch { cwd: Some("/nowhere".into()), ..shell() }, "/nowhere"),
        (Launch { read: vec!["/".into()], ..shell() }, "folders of its own"),
        (Launch { read: vec!["tools".into()], ..shell() }, "whole path"),
    ];
    for (launch, expected) in cases {
        let error = start(launch).await.unwrap_err();
        assert!(matches!(&error, Error::Invalid(text) if text.contains(expected)), "{error}");
    }
}
