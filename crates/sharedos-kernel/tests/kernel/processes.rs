//! The decisions and the record of a confined process.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sharedos_kernel::{Answer, Process};
use sharedos_store::MemoryLabels;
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
    answer.await.unwrap().map_or_else(|denial| denial.reason.to_string(), |_| "ok".to_owned())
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
    assert_eq!(started["process"], "standalone");

    for round in 0..3 {
        assert_eq!(access(&process, "read", &format!("a/{round}")).await, "ok");
        assert_eq!(access(&process, "write", "a/x").await, "ok");
        assert_eq!(access(&process, "write", "b").await, "no_matching_grant");
        assert_eq!(access(&process, "read", "a/frozen").await, "host_policy_denied");
    }
    let refused: Vec<_> =
        process.refusals().iter().map(|it| it.need.resource.to_string()).collect();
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
        assert_eq!(process.would(&needs("notes:/b", "write")), Answer::Unknown);
        assert_eq!(process.outage().unwrap().reason.as_str(), code);
        assert_eq!(process.is_record_down(), port == "audit");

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
    assert_eq!((first.would(&wanted), first.would_freely(&wanted)), (Answer::Yes, Answer::No));
    assert_eq!(world.spent("once").await, 0);

    assert_eq!(access(&first, "read", "a").await, "ok");
    assert_eq!(world.last("authorization.checked")["consumed"], true);
    assert_eq!(access(&rival, "read", "a").await, "grant_exhausted");
    assert_eq!(access(&first, "read", "b").await, "ok");
    assert_eq!(world.spent("once").await, 1);
    assert_eq!(start(&world).await.would(&wanted), Answer::No);
}

#[tokio::test]
async fn a_capability_with_a_view_allows_no_access_and_hides_no_other() {
    let mut narrow = grant("narrow", "notes:/", &["read"]);
    narrow.capabilities[0].view = Some(parse("name"));
    let process = start(&World::new([narrow, grant("whole", "notes:/b", &["read"])])).await;
    assert_eq!(process.would(&needs("notes:/a", "read")), Answer::No);
    assert_eq!(access(&process, "read", "a").await, "no_matching_grant");
    assert_eq!(process.would_reach(&parse("read"), &parse("notes:/")), Answer::Yes);
    assert_eq!(access(&process, "read", "b").await, "ok");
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
        process.named_below(&read, &parse("notes:/a")).unwrap(),
        [parse::<ResourceRef>("notes:/a/1")]
    );
    let named = |note| Requirement::new(parse(note), read.clone()).named_to_depth(2);
    assert_eq!(process.would(&named("notes:/a/1")), Answer::Yes);
    assert_eq!(process.would(&named("notes:/a/2")), Answer::No);
    assert_eq!(process.would_reach(&write, &parse("notes:/a")), Answer::Yes);
    assert_eq!(process.would_reach(&write, &parse("notes:/b")), Answer::No);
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
    assert_eq!(world.last("process.ended")["process"], "call");
    assert!(world.last("tool.invoked").get("process").is_none());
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
async fn the_epoch_depends_on_the_arguments_only_if_the_ceiling_or_a_grant_reads_them() {
    let schema = json!({ "arguments": { "required": ["command"] } });
    for (reads, limits, depends) in
        [(false, json!({}), false), (true, json!({}), true), (false, schema, true)]
    {
        let world = World::new([with(grant("run", "notes:/", &["run"]), limits)]);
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
        assert_eq!(epoch_of("ls").await != epoch_of("make").await, depends);
    }
}

/// Labels all that is under `notes:/secret`, and after that refuses `send`, and all under `notes:/clean`.
struct Secrets {
    uses_labels: bool,
}

impl HostCeiling for Secrets {
    type Policy = ();

    fn narrow(
        &self,
        decision: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        let is_labelled = request.labels.is_some_and(|labels| !labels.is_empty());
        if is_labelled && (*request.action == "send" || is_under("clean", request)) {
            return Ok(HostCeilingVerdict::deny(parse("after-secret")));
        }
        Ok(HostCeilingVerdict::Allow(decision))
    }

    fn labels(
        &self,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Vec<Label> {
        if is_under("secret", request) { vec![parse("secret")] } else { Vec::new() }
    }

    fn uses_labels(&self, _: Option<&()>) -> bool {
        self.uses_labels
    }
}

fn is_under(folder: &str, request: &AuthorizationRequest<'_>) -> bool {
    request.resource.path.first().is_some_and(|first| *first == folder)
}

/// Labels in memory, behind the world's switches.
#[derive(Clone)]
struct Sessions {
    world: World,
    labels: Arc<Mutex<MemoryLabels>>,
}

impl Sessions {
    fn new() -> Self {
        let world = World::new([grant("g", "notes:/", &["read", "send", "run"])]);
        Self { world, labels: Arc::default() }
    }

    fn kernel(&self, uses_labels: bool) -> KernelBuilder {
        let builder = self.world.complete().label_store(self.clone());
        builder.policy(self.world.clone(), Secrets { uses_labels })
    }

    async fn start(&self) -> Process {
        self.kernel(true).build().unwrap().start_process(context(), "").await.unwrap()
    }

    fn raised(&self) -> Vec<RaisedLabel> {
        self.labels.lock().raised(&context())
    }
}

#[async_trait]
impl LabelStore for Sessions {
    async fn labels(&self, context: &AccessContext) -> Result<Vec<Label>, PortError> {
        self.world.enter("labels").await?;
        let labels = self.labels.lock().clone();
        labels.labels(context).await
    }

    async fn raise(&self, context: &AccessContext, new: &[RaisedLabel]) -> Result<(), PortError> {
        self.world.enter("raise").await?;
        let labels = self.labels.lock().clone();
        labels.raise(context, new).await
    }
}

#[tokio::test]
async fn a_label_is_durable_and_in_force_when_its_access_returns_and_is_stored_once() {
    let sessions = Sessions::new();
    let process = sessions.start().await;
    let epoch = process.epoch();
    assert_eq!(process.would(&needs("notes:/secret/a", "read")), Answer::Yes);
    assert_eq!(process.is_labelled(&needs("notes:/secret/a", "read")), Answer::Yes);
    assert_eq!(process.is_labelled(&needs("notes:/plain", "read")), Answer::No);
    assert_eq!(access(&process, "read", "plain").await, "ok");
    assert_eq!(access(&process, "write", "secret/a").await, "no_matching_grant");
    assert_eq!(access(&process, "send", "out").await, "ok");
    assert_eq!((process.epoch(), sessions.raised()), (epoch, vec![]));

    assert_eq!(access(&process, "read", "secret/a").await, "ok");
    assert_ne!(process.epoch(), epoch);
    assert_eq!(sessions.raised()[0].resource, Some(parse("notes:/secret/a")));
    assert_eq!(access(&process, "send", "out").await, "host_policy_denied");

    let second = sessions.start().await;
    for process in [&process, &second] {
        assert_eq!(access(process, "read", "secret/b").await, "ok");
        process.finish(Some(0)).await;
        assert_eq!(sessions.world.last("process.ended")["metadata"]["labels"], json!(["secret"]));
    }
    assert_eq!(sessions.world.entered("raise"), 1);
}

#[tokio::test]
async fn an_access_is_refused_while_its_label_cannot_be_stored() {
    let sessions = Sessions::new();
    let process = sessions.start().await;
    sessions.world.break_port("raise", Fault::Errs);
    assert_eq!(access(&process, "read", "secret/a").await, "label_store_unavailable");
    assert_eq!(access(&process, "read", "plain").await, "ok");
    sessions.world.mend();
    assert_eq!(access(&process, "read", "secret/a").await, "ok");
}

#[tokio::test]
async fn an_access_that_its_own_label_refuses_is_refused() {
    let process = Sessions::new().start().await;
    assert_eq!(access(&process, "send", "plain").await, "ok");
    assert_eq!(access(&process, "send", "secret").await, "host_policy_denied");
}

#[tokio::test]
async fn a_policy_without_labels_leaves_their_store_alone() {
    let sessions = Sessions::new();
    let kernel = sessions.kernel(false).build().unwrap();
    let process = kernel.start_process(context(), "").await.unwrap();
    assert_eq!(access(&process, "read", "secret/a").await, "ok");
    process.take_on_session_labels().await.unwrap();
    assert_eq!(sessions.world.entered("labels") + sessions.world.entered("raise"), 0);
}

#[tokio::test]
async fn a_label_from_elsewhere_reaches_a_process_in_time_or_when_it_is_taken_on() {
    let sessions = Sessions::new();
    let (waiting, told) = (sessions.start().await, sessions.start().await);
    let turn = sessions.world.open(sessions.kernel(true)).await;
    told.take_on_session_labels().await.unwrap();
    assert_eq!(access(&told, "send", "out").await, "ok");

    let epoch = waiting.epoch();
    assert_eq!(read(&turn, "secret").await, "ok");
    told.take_on_session_labels().await.unwrap();
    assert_eq!(access(&told, "send", "out").await, "host_policy_denied");

    timeout(LONG, waiting.changed_from(epoch)).await.unwrap();
    assert_eq!(access(&waiting, "send", "out").await, "host_policy_denied");

    sessions.world.break_port("labels", Fault::Errs);
    assert_eq!(told.take_on_session_labels().await, Err(ReasonCode::LabelStoreUnavailable));
    told.finish(Some(0)).await;
    assert_eq!(sessions.world.last("process.ended")["metadata"]["labels"], json!(["secret"]));
}

#[tokio::test]
async fn a_call_bears_the_labels_that_its_process_is_shown_and_no_others() {
    let sessions = Sessions::new();
    let turn = sessions.world.open(sessions.kernel(true)).await;
    for (path, labels) in [("secret/a", json!(["secret"])), ("plain", Value::Null)] {
        let shell = Tool::builder("notes.run", "").declares("notes:/", "run").build(
            |_: &Value| Ok([needs("notes:/any", "run")]),
            move |_, call| async move {
                Ok(access(&Process::for_call(&call, "cat").await?, "read", path).await)
            },
        );
        let result = turn.call_unlisted(shell.unwrap(), json!({})).await.unwrap();
        assert_eq!(result.outcome.output(), Some(&json!("ok")));
        assert_eq!(sessions.world.last("tool.invoked")["metadata"]["labels"], labels);
    }
}

#[tokio::test]
async fn a_process_keeps_its_labels_when_its_session_is_cleared_and_raises_them_again() {
    let sessions = Sessions::new();
    let process = sessions.start().await;
    assert_eq!(access(&process, "read", "secret/a").await, "ok");
    after(&process, || {
        *sessions.labels.lock() = MemoryLabels::default();
        sessions.world.grants.issue(grant("marker", "notes:/", &["write"])).unwrap();
    })
    .await;
    assert_eq!(access(&process, "send", "out").await, "host_policy_denied");
    assert_eq!(access(&sessions.start().await, "send", "out").await, "ok");

    assert_eq!(access(&process, "read", "secret/a").await, "ok");
    assert_eq!(sessions.raised().len(), 1);
}

#[tokio::test]
async fn a_process_is_shown_nothing_whose_label_refuses_its_own_call() {
    for (place, answer) in [("notes:/any", "ok"), ("notes:/clean", "turn_expired")] {
        let sessions = Sessions::new();
        let shell = Tool::builder("notes.run", "").declares("notes:/", "run").build(
            move |_: &Value| Ok([needs(place, "run")]),
            |_, call| async move {
                let process = Process::for_call(&call, "cat").await?;
                Ok(access(&process, "read", "secret/a").await)
            },
        );
        let turn = sessions.world.open(sessions.kernel(true)).await;
        let result = turn.call_unlisted(shell.unwrap(), json!({})).await.unwrap();
        assert_eq!(result.outcome.output(), Some(&json!(answer)));
    }
}

/// Keeps the size of each batch, and whether it came as an ending.
#[derive(Clone, Default)]
struct Batches(Arc<Mutex<Vec<(usize, bool)>>>);

#[async_trait]
impl AuditSink for Batches {
    async fn record(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.0.lock().push((events.len(), false));
        Ok(())
    }

    async fn record_ending(&self, events: &[AuditEvent]) -> Result<(), PortError> {
        self.0.lock().push((events.len(), true));
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn the_record_is_written_in_bounded_batches_and_all_that_is_left_at_the_end_is_an_ending() {
    let batches = Batches::default();
    let kernel = Kernel::builder(World::new([]), batches.clone()).build().unwrap();
    let process = kernel.start_process(context(), "").await.unwrap();
    for number in 0..2000 {
        process.refuse(&needs(&format!("notes:/{number}"), "read"), ReasonCode::HostPolicyDenied);
    }
    process.finish(Some(0)).await;

    let batches = batches.0.lock();
    assert_eq!(batches.iter().map(|(size, _)| size).sum::<usize>(), 2002);
    assert!(batches.iter().all(|(size, _)| *size <= 512));
    // Nothing offers those batches again, so a sink must know to keep each of them.
    let endings: Vec<_> = batches.iter().map(|(_, is_ending)| *is_ending).collect();
    assert_eq!(endings, [false, true, true, true, true]);
}
