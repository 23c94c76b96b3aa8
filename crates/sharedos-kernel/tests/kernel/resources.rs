use crate::world::*;

#[async_trait]
impl ResourceProvider for World {
    fn footprint(&self, action: &Action) -> Option<Footprint> {
        match action.as_str() {
            "read" => Some(Footprint { extent: Extent::Exact, read_write: ReadWrite::Read }),
            "purge" => Some(Footprint { extent: Extent::Subtree, read_write: ReadWrite::Write }),
            _ => None,
        }
    }

    async fn invoke(
        &self,
        request: &ResourceOperation,
        _: &CallContext,
    ) -> Result<Value, HandlerError> {
        self.enter("effect").await?;
        Ok(request.input.clone().unwrap_or_default())
    }
}

async fn serving(world: &World) -> Turn {
    let no_subtrees = refusing(|request| request.extent == Extent::Subtree);
    world
        .open(
            world
                .builder()
                .resource_provider(parse("notes"), world.clone())
                .host_ceiling(no_subtrees),
        )
        .await
}

async fn act(turn: &Turn, resource: &str, action: &str) -> String {
    said(
        &turn.invoke_resource(ResourceOperation::new(parse(resource), parse(action))).await.outcome,
    )
}

#[tokio::test]
async fn a_provider_runs_only_what_is_allowed_at_the_extent_it_states() {
    let world = World::new([grant("g", "notes:/mine", &["*"])]);
    let turn = serving(&world).await;
    assert_eq!(act(&turn, "notes:/mine/a", "read").await, "ok");
    assert_eq!(act(&turn, "notes:/theirs", "read").await, "denied no_matching_grant");
    assert_eq!(act(&turn, "notes:/mine/a", "purge").await, "denied host_policy_denied");
    assert_eq!(world.entered("effect"), 1);
    assert_eq!(world.last("resource.invoked")["resource"]["path"], json!(["mine", "a"]));

    world.break_port("effect", Fault::Panics);
    assert_eq!(act(&turn, "notes:/mine/a", "read").await, "failed resource_execution_failed");
}

#[tokio::test]
async fn a_missing_provider_costs_no_use_and_is_revealed_only_to_the_authorized() {
    let world = World::new([with(grant("g", "mail:/mine", &["read"]), json!({ "maxUses": 1 }))]);
    let turn = serving(&world).await;
    assert_eq!(act(&turn, "mail:/theirs", "read").await, "denied no_matching_grant");
    assert_eq!(act(&turn, "mail:/mine", "read").await, "failed resource_provider_not_found");
    assert_eq!(world.spent("g").await, 0);
}
