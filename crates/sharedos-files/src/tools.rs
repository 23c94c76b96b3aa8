//! What the eleven tools share: paths become requirements, and the work leaves the async threads.

mod append;
mod create;
mod delete;
mod edit;
mod grep;
mod list;
mod read;
mod relocate;
mod replace;
mod search;
mod stat;

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sharedos_ports::{
    AccessContext, Action, CallContext, Extent, HandlerError, ReadWrite, Requirement, ResourceRef,
    Tool, ToolBuilder, ToolHandler, ToolName, async_trait,
};

use crate::Files;
use crate::error::Result;
use crate::path::FilePath;
use crate::tree::Tree;
use crate::work::Refund;

impl Files {
    /// The eleven tools, all in the tool namespace `files`.
    pub fn tools(&self) -> Vec<Tool> {
        vec![
            tool::<list::List>(self),
            tool::<stat::Stat>(self),
            tool::<read::Read>(self),
            tool::<search::Search>(self),
            tool::<grep::Grep>(self),
            tool::<create::Create>(self),
            tool::<replace::Replace>(self),
            tool::<append::Append>(self),
            tool::<edit::Edit>(self),
            tool::<relocate::Move>(self),
            tool::<delete::Delete>(self),
        ]
    }
}

/// The arguments of one tool.
trait Operation: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    type Output: Serialize + JsonSchema;

    /// The actions that the tool declares.
    const ACTIONS: &[&str];

    /// The least that a call touches below its path.
    const EXTENT: Extent = Extent::Exact;

    fn describe() -> ToolBuilder<'static>;

    /// The path that `action` is done to, and how much below it.
    fn needs(&self, action: &str) -> (&FilePath, Extent);

    /// `subject` is what the first action was allowed on.
    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Self::Output>;
}

fn tool<O: Operation>(files: &Files) -> Tool {
    let mut builder = O::describe();
    for action in O::ACTIONS {
        builder = builder.declares("files:/", action);
    }
    // Only constants go into a definition, so a broken one fails every test of this crate.
    #[expect(clippy::expect_used, reason = "no input can make it fail")]
    let definition =
        builder.output::<O::Output>().definition::<O>().expect("a built-in tool is well formed");
    let (name, read_write) = (definition.name.clone(), definition.read_write);
    let handler = Handler::<O> { files: files.clone(), name, read_write, operation: PhantomData };
    Tool::new(definition, handler)
}

struct Handler<O> {
    files: Files,
    name: ToolName,
    read_write: ReadWrite,
    operation: PhantomData<fn(O)>,
}

fn parse<O: Operation>(arguments: &Value) -> Result<O> {
    O::deserialize(arguments).map_err(|error| HandlerError::invalid_arguments(error.to_string()))
}

#[async_trait]
impl<O: Operation> ToolHandler for Handler<O> {
    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>> {
        let operation = parse::<O>(arguments)?;
        let mut requirements = Vec::new();
        for action in O::ACTIONS {
            let (path, extent) = operation.needs(action);
            let resource = self.files.resource(path, context).await?;
            let mut requirement = Requirement::new(resource, Action::literal(action));
            requirement.extent = extent;
            requirement.is_draft = self.read_write == ReadWrite::Read
                && self.files.has_own_secret(context, &requirement.resource).await?;
            requirements.push(requirement);
        }
        Ok(requirements)
    }

    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value> {
        let operation = parse::<O>(arguments)?;
        let (refund, turn) = match self.read_write {
            ReadWrite::Read => (Refund::Never, None),
            ReadWrite::Write => {
                (Refund::IfUnchanged, Some(self.files.queues.wait_for_folder(call).await))
            }
        };
        let name = self.name.clone();
        let work = move |tree: &Tree| {
            if turn.is_some() {
                tree.begin_entry(name)?;
            } else {
                tree.show_drafts()?;
            }
            let allowed = tree.call.requirements().first().ok_or("the call has no requirement")?;
            Ok(serde_json::to_value(operation.run(tree, &allowed.resource)?)?)
        };
        self.files.work(call, refund, work).await
    }

    fn least_extent(&self) -> Extent {
        O::EXTENT
    }
}
