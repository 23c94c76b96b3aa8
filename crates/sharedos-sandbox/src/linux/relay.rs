//! The socket by which a command reaches its host.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::net::{UnixListener, UnixStream};

use super::accept;
use super::barrier::Barrier;
use super::pause::Undecided;
use crate::start::Relay;

const MAX_CONNECTIONS: usize = 32;
const CHUNK_BYTES: usize = 64 << 10;

pub(super) async fn serve(
    socket: UnixListener,
    relay: Option<&Relay>,
    barrier: &Arc<Barrier>,
) -> Infallible {
    let Some(relay) = relay else {
        // A connection is now refused, and not left waiting.
        drop(socket);
        return std::future::pending().await;
    };
    let mut open = FuturesUnordered::new();
    loop {
        tokio::select! {
            inside = accept::next(|| socket.accept()), if open.len() < MAX_CONNECTIONS => {
                open.push(converse(inside, relay, barrier));
            }
            Some(()) = open.next() => {}
        }
    }
}

/// The host gets a socket of its own, so that nothing which it says can go around the barrier.
async fn converse(inside: UnixStream, relay: &Relay, barrier: &Arc<Barrier>) {
    let Ok((ours, hosts)) = UnixStream::pair() else { return };
    let serving = relay(hosts, barrier.process.context().clone());
    tokio::join!(serving, carry(inside, ours, barrier));
}

/// Ends, and closes both, once the host has no more to say or cannot be heard.
async fn carry(mut inside: UnixStream, mut host: UnixStream, barrier: &Arc<Barrier>) {
    let (mut from_inside, to_inside) = inside.split();
    let (from_host, mut to_host) = host.split();
    let asking = async {
        // However the questions end, their answers may still come.
        drop(tokio::io::copy(&mut from_inside, &mut to_host).await);
        drop(to_host.shutdown().await);
        std::future::pending::<Infallible>().await
    };
    tokio::select! {
        never = asking => match never {},
        _ = pass_on_answers(from_host, to_inside, barrier) => {}
    }
}

/// A label is durable before anything of its operation is released. So labels that are read after
/// some bytes have come are all that those bytes can bear.
async fn pass_on_answers(
    mut from_host: ReadHalf<'_>,
    mut to_inside: WriteHalf<'_>,
    barrier: &Arc<Barrier>,
) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    while from_host.read_buf(&mut chunk).await? > 0 {
        let take_on = || async {
            barrier.process.take_on_session_labels().await.map_err(|_| io::Error::from(Undecided))
        };
        barrier.pause.retry(take_on).await?;
        barrier.pass().await?;
        to_inside.write_all(&chunk).await?;
        chunk.clear();
    }
    Ok(())
}
