//! The supervisor's side of the [helper that sends notices](crate::linux::helper::notify).

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::process::{self, Stdio};
use std::sync::Arc;
use std::{io, thread};

use parking_lot::Mutex;

use crate::linux::channel::Channel;
use crate::linux::helper::{self, notify};

const MAX_NOTICES_AT_ONCE: usize = 1024;

pub(super) struct Notifier {
    /// Held open, since an upgrade may remove it before the helper is needed.
    program: File,
    device: Arc<File>,
    outbox: Mutex<Outbox>,
}

#[derive(Default)]
struct Outbox {
    /// The helper is started for the first notice, and ends when this is closed.
    helper: Option<Channel>,
    unsent: Vec<notify::Notice>,
}

impl Notifier {
    pub(super) fn new(program: &Path, device: Arc<File>) -> io::Result<Self> {
        Ok(Self { program: File::open(program)?, device, outbox: Mutex::default() })
    }

    /// Returns once the operating system has acted on `notices`. If it fails, the next call sends them.
    pub(super) fn send(&self, notices: &[notify::Notice]) -> io::Result<()> {
        let outbox = &mut *self.outbox.lock();
        outbox.unsent.extend_from_slice(notices);
        for batch in outbox.unsent.chunks(MAX_NOTICES_AT_ONCE) {
            let helper = outbox.helper.take().map_or_else(|| self.start(), Ok)?;
            helper.send(&batch, &[])?;
            // A notice may rightly wait for long, and a helper that is cut off fails every request.
            while helper.receive::<()>().map(|_| false).or_else(is_only_late)? {}
            outbox.helper = Some(helper);
        }
        outbox.unsent.clear();
        Ok(())
    }

    fn start(&self) -> io::Result<Channel> {
        let program = format!("/proc/{}/fd/{}", process::id(), self.program.as_raw_fd());
        let (channel, theirs) = Channel::pair()?;
        let mut command = helper::command(program.as_ref(), notify::STAGE)?;
        let mut helper =
            command.stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        thread::Builder::new().name("view-notifier".into()).spawn(move || helper.wait())?;
        channel.send(&(), &[self.device.as_fd()])?;
        Ok(channel)
    }
}

fn is_only_late(error: io::Error) -> io::Result<bool> {
    let is_late = matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock);
    if is_late { Ok(true) } else { Err(error) }
}
