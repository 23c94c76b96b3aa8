//! Reading a message to a line, in bounded memory.

use std::io;

use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// How much is kept of each end of a line that is too long.
const KEPT_BYTES: usize = 1024;

pub(crate) enum Line {
    /// Without its line ending.
    Whole(Vec<u8>),
    /// Its start joined to its end, one of which has the message's id.
    TooLong(Vec<u8>),
}

pub(crate) struct Lines<R>(pub(crate) R);

impl<R: AsyncBufRead + Unpin> Lines<R> {
    /// A read that is cancelled loses the start of its line.
    pub(crate) async fn next(&mut self) -> io::Result<Option<Line>> {
        let mut line = Vec::new();
        if self.read_onto(&mut line, MAX_MESSAGE_BYTES + 2).await? == 0 {
            return Ok(None);
        }
        let mut is_too_long = false;
        while !line.ends_with(b"\n") && (is_too_long || line.len() > MAX_MESSAGE_BYTES) {
            is_too_long = true;
            line.drain(KEPT_BYTES..line.len() - KEPT_BYTES);
            if self.read_onto(&mut line, 64 * KEPT_BYTES).await? == 0 {
                break;
            }
        }
        line.pop_if(|byte| *byte == b'\n');
        line.pop_if(|byte| *byte == b'\r');
        Ok(Some(if is_too_long { Line::TooLong(line) } else { Line::Whole(line) }))
    }

    async fn read_onto(&mut self, line: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        (&mut self.0).take(most as u64).read_until(b'\n', line).await
    }
}
