//! How to reach a server, and what to hold it to.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sharedos_bindings::{Bindings, ToolBinding};
use sharedos_ports::json::Object;
use sharedos_ports::{Namespace, PathResolver, PortError, async_trait};

use super::authorizer::Authorizer;
use super::launcher::Launcher;

/// Where a server is.
#[derive(Clone)]
pub enum Endpoint {
    /// A child process that speaks on its standard input and output.
    Command {
        /// The program, and then its arguments.
        words: Vec<OsString>,
        /// All that it gets beyond `PATH`, `HOME`, `USER`, `LOGNAME`, `LANG`, `LC_ALL`, `TZ` and `TMPDIR`.
        env: Vec<(OsString, OsString)>,
        /// Its working directory.
        folder: PathBuf,
    },
    /// A process that the host starts in its own way, such as in a sandbox.
    Launcher(Arc<dyn Launcher>),
    /// Streamable HTTP.
    Url {
        /// The endpoint.
        url: String,
        /// A bearer token.
        token: Option<String>,
    },
}

/// Shows nothing, since any part may be a secret.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

/// Remembers the tool definitions that have been accepted from each server.
#[async_trait]
pub trait Pins: Send + Sync {
    /// The definitions that are pinned for `server`, by name. If it has none yet, pin `seen`.
    async fn pinned(&self, server: &Namespace, seen: &Object) -> Result<Object, PortError>;

    /// The same, without pinning anything. They are listed while the server is slow to start.
    async fn already_pinned(&self, _server: &Namespace) -> Result<Option<Object>, PortError> {
        Ok(None)
    }

    /// Something that differs after any pin has changed. Without one, the pins are read at each turn
    /// while a tool waits to be trusted.
    async fn revision(&self) -> Option<i64> {
        None
    }
}

/// Pins in memory, which last as long as the process.
#[async_trait]
impl Pins for std::sync::OnceLock<Object> {
    async fn pinned(&self, _: &Namespace, seen: &Object) -> Result<Object, PortError> {
        Ok(self.get_or_init(|| seen.clone()).clone())
    }

    async fn revision(&self) -> Option<i64> {
        Some(0)
    }
}

/// The description of one [`Server`](crate::Server).
#[must_use]
pub struct ServerOptions {
    pub(super) name: Namespace,
    pub(super) endpoint: Endpoint,
    pub(super) headers: Vec<(String, String)>,
    pub(super) authorizer: Option<Arc<dyn Authorizer>>,
    /// The tools that it may offer, each with its bindings.
    pub(super) bindings: Option<BTreeMap<String, Vec<ToolBinding>>>,
    pub(super) paths: Option<Arc<dyn PathResolver>>,
    pub(super) pins: Box<dyn Pins>,
    pub(super) timeout: Duration,
    pub(super) hindrance: Box<dyn Fn() -> Option<String> + Send + Sync>,
}

impl ServerOptions {
    /// `name` is the namespace of its tools and resources, and holds no `.` or `_`.
    pub fn new(name: Namespace, endpoint: Endpoint) -> Self {
        Self {
            name,
            endpoint,
            headers: Vec::new(),
            authorizer: None,
            bindings: None,
            paths: None,
            pins: Box::new(std::sync::OnceLock::new()),
            timeout: Duration::from_mins(5),
            hindrance: Box::new(|| None),
        }
    }

    /// Names and values of headers, for each request to an [`Endpoint::Url`].
    pub fn headers(self, headers: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { headers: headers.into_iter().collect(), ..self }
    }

    /// What gives the tokens for an [`Endpoint::Url`] that has none of its own.
    pub fn authorizer(self, authorizer: impl Authorizer + 'static) -> Self {
        Self { authorizer: Some(Arc::new(authorizer)), ..self }
    }

    /// Offers only the tools in `table`, and holds each call to the grants and rules on what its
    /// arguments name. A binding to files also needs [`paths`](Self::paths).
    pub fn bindings(self, table: BTreeMap<String, Vec<ToolBinding>>) -> Self {
        Self { bindings: Some(table), ..self }
    }

    /// What resolves the arguments that are bound to files.
    pub fn paths(self, paths: impl PathResolver + 'static) -> Self {
        Self { paths: Some(Arc::new(paths)), ..self }
    }

    /// Keeps its pinned definitions here, and not in memory.
    pub fn pins(self, pins: impl Pins + 'static) -> Self {
        Self { pins: Box::new(pins), ..self }
    }

    /// How long a call may go without a result or progress; five minutes by default. With
    /// progress it may take twelve times as long in all.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Does not start or restart the server while `hindrance` gives a reason.
    pub fn unless(self, hindrance: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        Self { hindrance: Box::new(hindrance), ..self }
    }

    pub(super) fn bindings_of(&self, tool: &str) -> Bindings {
        let listed = self.bindings.as_ref().and_then(|table| table.get(tool));
        Bindings::new(listed.cloned().unwrap_or_default(), self.paths.clone())
    }
}

impl fmt::Debug for ServerOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerOptions").field("name", &self.name).finish_non_exhaustive()
    }
}
