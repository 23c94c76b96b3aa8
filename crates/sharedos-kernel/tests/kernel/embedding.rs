//! What a host needs around a tool-calling loop.

use sharedos_kernel::{DeriveError, Lapse, Lineages};

use crate::escalation::may_ask;
use crate::world::*;

#[tokio::test]
async fn a_tool_sees_its_caller_and_its_id_and_words_its_own_errors() {
    let world = World::new([grant("g", "notes:/scout", &["read"])]);
    let own = Tool::builder("notes.own", "").declares("notes:/", "read").build_with_context(
        |args: &Note, context| match args.note.as_str() {
            "" => Err(HandlerError::failed(parse("no_title"), "Give the note a title.")),
            _ => Ok([Requirement::parse(&format!("notes:/{}", context.actor.id()), "read")?]),
        },
        |_, call| async move { Ok(call.operation_id().clone()) },
    );
    let turn = world.open(world.builder().tools([own.unwrap()])).await;
    let result = turn.clone().call(parse("notes.own"), json!({ "note": "a" })).await;
    assert_eq!(result.outcome.output(), Some(&json!(result.call_id)));
    let result = turn.call(parse("notes.own"), json!({ "note": "" })).await;
    assert_eq!(result.outcome.to_string(), "failed no_title: Give the note a title.");
}

#[test]
fn a_handler_error_is_an_error_and_takes_in_any_other() {
    fn handler(which: u8) -> Result<(), HandlerError> {
        match which {
            0 => Err("text")?,
            1 => Err(PortError::from("boxed"))?,
            _ => Err(std::io::Error::other("typed"))?,
        }
    }
    let caller = |which| -> Result<(), PortError> { Ok(handler(which)?) };
    assert_eq!([0, 1, 2].map(|it| caller(it).unwrap_err().to_string()), ["text", "boxed", "typed"]);
}

#[tokio::test]
async fn a_model_uses_its_own_names_and_is_told_what_to_do_about_a_refusal() {
    let world = World::new([grant("g", "notes:/mine", &["read"]), may_ask()]);
    let turn = world.open(world.complete()).await;
    assert_eq!(turn.list_tools().await.unwrap()[0].for_model().model_name, "notes_read");

    let ask = async |name: &str, note: &str| {
        let tool = turn.tool_for_model_name(name).await;
        turn.text_for_model(&turn.call(tool, json!({ "note": note })).await.outcome).await
    };
    assert_eq!(ask("notes_read", "mine").await, "done");
    let refusal = ask("notes_read", "theirs").await;
    for part in ["Missing:\n- read on notes:/theirs", "notes:/mine and below", "sharedos_escalate"]
    {
        assert!(refusal.contains(part), "{refusal}");
    }
    assert!(ask("notes.read", "mine").await.starts_with("tool_unavailable"));
}

#[tokio::test]
async fn a_delegate_gets_part_of_each_grant_and_nothing_that_no_parent_bounds() {
    let bounds = json!({ "delegationDepth": 1, "maxUses": 1 });
    let world = World::new([
        grant("fixed", "notes:/", &["read", "write"]),
        with(grant("notes", "notes:/a", &["read"]), bounds.clone()),
        with(may_ask(), bounds),
    ]);
    let kernel = world.complete().build().unwrap();
    let lead = kernel.open_turn(context()).await;
    let helper =
        AccessContext { now: at(100), ..lead.context().for_delegate(parse("agent:helper")) };
    let reading = |path| Capability::descendants(path, ["read"]).unwrap();

    let refused = lead.delegate(&helper.actor, [reading("notes:/b")]).await;
    assert!(matches!(refused, Err(DeriveError::NotDelegable(_))));
    let parts = [reading("notes:/a/x"), reading("notes:/a/y"), may_ask().capabilities[0].clone()];
    let derived = lead.delegate(&helper.actor, parts).await.unwrap();
    assert_eq!(derived.iter().map(|it| it.capabilities.len()).collect::<Vec<_>>(), [2, 1]);
    derived.into_iter().for_each(|grant| world.grants.issue(grant).unwrap());
    let unbounded = CapabilityGrant::for_context(parse("loose"), &helper, [reading("notes:/b")]);
    world.grants.issue(unbounded).unwrap();

    let helper = kernel.open_turn(helper).await;
    assert_eq!(read(&helper, "b").await, "denied delegation_chain_unverified");
    assert_eq!(read(&helper, "a/x").await, "ok");
    assert_eq!(read(&helper, "a/y").await, "denied grant_exhausted");
    assert_eq!(world.spent("notes").await, 1);
}

#[test]
fn a_listed_grant_stands_as_its_chain_does() {
    let parent =
        with(grant("p", "notes:/", &["read"]), json!({ "delegationDepth": 1, "maxUses": 5 }));
    let child = altered!(
        grant("c", "notes:/a", &["read"]),
        issuer = parent.subject.clone(),
        parent_grant_id = Some(parent.id.clone()),
    );
    let standing = |parents: Vec<CapabilityGrant>| {
        let standing = Lineages::new(parents)
            .standing(&child, &context().owner, at(100), |_| Spending::of_uses(2));
        (standing.lapse, standing.uses_left)
    };
    assert_eq!(standing(vec![parent.clone()]), (None, Some(3)));
    let revoked = altered!(parent, revoked_at = Some(at(50)));
    assert_eq!(standing(vec![revoked]).0, Some(Lapse::Delegation(DelegationFault::ParentInactive)));
    assert_eq!(standing(vec![]).0, Some(Lapse::Delegation(DelegationFault::ParentNotFound)));
}
