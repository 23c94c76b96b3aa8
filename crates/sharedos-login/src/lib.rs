//! Logs in to a remote MCP server, as the authorization part of MCP's specification describes.
//!
//! A [`Login`] is the [`Authorizer`](sharedos_mcp::Authorizer) of one server. It gives the gateway the
//! stored token, renews that under a lock across processes, and notes what the server asks for. Only
//! [`Login::begin`] involves a person.

mod callback;
mod challenge;
mod discovery;
mod error;
mod flow;
mod issuer;
mod login;
mod record;
mod renewal;
mod tokens;
mod web;

pub use error::Error;
pub use flow::{Begun, PendingLogin};
pub use login::{LoggedOut, Login, OAuth};
