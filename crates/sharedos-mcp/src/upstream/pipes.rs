//! Speaking to a server on its standard input and output.

use std::io;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;

use super::inbox::{Failure, Inbox};
use crate::wire::Lines;

/// Carries messages both ways, until the server hangs up.
pub(super) async fn carry(
    (output, input): (ChildStdout, ChildStdin),
    requests: mpsc::Receiver<String>,
    replies: mpsc::Receiver<String>,
    inbox: &Inbox,
) {
    let reading = async {
        let mut lines = Lines(BufReader::with_capacity(64 << 10, output));
        while let Ok(Some(line)) = lines.next().await {
            inbox.take(line, None);
        }
    };
    let writing = async {
        drop(write_each(input, requests, replies).await);
        // What it wrote before it stopped reading is still to be read.
        std::future::pending().await
    };
    tokio::select! {
        () = reading => {}
        () = writing => {}
    }
    inbox.end(&Failure::Lost("it closed the connection".to_owned()));
}

async fn write_each(
    mut input: ChildStdin,
    mut requests: mpsc::Receiver<String>,
    mut replies: mpsc::Receiver<String>,
) -> io::Result<()> {
    loop {
        // Requests go first, so that no cancellation overtakes what it cancels.
        let mut message = tokio::select! {
            biased;
            Some(request) = requests.recv() => request,
            Some(reply) = replies.recv() => reply,
            else => return Ok(()),
        };
        message.push('\n');
        input.write_all(message.as_bytes()).await?;
    }
}
