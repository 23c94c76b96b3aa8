//! Carrying bytes both ways between a connection from inside and one to a host.

use std::io;
use std::time::Duration;

use futures_util::future::try_join;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};
use tokio::sync::watch;
use tokio::time::sleep;

use super::echo::Echoes;
use super::slots::Slots;

const CHUNK_BYTES: usize = 16 << 10;
/// How long a half-closed connection must have been silent before it gives way to a new one.
pub(super) const SILENCE: Duration = Duration::from_secs(5);

/// Ends when both sides have closed, or when one has and the connection's slot is wanted.
///
/// A side that has left for good looks the same as one that has only finished sending. So a
/// half-closed connection may wait as long as it likes for an answer, while there is room for it.
pub(super) async fn splice(
    inside: impl AsyncRead + AsyncWrite,
    outside: impl AsyncRead + AsyncWrite,
    echoes: Echoes,
    slots: &Slots,
) -> io::Result<()> {
    let (from_inside, to_inside) = split(inside);
    let (from_outside, to_outside) = split(outside);
    let (activity, watched) = watch::channel(State::Open);
    let outward = copy(from_inside, to_outside, Echoes::default(), &activity);
    let inward = copy(from_outside, to_inside, echoes, &activity);
    tokio::select! {
        copied = try_join(outward, inward) => copied.map(drop),
        () = until_in_the_way(watched, slots) => Ok(()),
    }
}

#[derive(PartialEq)]
enum State {
    Open,
    HalfClosed,
}

/// Once the connection is half-closed, each chunk that passes marks `activity` as changed.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut echoes: Echoes,
    activity: &watch::Sender<State>,
) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    while from.read_buf(&mut chunk).await? > 0 {
        to.write_all(&echoes.pass(&chunk)).await?;
        to.flush().await?;
        chunk.clear();
        activity.send_if_modified(|state| *state == State::HalfClosed);
    }
    to.write_all(&echoes.finish()).await?;
    activity.send_replace(State::HalfClosed);
    to.shutdown().await
}

async fn until_in_the_way(mut activity: watch::Receiver<State>, slots: &Slots) {
    drop(activity.wait_for(|state| *state == State::HalfClosed).await);
    loop {
        let silent_and_wanted = async {
            sleep(SILENCE).await;
            slots.until_wanted().await;
        };
        tokio::select! {
            biased;
            Ok(()) = activity.changed() => {}
            () = silent_and_wanted => return,
        }
    }
}
