//! The supervisor's side of the [helper that sends notices](crate::linux::helper::notify).

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use parking_lot::Mutex;

use crate::linux::channel::Channel;
use crate::linux::helper::{self, notify};

pub(super) struct Notifier {
    program: PathBuf,
    device: OwnedFd,
    /// It is started for the first notice. Most short commands need none.
    helper: Mutex<Option<Helper>>,
}

struct Helper {
    channel: Channel,
    process: Child,
}

impl Notifier {
    pub(super) fn new(program: PathBuf, device: OwnedFd) -> Self {
        Self { program, device, helper: Mutex::default() }
    }

    /// Returns once the operating system has acted on `notices`.
    pub(super) fn send(&self, notices: &[notify::Notice]) -> io::Result<()> {
        if notices.is_empty() {
            return Ok(());
        }
        let mut running = self.helper.lock();
        let helper = running.take().map_or_else(|| self.start(), Ok)?;
        helper.channel.send(&notices, &[])?;
        helper.channel.receive::<()>()?;
        *running = Some(helper);
        Ok(())
    }

    fn start(&self) -> io::Result<Helper> {
        let (channel, theirs) = Channel::pair()?;
        let mut command = helper::command(&self.program, notify::STAGE)?;
        let process = command.stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let helper = Helper { channel, process };
        helper.channel.send(&(), &[self.device.as_fd()])?;
        Ok(helper)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // It is between two messages or gone, so nothing keeps it from dying.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
