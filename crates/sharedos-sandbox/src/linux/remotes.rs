//! Fetching and pushing with the owner's credentials, which stay outside.
//!
//! Git's [helper](super::helper::remote) brings each conversation here. It is answered from the
//! remote's [`mirror`], which the owner's git keeps current through [`transport`]. The project's own
//! repository is believed in nothing, since it can fake history.

mod client;
mod failure;
mod fetch;
mod git;
mod mirror;
mod push;
mod quarantine;
mod release;
mod summary;
mod transport;
mod update;

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sharedos_files::journal::EntryWriter;
use sharedos_net::remotes::NAMESPACE;
use sharedos_ports::{Action, Digest, Namespace, Requirement, ResourcePath, ResourceRef};
use tokio::net::{UnixListener, UnixStream};

use self::client::Client;
use self::failure::{Failure, Result};
use self::mirror::Mirror;
use super::accept;
use super::barrier::Barrier;
use super::helper::remote::Greeting;
use super::net::Refusal;
use crate::options::SandboxOptions;
use crate::remote::Remote;

const MAX_CONVERSATIONS: usize = 8;

/// The remotes of one confined process.
pub(super) struct Remotes {
    pub(super) options: Arc<SandboxOptions>,
    pub(super) barrier: Arc<Barrier>,
    /// The process's entry in the journal.
    pub(super) entry: Option<Arc<EntryWriter>>,
}

impl Remotes {
    /// Dropping it ends every fetch and push.
    pub(super) async fn serve(&self, socket: UnixListener) -> Infallible {
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                stream = accept::next(|| socket.accept()), if open.len() < MAX_CONVERSATIONS => {
                    open.push(self.converse(stream));
                }
                Some(()) = open.next() => {}
            }
        }
    }

    async fn converse(&self, stream: UnixStream) {
        let Ok((mut client, greeting)) = Client::greeted(stream).await else { return };
        if let Err(failure) = self.answer(&mut client, &greeting).await {
            drop(client.voice.fail(&failure).await);
        }
    }

    async fn answer(&self, client: &mut Client, greeting: &Greeting) -> Result {
        let mirror = Mirror::of(self.remote_of(greeting)?, &self.options);
        match greeting.service.as_str() {
            "git-upload-pack" => self.fetch(&mirror, client).await,
            "git-receive-pack" => self.push(&mirror, client).await,
            _ => Err(Failure::new("a remote can only be fetched from and pushed to here")),
        }
    }

    /// A fork has the same name as the repository that a shared configuration names, and what is
    /// meant for the one must not go to the other.
    fn remote_of(&self, Greeting { remote: name, url, .. }: &Greeting) -> Result<&Remote> {
        let remote = self.options.remotes.iter().find(|remote| remote.name == name.as_str());
        let remote = remote.ok_or_else(|| Failure::new(format!("there is no [remotes.{name}]")))?;
        if !remote.url.is_also_spelt(url) {
            return Err(Failure::new(format!(
                "git has {name} at {url}, but [remotes.{name}] is at {}. Your user can change the \
                 one or the other, outside the sandbox",
                remote.url
            )));
        }
        Ok(remote)
    }

    /// Takes a `step` that blocks, waiting out an outage.
    async fn decide<T: Send + 'static>(
        &self,
        step: impl Fn(&Barrier) -> Result<T, Refusal> + Send + Sync + 'static,
    ) -> Result<T, Refusal> {
        let barrier = Arc::clone(&self.barrier);
        self.barrier.pause.retry_spawned(move || step(&barrier)).await
    }

    /// Makes `check` at each change of authority since `epoch`, and returns once it refuses.
    async fn until_refused(
        &self,
        mut epoch: Digest,
        check: impl Fn(&Barrier) -> Result<(), Refusal> + Clone + Send + Sync + 'static,
    ) -> Failure {
        loop {
            self.barrier.process.changed_from(epoch).await;
            epoch = self.barrier.process.epoch();
            if let Err(refusal) = self.decide(check.clone()).await {
                return refusal.into();
            }
        }
    }
}

/// `action` on the remote, or on the ref whose name has the segments `below` after `refs/`.
fn requirement(remote: &Remote, below: &[&str], action: &'static str) -> Result<Requirement> {
    let path = ResourcePath::new([&[remote.name.as_str()], below].concat())?;
    let resource = ResourceRef::new(Namespace::literal(NAMESPACE), path);
    Ok(remote.url.requirement(resource, Action::literal(action))?)
}
