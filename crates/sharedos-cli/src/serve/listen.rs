//! Connections: how many, how slow, and how they end.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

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

use super::gate::Reached;
use crate::args::Serve;
use crate::failure::{Result, usage};

/// It leaves room under the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 768;
/// For a handshake, for a request's head, between requests, and for a client that does not read.
const PATIENCE: Duration = Duration::from_secs(15);
const DRAIN: Duration = Duration::from_secs(25);

pub(super) struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

fn acceptor(
    certificate: &std::path::Path,
    key: &std::path::Path,
) -> std::result::Result<TlsAcceptor, PortError> {
    let chain =
        CertificateDer::pem_file_iter(certificate)?.collect::<std::result::Result<_, _>>()?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?;
    Ok(Arc::new(config).into())
}

impl Listener {
    pub(super) async fn bind(options: &Serve) -> Result<Self> {
        let tls = options
            .tls_cert
            .as_ref()
            .zip(options.tls_key.as_ref())
            .map(|(chain, key)| acceptor(chain, key));
        let tls = tls.transpose().map_err(|error| {
            usage(format!("--tls-cert and --tls-key must be a matching pair of PEM files: {error}"))
        })?;
        let addresses = tokio::net::lookup_host(options.listen.trim()).await;
        let addresses: Vec<_> = addresses
            .map_err(|error| usage(format!("--listen takes HOST:PORT: {error}")))?
            .collect();
        if tls.is_none()
            && !options.behind_proxy
            && !addresses.iter().all(|it| it.ip().is_loopback())
        {
            return Err(usage(
                "tokens would cross the network in the clear; give --tls-cert and --tls-key, or --behind-proxy if a proxy ends TLS",
            ));
        }
        let socket = TcpListener::bind(&*addresses).await;
        Ok(Self {
            socket: socket
                .map_err(|error| format!("cannot listen on {}: {error}", options.listen))?,
            tls,
        })
    }

    pub(super) fn url(&self) -> Result<String> {
        Ok(format!(
            "http{}://{}",
            if self.tls.is_some() { "s" } else { "" },
            self.socket.local_addr()?
        ))
    }

    /// Serves until `stop`, and then lets the requests that have begun finish.
    pub(super) async fn serve(self, app: Router, stop: impl Future<Output = ()>) {
        let (room, graceful, mut stop) =
            (Arc::new(Semaphore::new(MAX_CONNECTIONS)), GracefulShutdown::new(), pin!(stop));
        let mut connections = JoinSet::new();
        loop {
            let next =
                async { (Arc::clone(&room).acquire_owned().await, self.socket.accept().await) };
            match tokio::select! { next = next => next, () = &mut stop => break } {
                (place, Ok((stream, _))) => {
                    let served =
                        connection(stream, self.tls.clone(), app.clone(), graceful.watcher());
                    connections.spawn(async move { drop((served.await, place)) });
                }
                (_, Err(error)) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    sleep(Duration::from_millis(100)).await;
                }
            }
            while connections.try_join_next().is_some() {}
        }
        drop(self.socket);
        drop(timeout(DRAIN, graceful.shutdown()).await);
        connections.shutdown().await;
    }
}

async fn connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    app: Router,
    watcher: Watcher,
) -> std::result::Result<(), PortError> {
    stream.set_nodelay(true)?;
    let reached = Reached(stream.local_addr()?.ip());
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(PATIENCE));
    match tls {
        Some(tls) => {
            speak(timeout(PATIENCE, tls.accept(Box::pin(stream))).await??, reached, app, watcher)
                .await
        }
        None => speak(Box::pin(stream), reached, app, watcher).await,
    }
}

async fn speak(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    reached: Reached,
    app: Router,
    watcher: Watcher,
) -> std::result::Result<(), PortError> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    let app = TowerToHyperService::new(Extension(reached).layer(app));
    Ok(watcher.watch(http.serve_connection(TokioIo::new(stream), app)).await?)
}
