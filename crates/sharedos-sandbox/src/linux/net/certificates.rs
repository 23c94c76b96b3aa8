//! The authority that signs for hosts inside the sandbox. Its key never leaves this process's memory.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use sharedos_net::Host;

pub(super) const HTTP_1: &[u8] = b"http/1.1";
const MAX_HOSTS_REMEMBERED: usize = 256;

pub(super) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

pub(super) fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
    rustls::crypto::ring::default_provider().into()
}

impl Authority {
    pub(super) fn new() -> io::Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "SharedOS sandbox");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        Ok(Self { issuer: issuer.map_err(io::Error::other)?, servers: Mutex::default() })
    }

    pub(super) fn certificate(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    /// How to answer as `host`.
    pub(super) fn server_for(&self, host: &Host) -> io::Result<Arc<ServerConfig>> {
        let mut servers = self.servers.lock();
        if let Some(server) = servers.get(&host.to_string()) {
            return Ok(Arc::clone(server));
        }
        if servers.len() >= MAX_HOSTS_REMEMBERED {
            servers.clear();
        }
        let (certificate, key) = self.sign_for(host).map_err(io::Error::other)?;
        let builder = ServerConfig::builder_with_provider(provider());
        let server = builder.with_safe_default_protocol_versions().and_then(|it| {
            it.with_no_client_auth().with_single_cert(vec![certificate], key.into())
        });
        let mut server = server.map_err(io::Error::other)?;
        server.alpn_protocols = vec![HTTP_1.to_vec()];
        Ok(Arc::clone(servers.entry(host.to_string()).or_insert(server.into())))
    }

    fn sign_for(
        &self,
        host: &Host,
    ) -> Result<(CertificateDer<'static>, PrivatePkcs8KeyDer<'static>), rcgen::Error> {
        let mut names = vec![host.to_string()];
        if *host == Host::Localhost {
            names.extend(["127.0.0.1".to_owned(), "::1".to_owned()]);
        }
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, "SharedOS proxy");
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 refuses a certificate without one.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &self.issuer)?.into(), key.serialize_der().into()))
    }
}
