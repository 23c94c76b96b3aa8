//! The file tools see their own session's drafts.

use super::*;

const SECRET: &str = "keys/.env";

async fn turn_of(project: &Project, session: &str) -> Turn {
    let mut context = context("acme");
    context.session = session.parse().unwrap();
    let held = [Capability::descendants("files:/", &["*"]).unwrap()];
    let grant = CapabilityGrant::for_context("g".parse().unwrap(), &context, held);
    let rules = [
        DenyRule::new("secrets").resources(["@secrets"]),
        DenyRule::new("ci").resources(["@automation"]).actions(["create", "replace", "delete"]),
    ];
    let kernel = Kernel::builder(FixedGrants::new([grant]), MemoryAudit::default())
        .policy(DenyRules::new(rules).unwrap(), DenyCeiling)
        .tools(project.files().tools());
    kernel.build().unwrap().open_turn(context).await
}

async fn call(turn: &Turn, tool: &str, arguments: Value) -> Result<Value, String> {
    let result = turn.call(format!("files.{tool}").parse().unwrap(), arguments).await;
    result.outcome.into_result().map_err(|error| error.code.to_string())
}

async fn read(turn: &Turn, path: &str) -> Result<Value, String> {
    Ok(call(turn, "read", json!({ "path": path })).await?["content"].clone())
}

#[tokio::test]
async fn reading_tools_see_the_drafts_and_writing_ones_are_refused() {
    let [changed, new, gone] = ["a", "b", "c"].map(|name| format!(".github/workflows/{name}.yml"));
    let project = Project::new(&[(&changed, "host"), (&gone, "host")]);
    project.agent("cd .github/workflows; printf drafted | tee a.yml > b.yml; rm c.yml");
    let (own, other) = (turn_of(&project, "first").await, turn_of(&project, "second").await);

    assert_eq!(read(&own, &changed).await, Ok(json!("drafted")));
    assert_eq!(read(&own, &gone).await, Err("not_found".to_owned()));
    assert_eq!(read(&other, &changed).await, Ok(json!("host")));
    assert_eq!(read(&other, &new).await, Err("not_found".to_owned()));
    assert_eq!(call(&own, "stat", json!({ "path": new })).await.unwrap()["size"], 7);

    let listing = call(&own, "list", json!({ "path": ".github/workflows" })).await.unwrap();
    assert_eq!(each(&listing["entries"], "name"), json!(["a.yml", "b.yml"]));
    let found = call(&own, "grep", json!({ "path": ".", "pattern": "t" })).await.unwrap();
    assert_eq!(each(&found["matches"], "path"), json!([changed, new]));
    let found = call(&own, "search", json!({ "path": ".", "query": "yml" })).await.unwrap();
    assert_eq!(each(&found["matches"], "path"), json!([changed, new]));

    call(&own, "replace", json!({ "path": changed, "content": "new" })).await.unwrap_err();
    assert_eq!(
        (project.text(&changed), project.drafted_text(&changed)),
        ("host".into(), "drafted".into())
    );
}

#[tokio::test]
async fn at_a_hidden_name_an_actor_reads_its_own_draft_and_never_the_hosts_file() {
    let project = Project::new(&[(SECRET, "host")]);
    let own = turn_of(&project, "first").await;
    let refusal = read(&own, SECRET).await;
    assert!(refusal.is_err());

    project.draft_file(SECRET, "drafted");
    assert_eq!(read(&own, SECRET).await, Ok(json!("drafted")));
    let listing = call(&own, "list", json!({ "path": "keys" })).await.unwrap();
    assert_eq!(each(&listing["entries"], "name"), json!([".env"]));
    assert_eq!(read(&turn_of(&project, "second").await, SECRET).await, refusal);

    project.drafts().discard(SECRET).unwrap();
    assert_eq!(read(&own, SECRET).await, refusal);
}
