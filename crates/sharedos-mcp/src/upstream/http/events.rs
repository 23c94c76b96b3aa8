//! The messages in the body of a response, in bounded memory.

use std::io;
use std::time::Duration;

use futures_util::stream;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use reqwest::Response;
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use crate::wire::{Line, Lines};

/// What a stream has said about how to take it up again.
#[derive(Default)]
pub(super) struct Resumption {
    pub(super) last_event: Option<HeaderValue>,
    pub(super) pause: Option<Duration>,
}

/// The token that a response's request carried. A server may quote it, and no caller may have it.
#[derive(Clone, Default)]
pub(super) struct SentToken(pub(super) Option<String>);

impl SentToken {
    pub(super) fn of(response: &Response) -> Self {
        response.extensions().get().cloned().unwrap_or_default()
    }

    pub(super) fn removed_from(&self, message: Vec<u8>) -> Vec<u8> {
        let Some(token) = &self.0 else { return message };
        String::from_utf8_lossy(&message).replace(token, "…").into_bytes()
    }
}

fn body_of(response: Response) -> impl AsyncBufRead + Unpin {
    let chunks =
        stream::try_unfold((response, false), |(mut response, follows_return)| async move {
            let Some(chunk) = response.chunk().await.map_err(io::Error::other)? else {
                return io::Result::Ok(None);
            };
            let ends_with_return = chunk.last().map_or(follows_return, |byte| *byte == b'\r');
            let chunk = if follows_return || chunk.contains(&b'\r') {
                with_line_feeds(&chunk, follows_return).into()
            } else {
                chunk
            };
            Ok(Some((chunk, (response, ends_with_return))))
        });
    StreamReader::new(Box::pin(chunks))
}

/// A line of an event stream can end with CR, LF or both. To JSON they are all white space.
fn with_line_feeds(chunk: &[u8], follows_return: bool) -> Vec<u8> {
    let before = [if follows_return { &b'\r' } else { &b' ' }].into_iter().chain(chunk);
    let kept = chunk.iter().zip(before).filter(|pair| *pair != (&b'\n', &b'\r'));
    kept.map(|(byte, _)| if *byte == b'\r' { b'\n' } else { *byte }).collect()
}

/// Whether the first event of a stream is `endpoint`.
pub(super) async fn opens_with_an_endpoint(response: Response) -> io::Result<bool> {
    let mut lines = Lines(body_of(response).take(4 << 10));
    while let Some(Line::Whole(line)) = lines.next().await? {
        if let Some(name) = line.strip_prefix(b"event:") {
            return Ok(name.trim_ascii() == b"endpoint");
        }
    }
    Ok(false)
}

pub(super) async fn start_of(response: Response, bytes: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    body_of(response).take(bytes as u64).read_to_end(&mut start).await?;
    Ok(start)
}

fn within_limit(message: Vec<u8>) -> Line {
    if message.len() > MAX_MESSAGE_BYTES { Line::TooLong(message) } else { Line::Whole(message) }
}

/// Hands `take` the one message of a JSON body, or each of an event stream.
pub(super) async fn read_each(
    response: Response,
    resumption: &mut Resumption,
    take: impl Fn(Line),
) -> io::Result<()> {
    let token = SentToken::of(&response);
    let take_message = |message| take(within_limit(token.removed_from(message)));
    let kind = response.headers().get(CONTENT_TYPE).map(|it| it.as_bytes().to_ascii_lowercase());
    if !kind.is_some_and(|kind| kind.starts_with(b"text/event-stream")) {
        take_message(start_of(response, MAX_MESSAGE_BYTES + 1).await?);
        return Ok(());
    }

    let mut lines = Lines(body_of(response));
    let (mut data, mut id) = (Vec::new(), resumption.last_event.clone());
    while let Some(line) = lines.next().await? {
        let Line::Whole(line) = line else {
            take(line);
            continue;
        };
        // A stream may begin with a byte order mark.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let text_of = |value: &[u8]| str::from_utf8(value.trim_ascii()).ok().map(String::from);
        if line.is_empty() {
            take_message(std::mem::take(&mut data));
            // Only now, or an event that was cut short would be skipped.
            resumption.last_event.clone_from(&id);
        } else if let Some(more) = line.strip_prefix(b"data:") {
            if data.len() <= MAX_MESSAGE_BYTES {
                data.extend_from_slice(more);
            }
        } else if let Some(value) = line.strip_prefix(b"id:") {
            id = text_of(value).filter(|it| !it.is_empty()).and_then(|it| it.parse().ok());
        } else if let Some(milliseconds) = line.strip_prefix(b"retry:") {
            let pause = text_of(milliseconds).and_then(|it| it.parse().ok());
            resumption.pause = pause.map(Duration::from_millis);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_byte_order_mark_does_not_cost_the_first_event() {
        let response = http::Response::builder().header(CONTENT_TYPE, "text/event-stream");
        let response = response.body("\u{feff}data:1\n\ndata:2\n\n").unwrap().into();
        let lines = RefCell::new(Vec::new());
        let take = |line| lines.borrow_mut().push(line);
        read_each(response, &mut Resumption::default(), take).now_or_never().unwrap().unwrap();
        let lines = lines.into_inner();
        assert!(matches!(&lines[..], [Line::Whole(a), Line::Whole(b)] if a == b"1" && b == b"2"));
    }
}
