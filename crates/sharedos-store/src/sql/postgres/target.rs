//! Which server to connect to, and how far to trust it. Nothing here opens a connection.

use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::postgres::PgConnectOptions;
use tracing::subscriber::{NoSubscriber, with_default};

use super::parameters::{Parameters, refused};
use crate::sql::Result;

/// Whether a connection uses TLS, and how the server is verified.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum TlsMode {
    None,
    /// TLS if the server offers it, with any certificate.
    IfOffered,
    /// TLS, with any certificate.
    Unverified,
    /// TLS, with a certificate for the host's name from an authority that the system trusts.
    SystemRoots,
    /// TLS, with a certificate from an authority in `file` and no other.
    OwnRoots {
        file: PathBuf,
        check_name: bool,
    },
}

pub(super) struct Target {
    /// Every option but those of TLS.
    pub(super) options: PgConnectOptions,
    pub(super) tls_mode: TlsMode,
    /// What is dialled, which `hostaddr` can make differ from the host's name.
    pub(super) address: String,
    /// The files of our own certificate and of its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

impl Target {
    pub(super) fn new(parameters: &Parameters) -> Result<Self> {
        check_address(parameters)?;
        let identity = match (parameters.get("sslcert"), parameters.get("sslkey")) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => return Err(refused("sslcert and sslkey go together; set both or neither")),
        };
        let options = driver_options(parameters)?;
        let address = match options.get_socket() {
            Some(folder) => folder.display().to_string(),
            None => parameters.get("hostaddr").unwrap_or(options.get_host()).to_owned(),
        };
        let tls_mode = tls_mode(parameters, &address)?;
        Ok(Self { options, tls_mode, address, identity })
    }
}

fn check_address(parameters: &Parameters) -> Result<()> {
    let host = parameters.get("host").unwrap_or_default();
    if host.contains(',') {
        return Err(refused("a list of hosts is not supported; name the primary alone"));
    }
    if parameters.get("port").is_some_and(|port| port.parse::<NonZeroU16>().is_err()) {
        return Err(refused("the port (or PGPORT) must be one number from 1 to 65535"));
    }
    match parameters.get("hostaddr") {
        Some(address) if address.parse::<IpAddr>().is_err() => {
            Err(refused("hostaddr (or PGHOSTADDR) must be one IP address"))
        }
        Some(_) if host.starts_with('/') => {
            Err(refused("hostaddr (or PGHOSTADDR) cannot go with a unix socket; remove one"))
        }
        _ => Ok(()),
    }
}

/// Goes by way of a URL, because only then does sqlx look for the password in `.pgpass`.
fn driver_options(parameters: &Parameters) -> Result<PgConnectOptions> {
    let mut url = "postgres://?".to_owned();
    let mut add = |option: &str, value: Option<&str>| {
        if let Some(value) = value {
            url += &format!("{option}={}&", utf8_percent_encode(value, NON_ALPHANUMERIC));
        }
    };
    add("host", parameters.get("host").or(parameters.get("hostaddr")));
    add("dbname", parameters.get("dbname").or(parameters.get("user")));
    for option in ["hostaddr", "port", "user", "password", "application_name", "sslcert", "sslkey"]
    {
        add(option, parameters.get(option));
    }
    // sqlx adds these to PGOPTIONS, which it reads for itself.
    if PgConnectOptions::new_without_pgpass().get_options().is_none_or(str::is_empty) {
        add("options", parameters.get("options"));
    }
    // sqlx logs a malformed line of `.pgpass` whole, with its password.
    let options: PgConnectOptions = with_default(NoSubscriber::default(), || url.parse())?;
    // It would take the `system` in PGSSLROOTCERT for the name of a file.
    Ok(options.ssl_root_cert_from_pem(Vec::new()))
}

fn is_loopback(address: &str) -> bool {
    address.eq_ignore_ascii_case("localhost")
        || address.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

fn tls_mode(parameters: &Parameters, address: &str) -> Result<TlsMode> {
    let named_roots = parameters.get("sslrootcert");
    let root_file = match named_roots {
        Some("system") => None,
        Some(file) => Some(PathBuf::from(file)),
        None => default_root_file(parameters),
    };
    let default_mode =
        if is_loopback(address) && named_roots.is_none() { "prefer" } else { "verify-full" };
    let mode = parameters.get("sslmode").unwrap_or(default_mode);

    match (mode, root_file) {
        // As in libpq, a unix socket never carries TLS.
        ("disable" | "prefer" | "require" | "verify-ca" | "verify-full", _)
            if address.starts_with('/') =>
        {
            Ok(TlsMode::None)
        }
        ("verify-full", None) => Ok(TlsMode::SystemRoots),
        ("verify-full", Some(file)) => Ok(TlsMode::OwnRoots { file, check_name: true }),
        ("verify-ca" | "require", Some(file)) => Ok(TlsMode::OwnRoots { file, check_name: false }),
        ("verify-ca", None) => Err(refused(
            "sslmode=verify-ca needs a file in sslrootcert, since anyone can get a certificate \
             from the system's authorities; name one, or use sslmode=verify-full",
        )),
        ("disable", _) => Ok(TlsMode::None),
        ("prefer" | "require", _) if named_roots.is_some() => Err(refused(
            "this sslmode would not hold the server to sslrootcert; use sslmode=verify-full",
        )),
        ("require", None) => Ok(TlsMode::Unverified),
        ("prefer", _) => Ok(TlsMode::IfOffered),
        _ => Err(refused(
            "sslmode (or PGSSLMODE) must be verify-full, verify-ca, require, prefer or disable",
        )),
    }
}

/// Where libpq looks when no `sslrootcert` is named.
fn default_root_file(parameters: &Parameters) -> Option<PathBuf> {
    let file = Path::new(parameters.home.as_ref()?).join(".postgresql/root.crt");
    file.exists().then_some(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `rest` follows `postgres://`, and `variable` is `NAME=value` or empty.
    fn target(rest: &str, variable: &str) -> Result<Target> {
        let environment =
            |name: &str| Some(variable.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        Target::new(&Parameters::read(&format!("postgres://{rest}"), &environment)?)
    }

    #[test]
    fn only_loopback_and_unix_sockets_go_unverified_by_default() -> Result<()> {
        let own = |check_name| TlsMode::OwnRoots { file: "ca.pem".into(), check_name };
        for (rest, variable, expected) in [
            ("db.example.com/x", "", TlsMode::SystemRoots),
            ("192.0.2.1/x", "", TlsMode::SystemRoots),
            ("[2001:db8::1]:5432/x", "", TlsMode::SystemRoots),
            ("localhost.example.com/x", "", TlsMode::SystemRoots),
            ("127.0.0.1.example.com/x", "", TlsMode::SystemRoots),
            ("localhost/x?host=db.example.com", "", TlsMode::SystemRoots),
            ("%2Frun/x?host=db.example.com", "", TlsMode::SystemRoots),
            ("localhost/x?hostaddr=192.0.2.1", "", TlsMode::SystemRoots),
            ("localhost/x", "PGHOSTADDR=192.0.2.1", TlsMode::SystemRoots),
            ("/x", "PGHOST=db.example.com", TlsMode::SystemRoots),
            ("db.example.com/x", "PGSSLMODE=", TlsMode::SystemRoots),
            ("localhost/x?sslrootcert=system", "", TlsMode::SystemRoots),
            ("LocalHost/x", "", TlsMode::IfOffered),
            ("127.0.0.2/x", "", TlsMode::IfOffered),
            ("[::1]/x", "", TlsMode::IfOffered),
            ("me@/x?host=/run&sslmode=require", "", TlsMode::None),
            ("%2Frun/x", "", TlsMode::None),
            ("db.example.com/x?sslmode=disable", "PGSSLMODE=require", TlsMode::None),
            ("db.example.com/x", "PGSSLMODE=require", TlsMode::Unverified),
            ("db.example.com/x?sslmode=require", "PGSSLROOTCERT=ca.pem", own(false)),
            ("localhost/x?sslrootcert=ca.pem", "", own(true)),
        ] {
            assert_eq!(target(rest, variable)?.tls_mode, expected, "{rest} {variable}");
        }
        Ok(())
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name_and_without_the_password() {
        for (rest, variable, named) in [
            ("u:secret@h/x?channel_binding=require", "", "channel_binding"),
            ("u:secret@h/x", "PGCHANNELBINDING=require", "PGCHANNELBINDING"),
            ("u:secret@h/x", "PGSERVICE=main", "PGSERVICE"),
            ("u:secret@h/x", "PGSSLMODE=verify_full", "PGSSLMODE"),
            ("u:secret@h/x", "PGPORT=none", "PGPORT"),
            ("u:secret@h/x?options=-ca%3D1", "PGOPTIONS=-cb=2", "PGOPTIONS"),
            ("u:secret@h/x?ssl_mode=verify-full", "", "ssl_mode"),
            ("u:secret@h/x?sslmode=allow", "", "sslmode"),
            ("u:secret@h/x?sslmode=", "", "no value"),
            ("u:secret@h/x?sslmode=verify-ca", "", "sslrootcert"),
            ("u:secret@h/x?sslmode=require&sslrootcert=system", "", "verify-full"),
            ("u:secret@h/x?sslmode=prefer&sslrootcert=ca.pem", "", "verify-full"),
            ("u:secret@h/x?sslcert=me.pem", "", "sslkey"),
            ("u:secret@a:1,b:2/x", "", "list of hosts"),
            ("u:secret%zz@h/x", "", "%25"),
            ("u:1/secret@h/x", "", "%2F"),
            ("u:1?secret@h/x", "", "%3F"),
            ("h/x?password=a&secret", "", "%26"),
        ] {
            let said = target(rest, variable).err().map(|it| it.to_string()).unwrap_or_default();
            assert!(said.contains(named) && !said.contains("secret"), "{rest}: {said}");
        }
    }

    #[test]
    fn a_value_reaches_the_driver_as_libpq_would_read_it() -> Result<()> {
        let options = target("a%40b@[::1]:6543/d%26b?application_name=a+b#c", "")?.options;
        assert_eq!(options.get_username(), "a@b");
        assert_eq!((options.get_host(), options.get_port()), ("::1", 6543));
        assert_eq!(options.get_database(), Some("d&b"));
        assert_eq!(options.get_application_name(), Some("a+b#c"));
        Ok(())
    }
}
