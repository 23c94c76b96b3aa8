//! Leaves the last close of a descriptor to Linux, which does it in the background.
//!
//! Closing an inotify instance waits 5 to 15 ms for its watches to be freed, and so would the exit of
//! this process. So a copy of the descriptor is sent to a socket that nobody reads, along with that
//! socket itself. Once all other copies are closed, Linux collects the cycle as garbage.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use crate::linux::channel::Channel;

/// It must be dropped after every other copy of the descriptor.
pub(super) struct LateClose {
    _receiver: UnixStream,
    /// Closing it is what has Linux look for garbage.
    _sender: Channel,
}

impl LateClose {
    pub(super) fn of(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let (sender, receiver) = UnixStream::pair()?;
        let sender = Channel::from(sender);
        sender.send(&(), &[descriptor, receiver.as_fd()])?;
        Ok(Self { _receiver: receiver, _sender: sender })
    }
}
