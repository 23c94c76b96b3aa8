//! Tools: defining them, calling them, and switching their namespaces on and off.

mod builder;
mod namespaces;
mod paths;
mod tool;

pub use builder::ToolBuilder;
pub use namespaces::{
    NamespaceChoices, ToolNamespace, ToolNamespaceCatalog, ToolNamespaceSettingsStore,
    ToolNamespaceSummary, ToolNamespaceUpdate,
};
pub use paths::PathResolver;
pub use tool::{
    ContextToolProvider, Tool, ToolAnnotations, ToolCall, ToolDefinition, ToolHandler,
    ToolMetadata, ToolResult,
};
