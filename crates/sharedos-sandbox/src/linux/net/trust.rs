//! The certificate authorities that the proxy trusts, and the files that give them to a sandbox.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use sharedos_exec::leads_through;

use super::certificates::{Authority, HTTP_1, provider};

/// Where distributions keep all the authorities that they trust.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Where an administrator puts those to be added to that bundle.
const LOCAL_FOLDERS: [&str; 4] = [
    "/usr/local/share/ca-certificates",
    "/etc/pki/ca-trust/source/anchors",
    "/etc/pki/trust/anchors",
    "/etc/ca-certificates/trust-source/anchors",
];

pub(in crate::linux) struct Trust {
    /// Ours, which is trusted only inside.
    pub(super) authority: Authority,
    /// The real paths of the system's bundles.
    pub(in crate::linux) system_bundles: Vec<PathBuf>,
    /// The owner's authorities and ours, as PEM.
    pub(in crate::linux) bundle: Vec<u8>,
    /// Those of them that no runtime brings along.
    pub(in crate::linux) added: Vec<u8>,
    /// All of them, in Java's format.
    pub(in crate::linux) key_store: Vec<u8>,
    roots: Vec<CertificateDer<'static>>,
    client: OnceLock<Arc<ClientConfig>>,
}

impl Trust {
    /// The variables by which the owner names further authorities.
    pub(in crate::linux) const VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

    /// A file in a `distrusted` folder does not count, since an agent could add its own authority.
    pub(super) fn of_this_machine(distrusted: &[PathBuf]) -> io::Result<Self> {
        let distrusted: Vec<_> = distrusted.iter().flat_map(fs::canonicalize).collect();
        let named =
            Self::VARIABLES.into_iter().filter_map(env::var_os).flat_map(std::path::absolute);
        Self::with(named.filter(|file| !leads_through(file, &distrusted)))
    }

    /// The system's authorities, and those in the `named` files.
    pub(super) fn with(named: impl IntoIterator<Item = PathBuf>) -> io::Result<Self> {
        let mut system_bundles: Vec<_> = SYSTEM_BUNDLES.iter().flat_map(fs::canonicalize).collect();
        system_bundles.dedup();
        let mut roots = system_bundles.first().map(|file| read(file)).unwrap_or_default();
        let local = LOCAL_FOLDERS.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut added: Vec<_> = local.flat_map(|entry| read(&entry.path())).collect();
        added.retain(|certificate| roots.contains(certificate));
        for certificate in named.into_iter().flat_map(|file| read(&file)) {
            if !roots.contains(&certificate) {
                roots.push(certificate.clone());
                added.push(certificate);
            }
        }

        let authority = Authority::new()?;
        let ours = std::slice::from_ref(authority.certificate());
        let all = [&roots, ours].concat();
        Ok(Self {
            bundle: pem(&all),
            added: pem(&[&added, ours].concat()),
            key_store: java_key_store(&all),
            authority,
            system_bundles,
            roots,
            client: OnceLock::new(),
        })
    }

    /// How to speak to a host outside.
    pub(super) fn client(&self) -> io::Result<Arc<ClientConfig>> {
        if let Some(client) = self.client.get() {
            return Ok(Arc::clone(client));
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots.iter().cloned());
        let builder = ClientConfig::builder_with_provider(provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        let mut client = builder.with_root_certificates(roots).with_no_client_auth();
        client.alpn_protocols = vec![HTTP_1.to_vec()];
        Ok(Arc::clone(self.client.get_or_init(|| client.into())))
    }
}

/// Only the certificates, since the file may also hold a key.
fn read(file: &Path) -> Vec<CertificateDer<'static>> {
    let text = sharedos_files::read_text(file).unwrap_or_default();
    CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect()
}

fn pem(certificates: &[CertificateDer<'_>]) -> Vec<u8> {
    let mut text = Vec::new();
    for certificate in certificates {
        text.extend_from_slice(b"-----BEGIN CERTIFICATE-----\n");
        for line in STANDARD.encode(certificate).as_bytes().chunks(64) {
            text.extend_from_slice(line);
            text.push(b'\n');
        }
        text.extend_from_slice(b"-----END CERTIFICATE-----\n");
    }
    text
}

/// A JKS file of version 2, under Java's usual password for a trust store.
fn java_key_store(certificates: &[CertificateDer<'_>]) -> Vec<u8> {
    const MAGIC: u32 = 0xFEED_FEED;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();

    let mut store = [MAGIC, 2, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (number, certificate) in certificates.iter().enumerate() {
        let (alias, created_at) = (number.to_string(), 0_u64);
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias));
        store.extend(created_at.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend_from_slice(certificate);
    }
    let mut checksum = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    "changeit".encode_utf16().for_each(|unit| checksum.update(&unit.to_be_bytes()));
    checksum.update(b"Mighty Aphrodite");
    checksum.update(&store);
    store.extend_from_slice(checksum.finish().as_ref());
    store
}
