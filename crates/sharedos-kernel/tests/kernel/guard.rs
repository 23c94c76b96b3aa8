use std::sync::Arc;

use parking_lot::Mutex;

use crate::world::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Walk {
    extent: Extent,
    entries: Vec<String>,
}

/// `notes.walk` requires `read` on `notes:/top`, and returns `[allows, may_name]` for each entry.
fn walker(kept: Arc<Mutex<Option<CallContext>>>) -> Tool {
    let tool = Tool::builder("notes.walk", "").declares("notes:/", "read").read_only();
    let requires = |walk: &Walk| Ok([needs("notes:/top", "read").with_extent(walk.extent)]);
    let run = move |walk: Walk, call: CallContext| {
        *kept.lock() = Some(call.clone());
        call.report(Progress { progress: 1.0, total: None, message: None });
        let ask = |entry: &String| {
            let (read, entry) = (parse("read"), parse(entry));
            [call.allows(&read, &entry), call.may_name(&read, &entry)]
        };
        std::future::ready(Ok(walk.entries.iter().map(ask).collect::<Vec<_>>()))
    };
    tool.build(requires, run).unwrap()
}

async fn walk(world: &World, ceiling: impl HostCeiling + 'static, arguments: Value) -> Outcome {
    let turn =
        world.open(world.builder().tools([walker(Arc::default())]).host_ceiling(ceiling)).await;
    turn.call(parse("notes.walk"), arguments).await.outcome
}

fn reader() -> World {
    World::new([grant("g", "notes:/", &["read"])])
}

#[tokio::test]
async fn the_guard_keeps_to_the_requirement_and_the_ceiling() {
    let entries = [
        "notes:/top",
        "notes:/top/a",
        "notes:/top/a/b",
        "notes:/top/frozen",
        "notes:/x",
        "mail:/top",
    ];
    let (yes, name, no) = ([true, true], [false, true], [false, false]);
    for (extent, answers, withheld) in
        [("eachEntry", [yes, yes, yes, no, no, no], 6), ("exact", [yes, name, no, no, no, no], 9)]
    {
        let world = reader();
        let outcome =
            walk(&world, refusing(is_frozen), json!({ "extent": extent, "entries": entries }))
                .await;
        assert_eq!(outcome.output(), Some(&json!(answers)), "{extent}");
        assert_eq!(world.last("tool.invoked")["metadata"]["withheldEntries"], withheld);
    }
}

#[tokio::test]
async fn a_ceiling_fault_inside_the_guard_discards_the_result() {
    let faulty = ceiling(|allow, request| match is_frozen(request) {
        true => Err(SECRET.into()),
        false => Ok(HostCeilingVerdict::Allow(allow)),
    });
    let world = reader();
    let outcome =
        walk(&world, faulty, json!({ "extent": "eachEntry", "entries": ["notes:/top/frozen"] }))
            .await;
    assert_eq!(said(&outcome), "denied host_policy_unavailable");
    assert_eq!(world.last("tool.invoked")["failClosed"], true);
}

#[tokio::test]
async fn wider_extents_need_a_descendants_capability() {
    let mut exact = grant("g", "notes:/top", &["read"]);
    exact.capabilities[0].scope = Scope::Exact;
    let world = World::new([exact]);
    let denied = "denied no_matching_grant";
    for (extent, expected) in [("exact", "ok"), ("eachEntry", denied), ("subtree", denied)] {
        let outcome =
            walk(&world, refusing(is_frozen), json!({ "extent": extent, "entries": [] })).await;
        assert_eq!(said(&outcome), expected);
    }
}

#[tokio::test]
async fn a_kept_context_is_dead_once_its_call_has_ended() {
    let (world, kept, reports) = (reader(), Arc::default(), Arc::new(Mutex::new(0)));
    let turn = world.open(world.builder().tools([walker(Arc::clone(&kept))])).await;
    let heard = Arc::clone(&reports);
    let arguments = json!({ "extent": "eachEntry", "entries": ["notes:/top"] });
    let result =
        turn.call_with_progress(parse("notes.walk"), arguments, move |_| *heard.lock() += 1).await;
    assert_eq!(result.outcome.output(), Some(&json!([[true, true]])));

    let call = kept.lock().take().unwrap();
    call.cancelled().await;
    call.report(Progress { progress: 2.0, total: None, message: None });
    assert!(call.is_cancelled() && !call.allows(&parse("read"), &parse("notes:/top")));
    assert_eq!(*reports.lock(), 1);
}

#[tokio::test]
async fn a_handler_may_ask_what_the_actor_could_do_elsewhere() {
    let world = reader();
    let peek = Tool::builder("notes.peek", "").declares("notes:/", "read").build(
        |_: &Note| Ok([needs("notes:/top", "read")]),
        |_, call| async move {
            let asked = [("read", "notes:/x"), ("read", "notes:/frozen"), ("write", "notes:/x")];
            Ok(asked.map(|(action, resource)| call.could(&parse(action), &parse(resource))))
        },
    );
    let kernel = world.builder().tools([peek.unwrap()]).host_ceiling(refusing(is_frozen));
    let result = world.open(kernel).await.call(parse("notes.peek"), json!({ "note": "a" })).await;
    assert_eq!(result.outcome.output(), Some(&json!([true, false, false])));
}
