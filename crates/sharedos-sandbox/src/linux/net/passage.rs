//! What traffic was allowed as, and the guards by which none passes on an outdated decision.
//!
//! The epoch changes before a process is handed anything with a new label. Bytes that are to be
//! written have already left the process, so if they could bear that label, the check sees the change.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::{Body as HttpBody, Bytes, Frame, SizeHint};
use sharedos_kernel::OpenCall;
use sharedos_net::Destination;
use sharedos_ports::{Digest, ReadWrite, Requirement};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::dial::Way;
use super::gate::Gate;
use super::refusal::Refusal;

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// A decision that traffic rests on. It is made again at each change of authority.
#[derive(Debug, Clone)]
pub(super) struct Passage {
    pub(super) destination: Destination,
    /// The first thing that was asked for.
    pub(super) wanted: Requirement,
    pub(super) grounds: Arc<Grounds>,
    /// There is none until the host has been dialled.
    pub(super) way: Option<Way>,
    /// Read before the decision, so that no change after it is missed.
    pub(super) epoch: Digest,
}

#[derive(Debug)]
pub(super) enum Grounds {
    /// `connect`, for as long as nothing calls for a look inside.
    Tunnel,
    Accesses {
        all: Vec<Requirement>,
        kind: ReadWrite,
        /// Whether the process can still add to a request that changes something.
        is_sending: AtomicBool,
    },
    Call {
        call: Box<OpenCall>,
        is_sending: AtomicBool,
    },
}

/// Held for as long as the process may add to what a passage sends.
pub(super) struct Sending(pub(super) Arc<Grounds>);

impl Drop for Sending {
    fn drop(&mut self) {
        if let Grounds::Accesses { is_sending, .. } | Grounds::Call { is_sending, .. } = &*self.0 {
            is_sending.store(false, Ordering::Release);
        }
    }
}

/// A stream or a body that passes only while its passage is allowed.
pub(super) struct Guarded<T> {
    inner: T,
    gate: Arc<Gate>,
    passage: Passage,
    deciding: Option<BoxFuture<'static, Result<Passage, Refusal>>>,
}

impl<T: Unpin> Guarded<T> {
    pub(super) fn new(inner: T, gate: &Arc<Gate>, passage: &Passage) -> Self {
        Self { inner, gate: Arc::clone(gate), passage: passage.clone(), deciding: None }
    }

    /// What it guards, once that is allowed in the present epoch.
    fn poll_allowed(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Pin<&mut T>>> {
        while self.deciding.is_some() || self.passage.epoch != self.gate.process.epoch() {
            let renew = || Box::pin(Arc::clone(&self.gate).renew(self.passage.clone())) as _;
            let decided = ready!(self.deciding.get_or_insert_with(renew).as_mut().poll(context));
            self.deciding = None;
            self.passage = decided.map_err(io::Error::other)?;
        }
        Poll::Ready(Ok(Pin::new(&mut self.inner)))
    }
}

impl Guarded<Body> {
    /// The guarded body, which holds on to `kept` for as long as it lasts.
    pub(super) fn into_body(self, kept: impl Send + Unpin + 'static) -> Body {
        GuardedBody { guarded: self, waiting: None, _kept: kept }.boxed_unsync()
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Guarded<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_allowed(context))?.poll_read(context, buffer)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Guarded<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_allowed(context))?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

struct GuardedBody<Kept> {
    guarded: Guarded<Body>,
    /// A frame is read before the check, so that the check covers it.
    waiting: Option<Frame<Bytes>>,
    _kept: Kept,
}

impl<Kept: Unpin> HttpBody for GuardedBody<Kept> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.waiting.is_none() {
            match ready!(Pin::new(&mut self.guarded.inner).poll_frame(context)) {
                Some(frame) => self.waiting = Some(frame?),
                None => return Poll::Ready(None),
            }
        }
        ready!(self.guarded.poll_allowed(context))?;
        Poll::Ready(self.waiting.take().map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.waiting.is_none() && self.guarded.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.waiting.is_some() { SizeHint::new() } else { self.guarded.inner.size_hint() }
    }
}
