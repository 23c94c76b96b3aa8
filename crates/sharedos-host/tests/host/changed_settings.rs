//! Which trusted changes of the settings stop a host that is already open.

use sharedos_host::{Acting, ErrorKind, Host};

use crate::folder::Folder;

const SERVER: &str = "[servers.git]\ncommand = 'false'\nsandbox = false\n";

async fn open(tables: &str) -> (Folder, Host) {
    let folder = Folder::new();
    folder.configure(tables).await.unwrap();
    let project = folder.project().sandbox_helper("/no/such/helper").unwrap();
    (folder, project.open().await.unwrap())
}

async fn goes_on_under(tables: &str, folder: &Folder, host: &Host) -> bool {
    folder.configure(tables).await.unwrap();
    host.require_trust().inspect_err(|it| assert_eq!(it.kind(), ErrorKind::FailedClosed)).is_ok()
}

#[tokio::test]
async fn a_cap_may_rise_from_its_default_and_the_direct_folders_must_stay() {
    let (folder, host) = open("sandbox.direct = ['a']").await;
    for (sandbox, goes_on) in [
        ("direct = ['a'], max_processes = 9000, max_tmp_mib = 8192", true),
        ("direct = ['a'], max_processes = 8191", false),
        ("direct = ['a'], max_tmp_mib = 8191", false),
        ("direct = ['a', 'b']", false),
        ("direct = []", false),
    ] {
        let tables = format!("sandbox = {{ {sandbox} }}");
        assert_eq!(goes_on_under(&tables, &folder, &host).await, goes_on, "{sandbox}");
    }
}

#[tokio::test]
async fn a_changed_server_stops_only_a_host_that_has_started_it() {
    let (folder, host) = open(SERVER).await;
    let edited = format!("{SERVER}args = ['other']");
    for tables in ["", &edited] {
        assert!(goes_on_under(tables, &folder, &host).await);
        let trouble = host.server_statuses().await.unwrap().remove(0).trouble.unwrap();
        assert!(trouble.contains("its settings have changed"), "{trouble}");
        host.require_trust().unwrap();
    }
    assert!(!goes_on_under(&format!("{SERVER}requires = {{}}"), &folder, &host).await);

    assert!(goes_on_under(SERVER, &folder, &host).await);
    host.server_statuses().await.unwrap();
    for tables in ["", &edited] {
        assert!(!goes_on_under(tables, &folder, &host).await);
    }
}

#[tokio::test]
async fn a_removed_client_stops_only_a_host_that_has_run_it() {
    let (claude, codex) = ("clients.claude.actor = 'agent:a'", "clients.codex.actor = 'agent:b'");
    let (folder, host) = open(&format!("{claude}\n{codex}")).await;
    let acting = Acting::new("agent:a".parse().unwrap(), "general".parse().unwrap());
    // The program gets the client's keys before it is refused for want of a grant.
    drop(host.run_program(&acting, vec!["true".into()], None).await.unwrap());
    assert!(goes_on_under(claude, &folder, &host).await);
    assert!(!goes_on_under(codex, &folder, &host).await);
}
