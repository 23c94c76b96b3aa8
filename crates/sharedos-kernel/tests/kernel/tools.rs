use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_kernel::BuildError;

use crate::world::*;

fn reader() -> World {
    World::new([grant("g", "notes:/", &["read"])])
}

/// `notes.odd`, declared on `notes:/mine`, which requires and returns what it is told to.
fn odd(requires: Vec<Requirement>, run: fn() -> Result<Value, HandlerError>) -> Tool {
    let tool = Tool::builder("notes.odd", "").declares("notes:/mine", "read").output::<u8>();
    tool.build(move |_: &Value| Ok(requires.clone()), move |_, _| async move { run() }).unwrap()
}

async fn call_odd(world: &World, tool: Tool) -> Outcome {
    world
        .open(world.builder().tools([tool]))
        .await
        .call(parse("notes.odd"), json!({}))
        .await
        .outcome
}

#[tokio::test]
async fn unknown_disabled_and_ungranted_tools_look_the_same() {
    let world = reader();
    let kernel = world.builder().build().unwrap();
    let off = AccessContext { enabled_tool_namespaces: [].into(), ..context() };
    assert_eq!(listed(&kernel.open_turn(context()).await).await.unwrap(), ["notes.read"]);
    assert_eq!(listed(&kernel.open_turn(off.clone()).await).await.unwrap(), [""; 0]);

    for (context, tool, cause) in [
        (context(), "notes.guess", "not_registered"),
        (off, "notes.read", "namespace_disabled"),
        (context(), "notes.copy", "no_matching_grant"),
    ] {
        let result = kernel.open_turn(context).await.call(parse(tool), json!(0)).await;
        assert_eq!(result.outcome, Outcome::Denied { error: ReasonCode::ToolUnavailable.into() });
        assert_eq!(world.last("tool.invoked")["cause"], cause);
    }
}

#[tokio::test]
async fn a_call_belongs_to_the_turns_trace() {
    let turn = reader().turn().await;
    for (trace_id, expected) in
        [(turn.context().trace_id.clone(), "ok"), (parse("other"), "denied trace_mismatch")]
    {
        let (tool, arguments) = (parse("notes.read"), json!({ "note": "a" }));
        let call = altered!(
            ToolCall::new(parse("c1"), tool, arguments, turn.context()),
            trace_id = trace_id
        );
        let result = turn.invoke_tool(call).await;
        assert_eq!((said(&result.outcome).as_str(), result.call_id.as_str()), (expected, "c1"));
    }
}

#[tokio::test]
async fn bad_arguments_say_what_is_wrong() {
    let turn = reader().turn().await;
    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    for (arguments, hint) in [
        (json!([]), "JSON object"),
        (json!({}), "\"note\" is a required"),
        (json!({ "note": 1 }), "/note is not of type"),
        (json!({ "note": "../a" }), "from the root down"),
        (json!({ "note": deep }), "128 levels"),
    ] {
        let error =
            turn.call(parse("notes.read"), arguments).await.outcome.into_result().unwrap_err();
        assert_eq!(error.code, ReasonCode::InvalidToolArguments);
        assert!(error.message.contains(hint), "{error}");
    }
}

#[tokio::test]
async fn a_tool_is_held_to_its_declaration() {
    let world = World::new([grant("g", "notes:/", &["*"]), grant("m", "mail:/", &["*"])]);
    let within = needs("notes:/mine/a", "read");
    let mut foreign = within.clone();
    foreign.resource.owner = Some(parse("human:bo"));
    let escapes = "failed invalid_tool_requirement";
    for (requires, expected) in [
        (vec![within.clone(); 1024], "ok"),
        (vec![within.clone(); 1025], escapes),
        (vec![], escapes),
        (vec![within, needs("notes:/theirs", "read")], escapes),
        (vec![needs("notes:/mine", "write")], escapes),
        (vec![needs("mail:/mine", "read")], escapes),
        (vec![foreign], "denied invalid_request"),
    ] {
        assert_eq!(said(&call_odd(&world, odd(requires, || Ok(json!(1)))).await), expected);
    }
}

#[tokio::test]
async fn only_text_that_a_handler_meant_for_the_caller_reaches_it() {
    let hidden: [(fn() -> _, _); 4] = [
        (|| Err(SECRET.into()), "failed tool_execution_failed"),
        (|| panic!("{SECRET}"), "failed tool_execution_failed"),
        (|| Err(HandlerError::EntryRefused), "failed tool_execution_failed"),
        (|| Ok(json!(SECRET)), "failed invalid_tool_result"),
    ];
    let requires = || vec![needs("notes:/mine", "read")];
    for (run, expected) in hidden {
        let world = reader();
        let outcome = call_odd(&world, odd(requires(), run)).await;
        assert_eq!(
            (said(&outcome).as_str(), world.reported()),
            (expected, vec![ProviderKind::Tool])
        );
        assert!(!json!([outcome, world.events()]).to_string().contains(SECRET));
    }

    let world = reader();
    let busy = || {
        let error = OperationError::new(ReasonCode::custom("busy"), SECRET);
        Err(HandlerError::Failed(OperationError { retryable: Some(true), ..error }))
    };
    let error = call_odd(&world, odd(requires(), busy)).await.into_result().unwrap_err();
    assert_eq!((error.code.as_str(), error.message.as_str()), ("busy", SECRET));
    assert_eq!(error.retryable, Some(false), "the tool writes, and it ran");
    assert!(!json!(world.events()).to_string().contains(SECRET));
}

#[tokio::test]
async fn a_panic_while_resolving_requirements_is_the_tools_failure() {
    let tool = Tool::builder("notes.odd", "").declares("notes:/", "read");
    let tool = tool
        .build(|_: &Value| -> Result<[_; 0], _> { panic!("{SECRET}") }, |_, _| async { Ok(()) });
    let world = reader();
    let outcome = call_odd(&world, tool.unwrap()).await;
    assert_eq!(said(&outcome), "failed tool_requirement_resolution_failed");
    assert_eq!(world.last_report(), format!("panicked: {SECRET}"));
}

#[derive(Clone)]
struct Shelf(World, Arc<Mutex<Vec<Tool>>>);

#[async_trait]
impl ContextToolProvider for Shelf {
    async fn tools(&self, _: &AccessContext) -> Result<Vec<Tool>, PortError> {
        self.0.enter("catalog").await?;
        Ok(self.1.lock().clone())
    }
}

fn shelved(world: &World, tools: impl Into<Vec<Tool>>) -> (Shelf, Kernel) {
    let shelf = Shelf(world.clone(), Arc::new(Mutex::new(tools.into())));
    (shelf.clone(), world.bare(world.clone()).tool_provider(shelf).build().unwrap())
}

fn with_schema(name: &str, input_schema: Value) -> Tool {
    struct Inert;

    #[async_trait]
    impl ToolHandler for Inert {
        async fn requirements(
            &self,
            _: &Value,
            _: &AccessContext,
        ) -> Result<Vec<Requirement>, HandlerError> {
            unreachable!()
        }

        async fn invoke(&self, _: &Value, _: &CallContext) -> Result<Value, HandlerError> {
            unreachable!()
        }
    }
    let definition = Tool::builder(name, "").declares("notes:/", "read").definition::<Value>();
    Tool::new(ToolDefinition { input_schema, ..definition.unwrap() }, Inert)
}

#[tokio::test]
async fn a_turn_keeps_the_catalogue_that_it_published() {
    let world = reader();
    let (shelf, kernel) = shelved(&world, world.note_tools());
    let turn = kernel.open_turn(context()).await;
    assert_eq!(listed(&turn).await.unwrap(), ["notes.read"]);
    shelf.1.lock().clear();
    assert_eq!((read(&turn, "a").await, world.entered("catalog")), ("ok".into(), 1));
    assert_eq!(read(&kernel.open_turn(context()).await, "a").await, "denied tool_unavailable");
}

#[tokio::test(start_paused = true)]
async fn a_failing_provider_is_not_an_empty_catalogue() {
    for fault in OUTAGES {
        let world = reader();
        world.break_port("catalog", fault);
        let turn = shelved(&world, []).1.open_turn(context()).await;
        assert_eq!(listed(&turn).await, Err(ReasonCode::ToolCatalogUnavailable));
        assert_eq!(read(&turn, "a").await, "failed tool_catalog_unavailable");
        assert_eq!(world.reported(), [ProviderKind::Catalog]);
    }
}

#[tokio::test]
async fn a_bad_schema_costs_one_provided_tool_and_a_clash_costs_them_all() {
    let world = reader();
    let (good, bad) =
        (with_schema("notes.a", json!({})), with_schema("notes.b", json!({ "type": 3 })));
    let turn = shelved(&world, [good.clone(), bad]).1.open_turn(context()).await;
    assert_eq!(listed(&turn).await.unwrap(), ["notes.a"]);
    let turn = shelved(&world, [good.clone(), good]).1.open_turn(context()).await;
    assert_eq!(listed(&turn).await, Err(ReasonCode::ToolCatalogUnavailable));
}

#[test]
fn the_builder_refuses_clashes_and_schemas_that_point_outside_themselves() {
    let world = reader();
    let clash = world.builder().tools(world.note_tools()).build();
    assert!(matches!(clash, Err(BuildError::DuplicateTool(name)) if name == "notes.read"));

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    let outside =
        with_schema("notes.a", json!({ "$ref": format!("file://{}", file.path().display()) }));
    assert!(matches!(
        world.builder().tools([outside]).build(),
        Err(BuildError::InvalidTool { .. })
    ));
}

#[tokio::test]
async fn the_hook_hears_the_words_of_a_handlers_internal_error() {
    let world = World::new([grant("g", "notes:/", &["read"])]);
    world.break_port("effect", Fault::Errs);
    assert_eq!(read(&world.turn().await, "a").await, "failed tool_execution_failed");
    assert_eq!(world.last_report(), SECRET);
}
