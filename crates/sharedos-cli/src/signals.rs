//! Being asked to stop.

use tokio::signal::unix::{SignalKind, signal};

/// Resolves at `SIGINT`, `SIGTERM` or `SIGHUP`, which from now on no longer end the process.
pub(crate) fn stop() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (mut terminate, mut hang_up) =
        (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
        }
    })
}
