//! Bindings on a tool that is written in Rust.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use sharedos_bindings::{BindingError, Bindings, ToolBinding};
use sharedos_kernel::Kernel;
use sharedos_ports::*;
use sharedos_store::{FixedGrants, MemoryAudit};

/// Answers with the arguments that it got.
struct Echo(Bindings);

#[async_trait]
impl ToolHandler for Echo {
    fn respelt(&self, arguments: &Value) -> Option<Value> {
        Some(self.0.respelt(arguments))
    }

    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        self.0.requirements(arguments, context).await
    }

    async fn invoke(&self, arguments: &Value, _: &CallContext) -> Result<Value, HandlerError> {
        Ok(arguments.clone())
    }
}

fn send(template: &str) -> ToolBinding {
    ToolBinding::resource(Action::literal("send"), template.parse().unwrap())
}

#[tokio::test]
async fn a_call_needs_a_grant_on_what_its_arguments_name() -> Result<(), Box<dyn std::error::Error>>
{
    let definition = Tool::builder("mail.send", "Send")
        .declares("mail:/", "send")
        .definition::<json::Object>()?;
    let tool = Tool::new(definition, Echo(Bindings::new(vec![send("mail:/{to:email}")], None)));
    let (scout, ana) = ("agent:scout".parse()?, "human:ana".parse()?);
    let context =
        AccessContext::new("acme".parse()?, scout, ana, "review".parse()?).enable("mail".parse()?);
    let to_corp = Capability::descendants("mail:/corp.example", ["send"])?;
    let grant = CapabilityGrant::for_context("mail".parse()?, &context, [to_corp]);
    let grants = FixedGrants::new([grant]);
    let kernel = Kernel::builder(grants, MemoryAudit::default()).tools([tool]).build()?;
    let turn = kernel.open_turn(context).await;

    for (to, expected) in [
        ("Bo@Corp.example", Ok(json!({ "to": "bo@corp.example" }))),
        ("bo@other.example", Err(ReasonCode::NoMatchingGrant)),
        ("bo@corp.example, cy@other.example", Err(ReasonCode::InvalidToolArguments)),
    ] {
        let outcome = turn.call("mail.send".parse()?, json!({ "to": to })).await.outcome;
        assert_eq!(outcome.into_result().map_err(|error| error.code), expected, "{to}");
    }
    Ok(())
}

#[test]
fn bindings_must_suit_the_tool() {
    let check =
        |bindings| Bindings::new(bindings, None).check(&json!({ "properties": { "to": {} } }));
    assert_eq!(check(vec![send("mail:/{to:email}"), send("copies:/{to:email}")]), Ok(()));
    assert_eq!(check(vec![send("mail:/{cc}")]), Err(BindingError::UnknownArgument("cc".into())));
    assert_eq!(
        check(vec![send("mail:/{to:email}"), send("names:/{to}")]),
        Err(BindingError::TwoFormats("to".into()))
    );
    let file = ToolBinding::file(Action::literal("read"), "to");
    assert_eq!(check(vec![file]), Err(BindingError::NoPathResolver));
}
