//! The decisions and the record of a confined process.

use std::time::Duration;

use sharedos_kernel::Process;
use tokio::time::timeout;

use crate::world::*;

const LONG: Duration = Duration::from_secs(60);

async fn start(world: &World) -> Process {
    let kernel = world.complete().policy(world.clone(), refusing(is_frozen)).build().unwrap();
    kernel.start_process(context(), &"é".repeat(600)).await.unwrap()
}

async fn access(process: &Process, action: &str, path: &str) -> String {
    let read_write = if action == "read" { ReadWrite::Read } else { ReadWrite::Write };
    let (process, wanted) = (process.clone(), needs(&format!("notes:/{path}"), action));
    let answer = tokio::task::spawn_blocking(move || process.access(&wanted, read_write));
    answer.await.unwrap().map_or_else(|denial| denial.reason.to_string(), |()| "ok".to_owned())
}

/// Makes `change`, and waits until the process has taken it in.
async fn after(process: &Process, change: impl FnOnce()) {
    let epoch = process.epoch();
    change();
    timeout(LONG, process.changed_from(epoch)).await.unwrap();
}

#[tokio::test]
async fn changes_and_refusals_are_recorded_once_and_reads_are_counted() {
    let world = World::new([grant("g", "notes:/a", &["read", "write"])]);
    let process = start(&world).await;
    assert_eq!(world.trail(), ["process.started succeeded"]);
    let started = world.last("process.started");
    assert_eq!(
        started["metadata"],
        json!({ "command": "é".repeat(512), "hostPolicyVersion": "r7" })
    );
    assert!(started["authorityHash"].is_string());

    for round in 0..3 {
        assert_eq!(access(&process, "read", &format!("a/{round}")).await, "ok");
        assert_eq!(access(&process, "write", "a/x").await, "ok");
        assert_eq!(access(&process, "write", "b").await, "no_matching_grant");
        assert_eq!(access(&process, "read", "a/frozen").await, "host_policy_denied");
    }
    let refused: Vec<_> = process.refusals().iter().map(|it| it.resource.to_string()).collect();
    assert_eq!(refused, ["notes:/b", "notes:/a/frozen"]);

    process.finish(Some(3)).await;
    assert_eq!(world.trail().len(), 6, "{:?}", world.trail());
    let end = json!({ "exitCode": 3, "reads": 3, "refusals": 6 });
    assert_eq!(world.last("process.ended")["metadata"], end);
    assert_eq!(access(&process, "read", "a").await, "turn_expired");
}

#[tokio::test]
async fn a_grant_a_revocation_and_an_expiry_reach_a_running_process() {
    let world =
        World::new([with(grant("old", "notes:/a", &["read"]), json!({ "expiresAt": at(200) }))]);
    let process = start(&world).await;
    assert_eq!(access(&process, "read", "b").await, "no_matching_grant");
    after(&process, || world.grants.issue(grant("new", "notes:/b", &["read"])).unwrap()).await;
    assert_eq!(access(&process, "read", "b").await, "ok");
    after(&process, || _ = world.grants.revoke(&parse("acme"), &parse("new"), at(100))).await;
    assert_eq!(access(&process, "read", "b").await, "no_matching_grant");

    assert_eq!(access(&process, "read", "a").await, "ok");
    after(&process, || world.set_clock(200)).await;
    assert_eq!(access(&process, "read", "a").await, "no_matching_grant");
}

#[tokio::test]
async fn an_outage_refuses_everything_until_it_ends_and_loses_no_event() {
    for (port, code) in [
        ("grants", "authority_unavailable"),
        ("policy", "host_policy_unavailable"),
        ("audit", "audit_unavailable"),
    ] {
        let world = World::new([grant("g", "notes:/", &["write"])]);
        let process = start(&world).await;
        let epoch = process.epoch();
        world.break_port(port, Fault::Errs);
        drop(access(&process, "write", "a").await);
        timeout(LONG, process.changed_from(epoch)).await.unwrap();
        assert_eq!(access(&process, "write", "b").await, code);

        after(&process, || world.mend()).await;
        assert_eq!(access(&process, "write", "c").await, "ok");
        process.finish(None).await;
        let checked = world.trail().into_iter().filter(|it| it.starts_with("authorization"));
        assert_eq!(checked.count(), 3, "{port}");
    }
}

#[tokio::test]
async fn a_bounded_grant_is_charged_once_for_a_process_and_on_the_record_first() {
    let world = World::new([with(grant("once", "notes:/", &["read"]), json!({ "maxUses": 1 }))]);
    let (first, rival) = (start(&world).await, start(&world).await);
    let wanted = needs("notes:/a", "read");
    assert!(first.could(&wanted) && !first.could_freely(&wanted));
    assert_eq!(world.spent("once").await, 0);

    assert_eq!(access(&first, "read", "a").await, "ok");
    assert_eq!(world.last("authorization.checked")["consumed"], true);
    assert_eq!(access(&rival, "read", "a").await, "grant_exhausted");
    assert_eq!(access(&first, "read", "b").await, "ok");
    assert_eq!(world.spent("once").await, 1);
    assert!(!start(&world).await.could(&wanted));
}

#[tokio::test]
async fn only_a_capability_on_the_very_path_names_it() {
    let world = World::new([
        grant("all", "notes:/", &["read"]),
        grant("one", "notes:/a/1", &["read", "write"]),
        grant("refused", "notes:/a/frozen", &["read"]),
    ]);
    let process = start(&world).await;
    let (read, write) = (parse("read"), parse("write"));
    assert_eq!(
        process.named_below(&read, &parse("notes:/a")),
        [parse::<ResourceRef>("notes:/a/1")]
    );
    assert!(process.is_named(&read, &parse("notes:/a/1")));
    assert!(!process.is_named(&read, &parse("notes:/a/2")));
    assert!(process.could_reach(&write, &parse("notes:/a")));
    assert!(!process.could_reach(&write, &parse("notes:/b")));
}

#[tokio::test]
async fn a_calls_process_outlasts_its_one_use_and_ends_with_its_grant() {
    let world = World::new([with(grant("run", "notes:/", &["run"]), json!({ "maxUses": 1 }))]);
    let host = world.clone();
    let shell = Tool::builder("notes.run", "").declares("notes:/", "run").build(
        |_: &Value| Ok([needs("notes:/", "run")]),
        move |_, call| {
            let world = host.clone();
            async move {
                let process = Process::for_call(&call, "sleep").await?;
                after(&process, || {
                    world.grants.issue(grant("more", "notes:/", &["read"])).unwrap()
                })
                .await;
                assert_eq!(access(&process, "read", "a").await, "ok");
                _ = world.grants.revoke(&parse("acme"), &parse("run"), at(100));
                timeout(LONG, process.ended()).await?;
                Ok(access(&process, "read", "a").await)
            }
        },
    );
    let result = world.turn().await.call_unlisted(shell.unwrap(), json!({})).await.unwrap();
    assert_eq!(result.outcome.output(), Some(&json!("turn_expired")));
    let trail = world.trail();
    assert!(trail.ends_with(&["process.ended succeeded".into(), "tool.invoked succeeded".into()]));
    assert_eq!(world.last("process.started")["operationId"], json!(result.call_id));
}

/// Allows everything, and says whether it reads arguments.
struct ReadsArguments(bool);

impl HostCeiling for ReadsArguments {
    type Policy = ();

    fn narrow(
        &self,
        decision: AllowedDecision,
        _: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        Ok(HostCeilingVerdict::Allow(decision))
    }

    fn reads_arguments(&self, _: Option<&()>) -> bool {
        self.0
    }
}

#[tokio::test]
async fn the_epoch_depends_on_the_arguments_only_if_the_ceiling_reads_them() {
    for reads in [false, true] {
        let world = World::new([grant("run", "notes:/", &["run"])]);
        let turn = world.open(world.builder().policy(world.clone(), ReadsArguments(reads))).await;
        let epoch_of = async |command: &str| {
            let shell = Tool::builder("notes.run", "").declares("notes:/", "run").build(
                |_: &Value| Ok([needs("notes:/", "run")]),
                |_, call| async move { Ok(Process::for_call(&call, "").await?.epoch().to_string()) },
            );
            let result = turn.call_unlisted(shell.unwrap(), json!({ "command": command })).await;
            result.unwrap().outcome.output().unwrap().clone()
        };
        assert_eq!(epoch_of("ls").await, epoch_of("ls").await);
        assert_eq!(epoch_of("ls").await != epoch_of("make").await, reads);
    }
}
