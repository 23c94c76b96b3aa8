//! Where and how to listen.

use std::path::PathBuf;

use axum::http::uri::Authority;

/// Where and how to listen.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// `HOST:PORT`. Beyond loopback it takes `tls` or `behind_proxy`.
    pub listen: String,
    /// The names by which clients reach the server, besides its addresses and `localhost`.
    pub host_names: Vec<Authority>,
    /// The certificate to serve HTTPS with.
    pub tls: Option<Tls>,
    /// States that a proxy ends TLS, so that plain HTTP is safe here.
    pub behind_proxy: bool,
}

impl Options {
    /// Plain HTTP at `listen`.
    pub fn new(listen: impl Into<String>) -> Self {
        Self { listen: listen.into(), host_names: Vec::new(), tls: None, behind_proxy: false }
    }
}

/// A matching pair of PEM files.
#[derive(Debug, Clone)]
pub struct Tls {
    /// The certificate chain.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}
