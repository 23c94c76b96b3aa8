//! Connections: how many, how slow, and how they end.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use axum::http::uri::Authority;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sharedos_ports::PortError;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tower_layer::Layer;

use crate::options::{Options, Tls};

/// It leaves room under the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 768;
/// For a handshake, for a request's head, between requests, and for a client that does not read.
const SLOW_CLIENT_TIMEOUT: Duration = Duration::from_secs(15);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// Why a [`Listener`] was not bound. The messages name the options as `sharedos serve` has them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// The certificate or its key cannot be used.
    #[error("--tls-cert and --tls-key must be a matching pair of PEM files: {0}")]
    Tls(PortError),
    /// The address does not resolve.
    #[error("--listen takes HOST:PORT: {0}")]
    Address(io::Error),
    /// The address is beyond loopback, and nothing would encrypt the traffic.
    #[error(
        "tokens would cross the network in the clear; \
         give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS"
    )]
    Unencrypted,
    /// The system refused the address, as when it is in use.
    #[error("cannot listen on {address}: {cause}")]
    Unavailable {
        /// The address as it was given.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
}

/// The two ends of the connection that a request came by.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub(crate) ours: SocketAddr,
    pub(crate) theirs: SocketAddr,
}

/// A bound socket, on which nothing is answered yet.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    host_names: Vec<Authority>,
}

impl Listener {
    /// Checks the options, and binds the socket.
    pub async fn bind(options: Options) -> Result<Self, BindError> {
        let Options { listen, host_names, tls, behind_proxy } = options;
        let tls = tls.as_ref().map(tls_acceptor).transpose().map_err(BindError::Tls)?;
        let addresses: Vec<_> =
            tokio::net::lookup_host(listen.trim()).await.map_err(BindError::Address)?.collect();
        let is_loopback = addresses.iter().all(|address| address.ip().is_loopback());
        if !is_loopback && tls.is_none() && !behind_proxy {
            return Err(BindError::Unencrypted);
        }

        let unavailable = |cause| BindError::Unavailable { address: listen.clone(), cause };
        let socket = TcpListener::bind(addresses.as_slice()).await.map_err(unavailable)?;
        let address = socket.local_addr().map_err(unavailable)?;
        Ok(Self { socket, address, tls, host_names })
    }

    /// Where it listens, with the port that the system chose if 0 was asked for.
    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn host_names(&self) -> &[Authority] {
        &self.host_names
    }

    /// Serves until `stop`, and then lets the requests that have begun finish.
    pub(crate) async fn serve(self, routes: Router, stop: impl Future<Output = ()>) {
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let graceful = GracefulShutdown::new();
        let mut connections = JoinSet::new();
        let mut stop = pin!(stop);
        loop {
            let next = async {
                let permit = Arc::clone(&room).acquire_owned().await;
                (permit, self.socket.accept().await)
            };
            let (permit, accepted) = tokio::select! {
                next = next => next,
                () = &mut stop => break,
            };
            match accepted {
                Ok((stream, _)) => {
                    let connection = serve_connection(
                        stream,
                        self.tls.clone(),
                        routes.clone(),
                        graceful.watcher(),
                    );
                    connections.spawn(async move {
                        // A client that goes away or stalls is no fault of ours.
                        drop(connection.await);
                        drop(permit);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    sleep(Duration::from_millis(100)).await;
                }
            }
            // Forgets the connections that have ended.
            while connections.try_join_next().is_some() {}
        }
        drop(self.socket);
        drop(timeout(DRAIN_TIMEOUT, graceful.shutdown()).await);
        connections.shutdown().await;
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.url()).finish()
    }
}

fn tls_acceptor(files: &Tls) -> Result<TlsAcceptor, PortError> {
    let chain = CertificateDer::pem_file_iter(&files.certificate)?.collect::<Result<_, _>>()?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(&files.key)?)?;
    Ok(Arc::new(config).into())
}

async fn serve_connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Router,
    watcher: Watcher,
) -> Result<(), PortError> {
    stream.set_nodelay(true)?;
    let ends = Ends { ours: stream.local_addr()?, theirs: stream.peer_addr()? };
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(SLOW_CLIENT_TIMEOUT));
    let stream = Box::pin(stream);
    match tls {
        Some(tls) => {
            let stream = timeout(SLOW_CLIENT_TIMEOUT, tls.accept(stream)).await??;
            serve_http(stream, ends, routes, watcher).await
        }
        None => serve_http(stream, ends, routes, watcher).await,
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ends: Ends,
    routes: Router,
    watcher: Watcher,
) -> Result<(), PortError> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(SLOW_CLIENT_TIMEOUT);
    let service = TowerToHyperService::new(Extension(ends).layer(routes));
    Ok(watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await?)
}
