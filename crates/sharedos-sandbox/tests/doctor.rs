//! The diagnosis, on a machine that can confine.
#![cfg(all(target_os = "linux", feature = "confinement"))]

use std::path::Path;

use sharedos_sandbox::diagnose;

const HELPER: &str = env!("CARGO_BIN_EXE_sharedos-sandbox-helper");

#[tokio::test]
async fn a_machine_that_can_confine_meets_every_need() {
    let findings = diagnose(Path::new(HELPER)).await;
    let needs: Vec<_> = findings.iter().map(|finding| finding.need).collect();
    assert_eq!(needs, ["Linux", "bubblewrap", "user namespaces", "FUSE"]);
    assert!(findings.iter().all(|finding| finding.problem.is_none()), "{findings:#?}");
}

#[tokio::test]
async fn a_program_that_is_no_helper_is_told_what_to_call() {
    let findings = diagnose(Path::new("/bin/true")).await;
    let problems: Vec<_> = findings.iter().filter_map(|finding| finding.problem.as_ref()).collect();
    assert_eq!(problems.len(), 2, "{findings:#?}");
    assert!(problems.iter().all(|problem| problem.contains("run_helper_if_asked")), "{problems:?}");
}
