//! A connection to a host, over which nothing passes on an outdated decision.
//!
//! The epoch changes before a process is handed anything with a new label. Bytes that are to be
//! written have already left the process, so if they could bear that label, the check sees the change.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::gate::{Gate, Passage};
use super::refusal::Refusal;

pub(super) struct Outside {
    stream: TcpStream,
    gate: Arc<Gate>,
    passage: Passage,
    deciding: Option<BoxFuture<'static, Result<Passage, Refusal>>>,
}

impl Outside {
    pub(super) fn new(stream: TcpStream, gate: Arc<Gate>, passage: Passage) -> Self {
        Self { stream, gate, passage, deciding: None }
    }

    /// The stream, once it is allowed in the present epoch.
    fn poll_allowed(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Pin<&mut TcpStream>>> {
        while self.deciding.is_some() || self.passage.epoch != self.gate.process.epoch() {
            let renew = || Box::pin(Arc::clone(&self.gate).renew(self.passage.clone())) as _;
            let decided = ready!(self.deciding.get_or_insert_with(renew).as_mut().poll(context));
            self.deciding = None;
            self.passage = decided.map_err(io::Error::other)?;
        }
        Poll::Ready(Ok(Pin::new(&mut self.stream)))
    }
}

impl AsyncRead for Outside {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_allowed(context))?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Outside {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_allowed(context))?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
