//! The git inside the sandbox, and the packets of its protocol.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use super::failure::{Failure, Result};
use crate::linux::helper::remote::Greeting;

const MAX_GREETING_BYTES: u64 = 16 << 10;
/// What is left of a packet after its length and its band.
const MAX_PAYLOAD_BYTES: usize = 65_515;
const TIME_BETWEEN_PINGS: Duration = Duration::from_secs(1);

/// The packet that ends a list.
pub(super) const FLUSH: &[u8] = b"0000";
const REPORT_BAND: u8 = 1;
const MESSAGE_BAND: u8 = 2;

pub(super) struct Client {
    pub(super) input: BufReader<OwnedReadHalf>,
    pub(super) voice: Voice,
}

/// The way to the client, which differs as the conversation goes on.
pub(super) struct Voice {
    output: OwnedWriteHalf,
    stage: Stage,
    pub(super) is_on_terminal: bool,
}

#[derive(PartialEq)]
enum Stage {
    /// The helper prints what comes.
    Preamble,
    /// Git reads packets.
    Packets,
    /// Git reads a report from one band, and prints the other as the remote's.
    Bands,
}

/// `payload` as a packet.
pub(super) fn packet(payload: &[u8]) -> Vec<u8> {
    let payload = payload.split_at(payload.len().min(MAX_PAYLOAD_BYTES + 1)).0;
    [format!("{:04x}", payload.len() + 4).as_bytes(), payload].concat()
}

impl Client {
    pub(super) async fn greeted(stream: UnixStream) -> io::Result<(Self, Greeting)> {
        let (input, output) = stream.into_split();
        let (mut input, mut line) = (BufReader::new(input), String::new());
        (&mut input).take(MAX_GREETING_BYTES).read_line(&mut line).await?;
        let greeting: Greeting = serde_json::from_str(&line)?;
        let voice =
            Voice { output, stage: Stage::Preamble, is_on_terminal: greeting.is_on_terminal };
        Ok((Self { input, voice }, greeting))
    }

    /// The next packet's text, or `None` at the end of a list.
    pub(super) async fn read_packet(&mut self) -> Result<Option<String>> {
        let malformed = || Failure::new("that is not git's protocol, or a name in it is not UTF-8");
        let mut length = [0; 4];
        self.input.read_exact(&mut length).await?;
        let length = str::from_utf8(&length).ok().and_then(|it| usize::from_str_radix(it, 16).ok());
        if length == Some(0) {
            return Ok(None);
        }
        let mut payload = vec![0; length.and_then(|it| it.checked_sub(4)).ok_or_else(malformed)?];
        self.input.read_exact(&mut payload).await?;
        String::from_utf8(payload).map(Some).map_err(|_| malformed())
    }

    /// The socket, for a program that takes the conversation over. Nothing more can be said on it.
    pub(super) fn hand_over(&self) -> io::Result<OwnedFd> {
        let socket = self.voice.output.as_ref().as_fd().try_clone_to_owned()?;
        rustix::io::ioctl_fionbio(&socket, false)?;
        Ok(socket)
    }
}

/// Resolves once the client has left. Only during the preamble does it have nothing to say.
pub(super) async fn has_left(input: &mut BufReader<OwnedReadHalf>) -> Failure {
    drop(input.fill_buf().await);
    io::Error::from(ErrorKind::ConnectionAborted).into()
}

impl Voice {
    /// Says a sentence of our own.
    pub(super) async fn tell(&mut self, sentence: &str) -> io::Result<()> {
        self.print(&format!("sharedos: {sentence}\n")).await
    }

    pub(super) async fn print(&mut self, text: &str) -> io::Result<()> {
        match self.stage {
            Stage::Preamble => self.output.write_all(text.replace('\0', "").as_bytes()).await,
            Stage::Packets => Ok(()),
            Stage::Bands => self.send_in(MESSAGE_BAND, text.as_bytes()).await,
        }
    }

    /// Ends the preamble, and sends the first `packets`.
    pub(super) async fn begin(&mut self, packets: &[u8]) -> io::Result<()> {
        self.stage = Stage::Packets;
        self.output.write_all(&[&[0], packets].concat()).await
    }

    pub(super) fn use_bands(&mut self) {
        self.stage = Stage::Bands;
    }

    /// Fails if the client has left, which git cannot say after it has sent its pack.
    pub(super) async fn ping(&mut self) -> io::Result<()> {
        self.output.write_all(&packet(&[REPORT_BAND])).await
    }

    pub(super) async fn ping_until_gone(&mut self) -> Failure {
        loop {
            if let Err(error) = self.ping().await {
                return error.into();
            }
            tokio::time::sleep(TIME_BETWEEN_PINGS).await;
        }
    }

    /// Ends a push with a line for each ref.
    pub(super) async fn report(&mut self, lines: impl Iterator<Item = String>) -> io::Result<()> {
        let mut report = packet(b"unpack ok\n");
        lines.for_each(|line| report.extend(packet(line.as_bytes())));
        self.send_in(REPORT_BAND, &[&report, FLUSH].concat()).await?;
        self.output.write_all(FLUSH).await
    }

    /// Git prints it as the remote's error.
    pub(super) async fn fail(&mut self, failure: &Failure) -> io::Result<()> {
        match self.stage {
            Stage::Preamble => {
                self.begin(&packet(format!("ERR sharedos: {failure}").as_bytes())).await
            }
            _ => self.tell(&failure.to_string()).await,
        }
    }

    async fn send_in(&mut self, band: u8, bytes: &[u8]) -> io::Result<()> {
        for chunk in bytes.chunks(MAX_PAYLOAD_BYTES) {
            self.output.write_all(&packet(&[&[band], chunk].concat())).await?;
        }
        Ok(())
    }
}
