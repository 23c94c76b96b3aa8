//! Waiting for a listener's next connection.

use std::io;
use std::time::Duration;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Calls `accept` until it succeeds. It fails when descriptors or memory run out, and that passes.
pub(super) async fn next<Stream, Address, Accepting>(accept: impl Fn() -> Accepting) -> Stream
where
    Accepting: Future<Output = io::Result<(Stream, Address)>>,
{
    loop {
        match accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => tracing::debug!(%error, "a connection could not be accepted"),
        }
        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
    }
}
