//! The socket between the supervisor and a helper, which carries messages and descriptors.
//!
//! A helper has its end as standard input. Every call here blocks, the supervisor's for a limited time.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How long the supervisor waits for a helper, which may have been stopped.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

const MAX_DESCRIPTORS: usize = 16;
/// Holds the longest command line and environment that Linux takes by default.
const MAX_MESSAGE_BYTES: u32 = 16 << 20;

#[derive(Debug)]
pub(super) struct Channel(UnixStream);

impl From<UnixStream> for Channel {
    fn from(socket: UnixStream) -> Self {
        Self(socket)
    }
}

impl Channel {
    /// The supervisor's end, and the standard input to give a helper.
    pub(super) fn pair() -> io::Result<(Self, Stdio)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        ours.set_write_timeout(Some(PATIENCE))?;
        Ok((Self(ours), OwnedFd::from(theirs).into()))
    }

    /// A helper's end.
    pub(super) fn from_stdin() -> io::Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    /// Sends one byte that carries the descriptors, then the message's length, then the message.
    pub(super) fn send(
        &self,
        message: &impl Serialize,
        descriptors: &[BorrowedFd<'_>],
    ) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        let length = u32::try_from(body.len()).ok().filter(|length| *length <= MAX_MESSAGE_BYTES);
        let length = length.ok_or(io::ErrorKind::ArgumentListTooLong)?;

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if !ancillary.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(io::Error::other("too many descriptors for one message"));
        }
        let carrier = [IoSlice::new(&[0])];
        retry_on_intr(|| {
            rustix::net::sendmsg(&self.0, &carrier, &mut ancillary, SendFlags::NOSIGNAL)
        })
        .map_err(|errno| self.failure(errno))?;
        self.send_all(&length.to_le_bytes())?;
        self.send_all(&body)
    }

    fn send_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let sent = retry_on_intr(|| rustix::net::send(&self.0, bytes, SendFlags::NOSIGNAL));
            let sent = sent.map_err(|errno| self.failure(errno))?;
            bytes = bytes.get(sent..).unwrap_or_default();
        }
        Ok(())
    }

    pub(super) fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let descriptors = self.receive_descriptors()?;
        let mut length = [0; 4];
        (&self.0).read_exact(&mut length).map_err(|error| self.failure(error))?;
        let length = u32::from_le_bytes(length);
        if length > MAX_MESSAGE_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut body = vec![0; length as usize];
        (&self.0).read_exact(&mut body).map_err(|error| self.failure(error))?;
        Ok((serde_json::from_slice(&body)?, descriptors))
    }

    /// Receives one byte and the descriptors that it carries, which is all that `fusermount3` sends.
    pub(super) fn receive_descriptors(&self) -> io::Result<Vec<OwnedFd>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let mut byte = [0];
        let mut carrier = [IoSliceMut::new(&mut byte)];
        let received = retry_on_intr(|| {
            rustix::net::recvmsg(&self.0, &mut carrier, &mut ancillary, RecvFlags::CMSG_CLOEXEC)
        })
        .map_err(|errno| self.failure(errno))?;
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut descriptors = Vec::new();
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                descriptors.extend(rights);
            }
        }
        // Linux drops the descriptors for which this process has no room.
        if received.flags.contains(ReturnFlags::CTRUNC) {
            return Err(self.failure(Errno::MFILE));
        }
        Ok(descriptors)
    }

    /// Closes the channel, where the rest of a message could be taken for the next one.
    fn failure(&self, error: impl Into<io::Error>) -> io::Error {
        self.close();
        let error = error.into();
        if error.kind() == io::ErrorKind::WouldBlock { no_answer() } else { error }
    }

    /// Ends the conversation for both sides, and wakes whoever waits on it.
    pub(super) fn close(&self) {
        // It fails only if the other side has gone already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

pub(super) fn no_answer() -> io::Error {
    let problem = format!(
        "a helper gave no answer in {} seconds. It was stopped, or the machine is overloaded",
        PATIENCE.as_secs()
    );
    io::Error::new(io::ErrorKind::TimedOut, problem)
}

/// Runs a blocking step off the async workers.
pub(super) async fn blocking<T, E>(
    step: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    tokio::task::spawn_blocking(step).await.map_err(io::Error::other)?
}
