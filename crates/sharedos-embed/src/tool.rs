//! A function of the program's, as a tool.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use sharedos_bindings::{Bindings, ToolBinding};
use sharedos_files::Files;
use sharedos_ports::{
    AccessContext, CallContext, HandlerError, Namespace, PathResolver, ReadWrite, ReasonCode,
    Requirement, ShortName, ToolDefinition, ToolHandler, ToolMetadata, ToolName, async_trait,
};

use crate::error::{Error, Result, read};
use crate::exchange::{Answer, Exchange, Failure};

/// The kernel's own tools are in these, and rules would take another tool for one of them.
const RESERVED_NAMESPACES: [&str; 6] = ["files", "messages", "net", "remotes", "sharedos", "shell"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: ToolName,
    #[serde(default)]
    description: String,
    #[serde(default)]
    needs: Vec<ToolBinding>,
    #[serde(default)]
    read_only: bool,
    schema: Value,
}

/// What is known of one function. Clones are cheap, and are the same tool.
#[derive(Debug, Clone)]
pub struct Tool(Arc<Described>);

#[derive(Debug)]
struct Described {
    definition: ToolDefinition,
    needs: Vec<ToolBinding>,
}

/// Fails unless `need` could be one of a tool's `needs`.
pub fn check_need(need: Value) -> Result {
    read::<ToolBinding>(need).map(drop)
}

impl Tool {
    /// Reads a `name`, a `description`, the `schema` of the arguments, `read_only`, and the `needs`,
    /// each with the keys of a binding. Unless one of those holds for every call, the tool `a.b` also
    /// needs `call` on `a:/tools/b`.
    pub fn new(written: Value) -> Result<Self> {
        let Written { name, description, mut needs, read_only, schema } = read(written)?;
        let (namespace, rest) =
            name.as_str().split_once('.').unwrap_or((name.as_str(), name.as_str()));
        let mistake =
            |problem: &dyn std::fmt::Display| Error::invalid(format!("the tool {name}: {problem}"));
        if RESERVED_NAMESPACES.contains(&namespace) {
            return Err(mistake(&format!(
                "the namespace {namespace:?} is built in; choose another"
            )));
        }
        if Bindings::new(needs.clone(), None).always_required().next().is_none() {
            let itself = format!("{namespace}:/tools/{rest}").parse().map_err(|it| mistake(&it))?;
            needs.push(ToolBinding::resource("call".parse()?, itself));
        }

        // No path is resolved here. Each tenant's own files stand in their place.
        let no_files = Files::per_context(|_| Err("only the definition is checked".into()));
        let bindings = Bindings::new(needs.clone(), Some(Arc::new(no_files)));
        bindings.check(&schema).map_err(|error| mistake(&error))?;
        let mut required = bindings.always_required();
        let definition = ToolDefinition {
            namespace: namespace.parse()?,
            name: name.clone(),
            description,
            source: ShortName::literal("native"),
            read_write: if read_only { ReadWrite::Read } else { ReadWrite::Write },
            input_schema: schema,
            output_schema: None,
            required_capability: required.next().ok_or_else(|| mistake(&"it needs nothing"))?,
            annotations: None,
            metadata: ToolMetadata {
                also_requires: required.collect(),
                may_require: bindings.sometimes_required().collect(),
                ..ToolMetadata::default()
            },
        };
        let tool = Self(Arc::new(Described { definition, needs }));
        sharedos_kernel::check_tool(&tool.for_kernel(None)).map_err(Error::invalid)?;
        Ok(tool)
    }

    /// Its name as model providers accept it, such as `shop_refund`.
    pub fn model_name(&self) -> String {
        sharedos_kernel::model_name(self.0.definition.name.as_str(), &self.0.definition.source)
    }

    pub(crate) fn definition(&self) -> &ToolDefinition {
        &self.0.definition
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The namespaces of the resources on which it spends an amount.
    pub(crate) fn spends_in(&self) -> impl Iterator<Item = Namespace> {
        let files = || Namespace::literal(sharedos_files::NAMESPACE);
        let spending = self.0.needs.iter().filter(|need| need.has_amount());
        spending.map(move |need| need.template().map_or_else(files, |it| it.namespace().clone()))
    }

    /// The tool of a tenant that has these `files`.
    pub(crate) fn for_kernel(&self, files: Option<&Files>) -> sharedos_ports::Tool {
        let paths = files.map(|files| Arc::new(files.clone()) as Arc<dyn PathResolver>);
        let is_served = paths.is_some() || self.0.needs.iter().all(|it| it.template().is_some());
        let bindings = Bindings::new(self.0.needs.clone(), paths);
        let rewritten = bindings.rewritten_arguments().map(str::to_owned).collect();
        sharedos_ports::Tool::new(
            self.0.definition.clone(),
            Function { bindings, rewritten, is_served },
        )
    }
}

struct Function {
    bindings: Bindings,
    rewritten: Vec<String>,
    /// Whether the tenant has files, or the function takes no path.
    is_served: bool,
}

#[async_trait]
impl ToolHandler for Function {
    fn respelt(&self, arguments: &Value) -> Option<Value> {
        (!self.rewritten.is_empty()).then(|| self.bindings.respelt(arguments))
    }

    async fn requirements(
        &self,
        arguments: &Value,
        context: &AccessContext,
    ) -> Result<Vec<Requirement>, HandlerError> {
        self.bindings.requirements(arguments, context).await
    }

    /// The kernel calls this only with a permit, and nothing else asks a program to run a function.
    async fn invoke(&self, arguments: &Value, call: &CallContext) -> Result<Value, HandlerError> {
        let mut rewritten = sharedos_ports::json::Object::new();
        if !self.rewritten.is_empty() {
            let mut located = arguments.clone();
            self.bindings.locate_paths(&mut located, call).await?;
            for name in &self.rewritten {
                rewritten.extend(located.as_object_mut().and_then(|all| all.remove_entry(name)));
            }
        }
        let exchange = Exchange::current().map_err(|_| HandlerError::Interrupted)?;
        match exchange.run(call.operation_id().clone(), rewritten, call.is_under_view()).await {
            Answer::Value(output) => Ok(output),
            Answer::Interrupted => Err(HandlerError::Interrupted),
            Answer::Failed(Failure { message, code, unchanged }) => {
                // A code of the kernel's would pass the failure off as an outage.
                let code = code.filter(|code| !code.is_infrastructure());
                let code = code.unwrap_or(ReasonCode::ToolExecutionFailed);
                let message = message.unwrap_or_else(|| code.meaning().to_owned());
                Err(match unchanged {
                    true => HandlerError::unchanged(code, message),
                    false => HandlerError::failed(code, message),
                })
            }
        }
    }

    fn withheld(&self) -> Option<ReasonCode> {
        (!self.is_served).then(|| ReasonCode::custom("tenant_has_no_files"))
    }
}
