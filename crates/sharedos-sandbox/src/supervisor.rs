//! What the processes of one sandbox share, and how each kind is started.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_kernel::Process;

use crate::confined::Confined;
use crate::error::Error;
use crate::options::{Program, SandboxOptions};
use crate::platform::{self, IdleViews, NetworkSettings};
use crate::start::{OnDrafts, Relay, Start, Streams};

#[derive(Clone)]
pub(crate) struct Supervisor(Arc<Shared>);

struct Shared {
    options: Arc<SandboxOptions>,
    network: Arc<NetworkSettings>,
    relay: Mutex<Option<Relay>>,
    on_drafts: Mutex<Option<OnDrafts>>,
    idle_views: Arc<IdleViews>,
}

impl Supervisor {
    pub(crate) fn new(mut options: SandboxOptions) -> Self {
        options.never_visible.push(options.homes.clone());
        let options = Arc::new(options);
        Self(Arc::new(Shared {
            network: Arc::new(NetworkSettings::new(&options)),
            options,
            relay: Mutex::default(),
            on_drafts: Mutex::default(),
            idle_views: Arc::default(),
        }))
    }

    pub(crate) fn root(&self) -> Option<&Path> {
        self.0.options.project.as_ref().map(|(root, _)| root.as_path())
    }

    pub(crate) fn call_setup(&self) -> Option<crate::CallSetup> {
        self.0.options.call_setup.clone()
    }

    pub(crate) fn set_relay(&self, relay: Relay) {
        *self.0.relay.lock() = Some(relay);
    }

    pub(crate) fn set_on_drafts(&self, on_drafts: OnDrafts) {
        *self.0.on_drafts.lock() = Some(on_drafts);
    }

    pub(crate) fn warm_up(&self) {
        platform::warm_up(&self.0.options, &self.0.network);
    }

    /// A command gets the sandbox's variables and folders, its relay, and a view that may be warm.
    pub(crate) async fn start_command(
        &self,
        process: Process,
        mut program: Program,
        io: Streams,
    ) -> Result<Confined, Error> {
        let Shared { options, network, relay, on_drafts, idle_views } = &*self.0;
        program.env.splice(..0, options.env.iter().cloned());
        program.read.extend_from_slice(&options.read);
        let (relay, on_drafts) = (relay.lock().clone(), on_drafts.lock().clone());
        let (options, network) = (Arc::clone(options), Arc::clone(network));
        let start = Start { options, network, process, program, io, relay, on_drafts };
        platform::start(start, Some(Arc::clone(idle_views))).await
    }

    pub(crate) async fn start_server(
        &self,
        process: Process,
        mut program: Program,
    ) -> Result<Confined, Error> {
        let (options, network) = (Arc::clone(&self.0.options), Arc::clone(&self.0.network));
        program.read.extend_from_slice(&options.read);
        let start = Start {
            options,
            network,
            process,
            program,
            io: Streams::Piped,
            relay: None,
            on_drafts: None,
        };
        platform::start(start, None).await
    }
}
