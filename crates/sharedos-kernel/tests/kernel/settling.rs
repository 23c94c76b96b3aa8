//! A use and a claim are settled by what the effect did.

use crate::world::*;

/// `notes.edit` asks the guard about a frozen entry, and then ends as its argument says.
fn editor(world: &World) -> Tool {
    let world = world.clone();
    let run = move |args: Note, call: CallContext| {
        let world = world.clone();
        async move {
            world.enter("effect").await?;
            call.allows(&parse("write"), &parse("notes:/frozen"));
            match args.note.as_str() {
                "unchanged" => Err(HandlerError::unchanged(parse("no_match"), "")),
                "refused" => Err(HandlerError::EntryRefused),
                "halfway" => Err(HandlerError::failed(parse("partly_done"), "")),
                _ => Ok("done"),
            }
        }
    };
    let requires = |_: &Note| Ok([needs("notes:/", "write").with_extent(Extent::EachEntry)]);
    Tool::builder("notes.edit", "").declares("notes:/", "write").build(requires, run).unwrap()
}

/// Sends one call twice under a one-use grant. Gives what was said, the runs and the uses spent.
async fn twice(note: &str, ceiling: impl HostCeiling + 'static) -> (String, usize, u64) {
    let world = World::new([with(grant("g", "notes:/", &["write"]), json!({ "maxUses": 1 }))]);
    let turn = world.open(world.complete().tools([editor(&world)]).host_ceiling(ceiling)).await;
    let call =
        ToolCall::new(parse("call"), parse("notes.edit"), json!({ "note": note }), turn.context());
    let first = said(&turn.invoke_tool(call.clone()).await.outcome);
    let spent = world.spent("g").await;
    assert_eq!(world.last("tool.invoked")["metadata"]["refunded"] == true, spent == 0);
    assert_eq!(said(&turn.invoke_tool(call).await.outcome), first);
    (first, world.entered("effect"), spent)
}

#[tokio::test]
async fn only_an_effect_that_changed_nothing_gets_its_use_and_its_id_back() {
    for (note, ending, runs, spent) in [
        ("unchanged", "failed no_match", 2, 0),
        ("refused", "denied host_policy_denied", 2, 0),
        ("halfway", "failed partly_done", 1, 1),
        ("whole", "ok", 1, 1),
    ] {
        assert_eq!(twice(note, refusing(is_frozen)).await, (ending.to_owned(), runs, spent));
    }
}

#[tokio::test]
async fn a_write_that_met_a_broken_ceiling_is_a_denial_only_if_it_changed_nothing() {
    for (note, ending, runs, spent) in [
        ("refused", "denied host_policy_unavailable", 2, 0),
        ("whole", "failed host_policy_unavailable", 1, 1),
    ] {
        let faulty = ceiling(|allow, request| match is_frozen(request) {
            true => Err(SECRET.into()),
            false => Ok(HostCeilingVerdict::Allow(allow)),
        });
        assert_eq!(twice(note, faulty).await, (ending.to_owned(), runs, spent));
    }
}
