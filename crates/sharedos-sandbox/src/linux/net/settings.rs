//! What the networks of a sandbox's processes share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use hyper_util::client::proxy::matcher::Matcher;
use parking_lot::Mutex;
use sharedos_kernel::{Answer, Process};
use sharedos_net::{Destination, Host};

use super::trust::Trust;
use crate::options::SandboxOptions;
use crate::secret::Secret;

pub(crate) struct NetworkSettings {
    /// What no grant opens: the addresses of the store.
    pub(super) stores: Vec<Destination>,
    pub(super) secrets: Vec<Arc<Secret>>,
    pub(super) approval_wait: Duration,
    /// Where a large body waits for its decision. Unlike `/tmp`, it is not likely to be in memory.
    pub(super) spool_folder: PathBuf,
    /// The owner's own proxies.
    pub(super) proxies: Matcher,
    /// Where an agent may write.
    distrusted: Vec<PathBuf>,
    pub(super) trust: OnceLock<Trust>,
    reading_trust: Mutex<()>,
}

impl NetworkSettings {
    pub(crate) fn new(options: &SandboxOptions) -> Self {
        // What is no host is the folder of a unix socket, whose server is on this machine.
        let store = |(host, port): &(String, u16)| Destination {
            host: Host::parse(host).unwrap_or(Host::Localhost),
            port: *port,
        };
        let variable = |name: &str| {
            env::var(name.to_lowercase()).or_else(|_| env::var(name)).unwrap_or_default()
        };
        let proxies =
            Matcher::builder().https(variable("HTTPS_PROXY")).http(variable("HTTP_PROXY"));
        let root = options.project.as_ref().map(|(root, _)| root.clone());
        Self {
            stores: options.never_dial.iter().map(store).collect(),
            secrets: options.secrets.clone(),
            approval_wait: options.approval_wait,
            spool_folder: options.homes.clone(),
            proxies: proxies.no(variable("NO_PROXY")).build_lossy(),
            distrusted: root.into_iter().chain([options.homes.clone()]).collect(),
            trust: OnceLock::new(),
            reading_trust: Mutex::default(),
        }
    }

    /// The first call reads files.
    pub(in crate::linux) fn trust(&self) -> io::Result<&Trust> {
        let _one_at_a_time = self.reading_trust.lock();
        if let Some(trust) = self.trust.get() {
            return Ok(trust);
        }
        let trust = Trust::of_this_machine(&self.distrusted)?;
        Ok(self.trust.get_or_init(|| trust))
    }

    pub(super) fn secrets_for(
        &self,
        destination: &Destination,
    ) -> impl Iterator<Item = &Arc<Secret>> {
        self.secrets.iter().filter(move |secret| secret.terms.hosts.contains(destination))
    }

    /// The variable of each secret that `process` may use, with its placeholder. It blocks.
    pub(in crate::linux) fn placeholders_for(
        &self,
        process: &Process,
    ) -> Vec<(OsString, OsString)> {
        let held = self.secrets.iter().filter(|it| process.holds(&it.requirement()) == Answer::Yes);
        held.filter_map(|it| Some((it.terms.variable.as_str().into(), it.for_inside()?.into())))
            .collect()
    }
}
