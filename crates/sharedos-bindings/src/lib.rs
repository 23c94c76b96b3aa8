//! Bindings turn a tool's arguments into resources, on which a call then needs grants.
//!
//! A [`ToolBinding`] names an action and either a [`Template`] or an argument that holds paths.
//! [`Bindings`] holds those of one tool, and does the work of its
//! [`ToolHandler`](sharedos_ports::ToolHandler): `respelt` and `requirements` have methods of the
//! same name, and `invoke` starts with [`Bindings::locate_paths`].
//!
//! ```
//! use serde_json::json;
//! use sharedos_bindings::{Bindings, ToolBinding};
//!
//! let send = ToolBinding::resource("send".parse()?, "mail:/{to:email}".parse()?);
//! let pay = ToolBinding::resource("pay".parse()?, "accounts:/{payer}".parse()?);
//! let bindings = Bindings::new(vec![send, pay.amount("postage").optional()], None);
//! bindings.check(&json!({ "properties": { "to": {}, "payer": {}, "postage": {} } }))?;
//!
//! let arguments = bindings.respelt(&json!({ "to": "Bo@Corp.example" }));
//! assert_eq!(arguments, json!({ "to": "bo@corp.example" }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod argument;
mod binding;
mod bindings;
mod format;
mod template;

pub use binding::ToolBinding;
pub use bindings::{BindingError, Bindings};
pub use template::Template;
