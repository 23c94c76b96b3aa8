//! A kernel as an axum [`Router`](axum::Router). Your [`ContextResolver`] says who each request is
//! from; nothing in a body or header can carry a grant or choose the actor.
//!
//! ```
//! use axum::http::request::Parts;
//! use sharedos_http::{Api, ApiError, ContextResolver};
//! use sharedos_kernel::Kernel;
//! use sharedos_ports::{AccessContext, async_trait};
//! use sharedos_store::{FixedGrants, MemoryAudit, MemoryReplay};
//!
//! /// Takes the context that your own sign-in middleware has put on the request.
//! struct SignedIn;
//!
//! #[async_trait]
//! impl ContextResolver for SignedIn {
//!     async fn resolve(&self, request: &Parts) -> Result<AccessContext, ApiError> {
//!         request.extensions.get().cloned().ok_or_else(ApiError::unauthenticated)
//!     }
//! }
//!
//! let kernel = Kernel::builder(FixedGrants::default(), MemoryAudit::default())
//!     .replay_store(MemoryReplay::default())
//!     .build()?;
//! let app = axum::Router::new().nest("/agents", Api::new(kernel, SignedIn).router());
//! # Ok::<(), sharedos_kernel::BuildError>(())
//! ```

mod authorize;
mod body;
mod error;
mod openapi;
mod routes;
mod waiting;

use std::fmt;
use std::sync::Arc;

use axum::http::request::Parts;
pub use body::{read_body, read_body_within};
pub use error::{ApiError, frame};
pub use openapi::openapi;
use sharedos_kernel::Kernel;
use sharedos_ports::{AccessContext, RuntimePlugin, async_trait};

/// Turns an authenticated request into the context of its turn.
#[async_trait]
pub trait ContextResolver: Send + Sync {
    /// It runs before the body is read. A trace id in the body then takes the place of the context's.
    ///
    /// Bodies are read as JSON whatever their type, so if you sign in by cookie, check `Origin` here.
    async fn resolve(&self, request: &Parts) -> Result<AccessContext, ApiError>;

    /// Is called when a request begins to wait for a person, and resolves once it may wait no longer.
    /// Here a server can bound how many wait, and end their wait when it shuts down.
    async fn let_wait(&self, _request: &Parts) {
        std::future::pending().await
    }
}

/// What a router serves.
#[derive(Clone)]
pub struct Api {
    kernel: Kernel,
    resolver: Arc<dyn ContextResolver>,
    runtime: Option<Arc<dyn RuntimePlugin>>,
}

impl Api {
    /// Serves `kernel`, one turn for each request. Give it a replay store, or a retry runs again.
    pub fn new(kernel: Kernel, resolver: impl ContextResolver + 'static) -> Self {
        Self { kernel, resolver: Arc::new(resolver), runtime: None }
    }

    /// Also serves `POST /v1/turns`.
    pub fn runtime(self, runtime: impl RuntimePlugin + 'static) -> Self {
        Self { runtime: Some(Arc::new(runtime)), ..self }
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").finish_non_exhaustive()
    }
}
