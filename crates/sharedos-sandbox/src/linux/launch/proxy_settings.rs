//! How each runtime is told of the proxy, and of the authority that signs for hosts there.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use super::HOME;
use super::machine::Machine;
use crate::linux::helper::init::PROXY_PORT;
use crate::linux::net::Trust;

const BUNDLE: &str = "/run/sharedos/net/bundle.pem";
const ADDED: &str = "/run/sharedos/net/added.pem";
const KEY_STORE: &str = "/run/sharedos/net/cacerts";
const MAVEN_SETTINGS: &str = "/run/sharedos/net/maven.xml";

const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "http_proxy",
    "https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];
/// Each of these replaces the authorities that its runtime knows.
const BUNDLE_VARIABLES: [&str; 3] = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"];
/// Each of these adds to them, and is read at every start.
const ADDING_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];

pub(super) fn variables(has_trust: bool) -> Vec<(OsString, OsString)> {
    let mut variables = Vec::new();
    let mut set = |names: &[&str], value: &str| {
        variables.extend(names.iter().map(|it| (it.into(), value.into())))
    };
    set(&PROXY_VARIABLES, &format!("http://127.0.0.1:{PROXY_PORT}"));
    set(&["NO_PROXY", "no_proxy"], "localhost,127.0.0.1,::1");
    // Without it, Node's own `fetch` ignores the proxy.
    set(&["NODE_USE_ENV_PROXY"], "1");
    if has_trust {
        set(&BUNDLE_VARIABLES, BUNDLE);
        set(&ADDING_VARIABLES, ADDED);
        let [http, https] = ["http", "https"]
            .map(|it| format!("-D{it}.proxyHost=127.0.0.1 -D{it}.proxyPort={PROXY_PORT}"));
        set(
            &["JAVA_TOOL_OPTIONS"],
            &format!("{http} {https} -Djavax.net.ssl.trustStore={KEY_STORE}"),
        );
    }
    variables
}

/// Whether the variable is the owner's own choice of authorities. Those are in the bundle already,
/// and its file would lack ours.
pub(super) fn is_in_bundle(name: &OsString, value: &OsString) -> bool {
    Trust::VARIABLES.iter().any(|it| name == it) && std::env::var_os(name).as_ref() == Some(value)
}

pub(super) fn files(trust: &Trust) -> [(&'static str, &[u8]); 4] {
    static MAVEN: LazyLock<String> = LazyLock::new(|| {
        let [http, https] = ["http", "https"].map(|it| {
            format!(
                "<proxy><id>{it}</id><protocol>{it}</protocol><host>127.0.0.1</host><port>{PROXY_PORT}</port>\
                 <nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>"
            )
        });
        format!("<settings><proxies>\n{http}\n{https}\n</proxies></settings>\n")
    });
    [
        (BUNDLE, &trust.bundle),
        (ADDED, &trust.added),
        (KEY_STORE, &trust.key_store),
        (MAVEN_SETTINGS, MAVEN.as_bytes()),
    ]
}

/// Maven takes a proxy only from its own settings. A project can bring Maven along, but not Java.
pub(super) fn link_for_maven(machine: &Machine) -> Option<(OsString, OsString)> {
    let link = Path::new(HOME).join(".m2/settings.xml");
    machine.has_program("java").then(|| (link.into(), MAVEN_SETTINGS.into()))
}
