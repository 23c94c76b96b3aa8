//! TLS to a server that must be vouched for by the authorities in `sslrootcert` alone.
//!
//! sqlx adds that file to the system's authorities, under every one of its features, and takes
//! neither a TLS configuration nor a stream from its caller. So it is given a unix socket in a
//! private folder, and each connection to that is carried to the server over TLS of our own.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, split};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::parameters::refused;
use super::target::Target;
use super::{no_tls, with_timeout};
use crate::sql::{ACQUIRE_TIMEOUT, Result, StoreError};

/// The protocol's `SSLRequest`: its length, and its code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// Listens until it is dropped.
pub(super) struct Tunnel {
    folder: TempDir,
    listening: JoinHandle<()>,
}

impl Tunnel {
    pub(super) async fn open(target: &Target, roots: &Path, check_name: bool) -> Result<Self> {
        let server = Server {
            address: target.address.clone(),
            port: target.options.get_port(),
            name: ServerName::try_from(target.options.get_host().to_owned()).map_err(no_tls)?,
            connector: Arc::new(client_config(target, roots, check_name)?).into(),
        };
        // Through the socket, sqlx would learn of a bad certificate only that the line was closed.
        server.dial().await?.shutdown().await?;

        let (folder, listener) = private_socket(server.port).map_err(|error| {
            refused(format!(
                "sslrootcert needs a socket in the temporary folder: {error}; \
                 set TMPDIR to a short path that can be written"
            ))
        })?;
        Ok(Self { folder, listening: tokio::spawn(listen(listener, Arc::new(server))) })
    }

    /// The folder of the socket.
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

fn private_socket(port: u16) -> std::io::Result<(TempDir, UnixListener)> {
    let only_us = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("sharedos-").permissions(only_us).tempdir()?;
    let listener = UnixListener::bind(folder.path().join(format!(".s.PGSQL.{port}")))?;
    Ok((folder, listener))
}

async fn listen(listener: UnixListener, server: Arc<Server>) {
    loop {
        let Ok((driver, _)) = listener.accept().await else {
            // Most likely the process is out of descriptors for now.
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            continue;
        };
        tokio::spawn(Arc::clone(&server).forward(driver));
    }
}

struct Server {
    address: String,
    port: u16,
    name: ServerName<'static>,
    connector: TlsConnector,
}

impl Server {
    async fn dial(&self) -> Result<TlsStream<TcpStream>> {
        let mut stream = TcpStream::connect((self.address.as_str(), self.port)).await?;
        stream.set_nodelay(true)?;
        stream.write_all(&SSL_REQUEST).await?;
        if stream.read_u8().await? != b'S' {
            return Err(no_tls("the server does not support TLS"));
        }
        self.connector.connect(self.name.clone(), stream).await.map_err(no_tls)
    }

    async fn forward(self: Arc<Self>, mut driver: UnixStream) {
        let server = match with_timeout(ACQUIRE_TIMEOUT, self.dial()).await {
            Ok(server) => server,
            Err(error) => return tracing::warn!("{error}"),
        };
        let (mut from_driver, mut to_driver) = driver.split();
        let (mut from_server, mut to_server) = split(server);
        // It ends with either side, since a silent server never closes. sqlx sees that for itself.
        tokio::select! {
            _ = copy(&mut from_driver, &mut to_server) => {}
            _ = copy(&mut from_server, &mut to_driver) => {}
        }
    }
}

fn client_config(target: &Target, root_file: &Path, check_name: bool) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    for root in certificates("sslrootcert", root_file)? {
        roots.add(root).map_err(|error| unreadable("sslrootcert", error))?;
    }
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
    let provider = rustls::crypto::ring::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(StoreError::unavailable)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { roots, check_name, algorithms }));

    let Some((certificate, key)) = &target.identity else {
        return Ok(config.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("sslkey", error))?;
    config
        .with_client_auth_cert(certificates("sslcert", certificate)?, key)
        .map_err(|error| unreadable("sslkey", error))
}

fn certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let bytes = std::fs::read(file).map_err(|error| unreadable(option, error))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    match CertificateDer::pem_slice_iter(text).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unreadable(option, "it holds no certificate")),
        Ok(found) => Ok(found),
        Err(error) => Err(unreadable(option, error)),
    }
}

fn unreadable(option: &str, cause: impl std::fmt::Display) -> StoreError {
    refused(format!("the file in {option} cannot be used: {cause}; name a file in PEM form"))
}

/// rustls's own checks, of which `verify-ca` leaves out that of the name.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let certificate = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        if self.check_name {
            verify_server_name(&certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
