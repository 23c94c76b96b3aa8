//! A tool made of two functions over a typed argument struct.

use std::future::Future;
use std::marker::PhantomData;

use async_trait::async_trait;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::tool::{Tool, ToolAnnotations, ToolDefinition, ToolHandler, ToolMetadata};
use crate::authority::{AccessContext, CapabilityRequirement, Requirement};
use crate::error::InvalidValue;
use crate::names::ShortName;
use crate::operations::{CallContext, HandlerError, ReadWrite};

/// Describes a tool; see [`Tool::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ToolBuilder<'a> {
    name: &'a str,
    description: &'a str,
    declared: Vec<(&'a str, &'a str)>,
    annotations: Option<ToolAnnotations>,
    output_schema: Option<Value>,
}

impl Tool {
    /// Starts a tool. Its namespace is the part of `name` before the first dot, and it counts as
    /// writing unless it is marked [`read_only`](ToolBuilder::read_only).
    ///
    /// ```
    /// use sharedos_ports::{Requirement, ResourceRef, Tool};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Lookup {
    ///     city: String,
    /// }
    ///
    /// let tool = Tool::builder("weather.today", "Today's weather in a city")
    ///     .declares("weather:/", "read")
    ///     .read_only()
    ///     .build(
    ///         |args: &Lookup| {
    ///             let city = "weather:/".parse::<ResourceRef>()?.join(&args.city)?;
    ///             Ok([Requirement::new(city, "read".parse()?)])
    ///         },
    ///         |args, _call| async move { Ok(format!("Fair in {}", args.city)) },
    ///     )?;
    /// assert_eq!(tool.definition().namespace, "weather");
    /// # Ok::<(), sharedos_ports::InvalidValue>(())
    /// ```
    pub fn builder<'a>(name: &'a str, description: &'a str) -> ToolBuilder<'a> {
        ToolBuilder { name, description, declared: vec![], annotations: None, output_schema: None }
    }
}

impl<'a> ToolBuilder<'a> {
    /// Declares that calls require `action` on `resource` or below it. Call it once for each
    /// action that the tool needs.
    pub fn declares(mut self, resource: &'a str, action: &'a str) -> Self {
        self.declared.push((resource, action));
        self
    }

    /// Marks the tool as changing nothing.
    pub fn read_only(mut self) -> Self {
        self.annotations.get_or_insert_default().read_only = Some(true);
        self
    }

    /// Tells clients whether the tool may destroy data.
    pub fn destructive(mut self, destructive: bool) -> Self {
        self.annotations.get_or_insert_default().destructive = Some(destructive);
        self
    }

    /// Publishes the schema of `O` as the tool's output schema, which the kernel enforces.
    pub fn output<O: JsonSchema>(mut self) -> Self {
        self.output_schema = Some(schema_of::<O>());
        self
    }

    /// The definition alone, with the schema of `A` for its arguments, to pair with a
    /// [`ToolHandler`] of your own.
    pub fn definition<A: JsonSchema>(self) -> Result<ToolDefinition, InvalidValue> {
        let mut declared = self.declared.iter().map(|(resource, action)| {
            Ok(CapabilityRequirement { resource: resource.parse()?, action: action.parse()? })
        });
        let undeclared = || InvalidValue::text("tool", self.name, "call `declares` at least once");
        let read_only = self.annotations.is_some_and(|hints| hints.read_only == Some(true));
        Ok(ToolDefinition {
            name: self.name.parse()?,
            description: self.description.to_owned(),
            namespace: self.name.split_once('.').map_or(self.name, |(first, _)| first).parse()?,
            source: ShortName::literal("native"),
            read_write: if read_only { ReadWrite::Read } else { ReadWrite::Write },
            input_schema: schema_of::<A>(),
            output_schema: self.output_schema,
            required_capability: declared.next().ok_or_else(undeclared)??,
            annotations: self.annotations,
            metadata: ToolMetadata {
                also_requires: declared.collect::<Result<_, _>>()?,
                ..ToolMetadata::default()
            },
        })
    }

    /// Finishes the tool. `requires` says what a call needs, and its error is shown to the caller
    /// as `invalid_tool_arguments`. `run` does the work once that is allowed.
    pub fn build<A, R, O, F>(
        self,
        requires: impl Fn(&A) -> Result<R, InvalidValue> + Send + Sync + 'static,
        run: impl Fn(A, CallContext) -> F + Send + Sync + 'static,
    ) -> Result<Tool, InvalidValue>
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Into<Vec<Requirement>>,
        O: Serialize,
        F: Future<Output = Result<O, HandlerError>> + Send,
    {
        let requires = move |arguments: &A, _: &AccessContext| {
            requires(arguments).map_err(|error| HandlerError::invalid_arguments(error.to_string()))
        };
        self.build_with_context(requires, run)
    }

    /// As [`build`](Self::build), for a `requires` that depends on who is calling or words its own
    /// errors. It runs before any decision, so its errors must reveal nothing.
    pub fn build_with_context<A, R, O, F>(
        self,
        requires: impl Fn(&A, &AccessContext) -> Result<R, HandlerError> + Send + Sync + 'static,
        run: impl Fn(A, CallContext) -> F + Send + Sync + 'static,
    ) -> Result<Tool, InvalidValue>
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Into<Vec<Requirement>>,
        O: Serialize,
        F: Future<Output = Result<O, HandlerError>> + Send,
    {
        Ok(Tool::new(self.definition::<A>()?, Functions { requires, run, arguments: PhantomData }))
    }
}

/// Subschemas are written in place, since many model providers do not follow `$ref`.
fn schema_of<T: JsonSchema>() -> Value {
    let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
        settings.transforms.push(Box::new(RecursiveTransform(drop_format_of_number)));
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// Formats such as `uint64` are no part of JSON Schema, and clients warn of each.
fn drop_format_of_number(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
    if ["int", "uint", "float", "double"].iter().any(|number| format.starts_with(number)) {
        schema.remove("format");
    }
}

struct Functions<A, Requires, Run> {
    requires: Requires,
    run: Run,
    arguments: PhantomData<fn(A)>,
}

fn typed<A: DeserializeOwned>(arguments: &Value) -> Result<A, HandlerError> {
    A::deserialize(arguments).map_err(|error| HandlerError::invalid_arguments(error.to_string()))
}

#[async_trait]
impl<A, R, O, F, Requires, Run> ToolHandler for Functions<A, Requires, Run>
where
    A: DeserializeOwned,
    R: Into<Vec<Requirement>>,
    O: Serialize,
    F: Future<Output = Result<O, HandlerError>> + Send,
    Requires: Fn(&A, &AccessContext) -> Result<R, HandlerError> + Send + Sync,
    Run: Fn(A, CallContext) -> F + Send + Sync,
{
    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        (self.requires)(&typed(arguments)?, context).map(Into::into)
    }

    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        let running = (self.run)(typed(arguments)?, CallContext::clone(call));
        Ok(serde_json::to_value(running.await?)?)
    }
}
