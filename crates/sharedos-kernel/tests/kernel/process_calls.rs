//! The calls that a confined process makes, such as HTTP requests.

use std::time::Duration;

use sharedos_kernel::{CallEnd, Foresight, Process, ProcessCall};
use sharedos_store::MemoryLabels;
use tokio::time::timeout;

use crate::world::*;

/// Refuses `frozen`, asks about `held` and labels `secret`, and reads no arguments.
struct ByName;

fn has(name: &str, request: &AuthorizationRequest<'_>) -> bool {
    request.resource.path.iter().any(|segment| *segment == name)
}

impl HostCeiling for ByName {
    type Policy = ();

    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        Ok(match (has("frozen", request), has("held", request)) {
            (true, _) => HostCeilingVerdict::deny(parse("frozen")),
            (_, true) => HostCeilingVerdict::ask([parse("held")]),
            _ => HostCeilingVerdict::Allow(allow),
        })
    }

    fn reads_arguments(&self, _: Option<&()>) -> bool {
        false
    }

    fn labels(
        &self,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Vec<Label> {
        Vec::from_iter(has("secret", request).then(|| parse("secret")))
    }

    fn uses_labels(&self, _: Option<&()>) -> bool {
        true
    }
}

async fn start(world: &World) -> Process {
    let builder = world.complete().label_store(MemoryLabels::default());
    let kernel = builder.policy(world.clone(), ByName).build().unwrap();
    kernel.start_process(context(), "curl").await.unwrap()
}

fn posting(paths: &[&str]) -> ProcessCall {
    let needed = paths.iter().map(|path| needs(&format!("notes:/{path}"), "post"));
    ProcessCall::new(parse("net.request"), needed.collect())
}

#[tokio::test]
async fn its_arguments_are_needed_only_for_a_person_or_before_a_new_label() {
    let process = start(&World::new([grant("g", "notes:/", &["post"])])).await;
    assert_eq!(process.foresee(&posting(&["plain"])), Some(Foresight::Call));
    for path in ["held", "secret"] {
        assert_eq!(process.foresee(&posting(&[path])), Some(Foresight::CallWithArguments));
    }
    process.call(posting(&["secret"]), Duration::ZERO).await.unwrap();
    assert_eq!(process.foresee(&posting(&["secret"])), Some(Foresight::Call));
}

#[tokio::test]
async fn it_is_charged_and_recorded_and_gets_its_use_back_only_if_it_was_not_begun() {
    for (end, outcome, spent) in [
        (CallEnd::Done, "succeeded", 1),
        (CallEnd::Failed, "failed", 1),
        (CallEnd::NotBegun, "failed", 0),
    ] {
        let world = World::new([with(grant("g", "notes:/", &["post"]), json!({ "maxUses": 5 }))]);
        let process = start(&world).await;
        let call = process.call(posting(&["a"]), Duration::ZERO).await.unwrap();
        let decided = world.last("authorization.checked");
        assert_eq!(decided["consumed"], true);
        call.end(end).await;
        process.finish(Some(0)).await;
        let ended = world.last("tool.invoked");
        assert_eq!((&ended["outcome"], &ended["tool"]), (&json!(outcome), &json!("net.request")));
        assert!(ended["operationId"].is_string());
        assert_ne!(ended["operationId"], world.last("process.started")["operationId"]);
        assert_eq!(world.spent("g").await, spent);
    }
}

#[tokio::test]
async fn a_refusal_names_the_requirement_that_was_not_met() {
    let process = start(&World::new([grant("g", "notes:/", &["post"])])).await;
    let call = posting(&["a", "frozen"]);
    let objections = process.objections_to(&call).unwrap();
    assert_eq!(Vec::from_iter(objections.iter().map(Option::is_some)), [false, true]);
    let refused = process.call(call, Duration::ZERO).await.unwrap_err();
    assert_eq!(refused.wanted.resource, parse("notes:/frozen"));
}

#[tokio::test]
async fn one_that_is_under_way_holds_on_a_spent_grant_but_not_on_a_revoked_one() {
    let world = World::new([with(grant("g", "notes:/", &["post"]), json!({ "maxUses": 1 }))]);
    let process = start(&world).await;
    let call = process.call(posting(&["a"]), Duration::ZERO).await.unwrap();
    assert!(call.check(true).is_ok());
    _ = world.grants.revoke(&parse("acme"), &parse("g"), at(100));
    while call.check(true).is_ok() {
        timeout(Duration::from_secs(60), process.changed_from(process.epoch())).await.unwrap();
    }
}

#[tokio::test]
async fn the_capabilities_around_a_resource_are_those_in_force_on_its_way() {
    let expired = with(grant("old", "notes:/a/c", &["post"]), json!({ "expiresAt": at(50) }));
    let others = [grant("below", "notes:/a/b", &["post"]), grant("beside", "notes:/b", &["post"])];
    let process = start(&World::new(others.into_iter().chain([expired]))).await;
    let around = process.capabilities_around(&parse("notes:/a")).unwrap();
    assert_eq!(Vec::from_iter(around.iter().map(|it| it.resource.to_string())), ["notes:/a/b"]);
}

#[tokio::test]
async fn a_refusal_by_the_sandbox_is_recorded_once() {
    let world = World::new([]);
    let process = start(&world).await;
    for _ in 0..3 {
        process.refuse(&needs("notes:/a", "read"), ReasonCode::custom("hard_link"));
    }
    process.finish(Some(0)).await;
    assert_eq!(world.trail().iter().filter(|it| it.starts_with("authorization")).count(), 1);
}
