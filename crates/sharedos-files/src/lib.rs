//! A real directory as the `files` tools: `list`, `stat`, `read`, `search`, `grep`, `create`,
//! `replace`, `append`, `edit`, `move` and `delete`.
//!
//! No symbolic link below the root is followed, and what the ceiling refuses is left out of every
//! listing and search. The crate needs a Unix system and a Tokio runtime.
//!
//! ```
//! use sharedos_files::Files;
//!
//! let shared = Files::open(".")?;
//! assert_eq!(shared.tools().len(), 11);
//!
//! // An id may hold `/` or `..`, so it is hashed before it names a folder.
//! let by_tenant = Files::per_context(|context| {
//!     let folder = sharedos_ports::Digest::of_bytes(context.namespace_id.as_str());
//!     Ok(format!("/srv/tenants/{folder}").into())
//! });
//! # Ok::<(), std::io::Error>(())
//! ```

mod atomic;
mod attributes;
mod drafted;
mod error;
mod gitignore;
mod ignored;
mod image;
pub mod journal;
mod path;
mod protected;
mod queue;
mod redacted;
mod rename;
mod resolver;
mod root;
mod secrets;
mod skipped;
mod text;
mod text_file;
mod tools;
mod tree;
mod version;
mod walk;
mod work;
mod write;

pub use atomic::AtomicFile;
pub use journal::Journal;
pub use root::Files;
pub use secrets::{
    ClientSettings, Secret, command_without_secrets, has_git_credentials, has_token_in_path,
    is_secret_argument, setting_without_secrets, without_git_credentials, without_url_credentials,
};
pub use text_file::{read_text, read_text_up_to};

/// The namespace of the file tools, and of the resources that they act on.
pub const NAMESPACE: &str = "files";
