//! What the proxy takes out of the messages that it passes on.

use std::error::Error;
use std::future::ready;
use std::io;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{
    CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue, TRANSFER_ENCODING,
    UPGRADE,
};
use hyper::http::response;

use super::echo::Echoes;
use super::passage::Body;
use super::refusal::Refusal;

/// Headers about one hop. `Transfer-Encoding` stays, since hyper frames each body anew by it.
const HOP_HEADERS: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "upgrade",
];

/// Removes what is meant for the proxy. `Upgrade` stays if `keeps_upgrade`.
pub(super) fn remove_hop_headers(headers: &mut HeaderMap, keeps_upgrade: bool) {
    let upgrade = headers.get(UPGRADE).filter(|_| keeps_upgrade).cloned();
    let lists: Vec<HeaderValue> = headers.get_all(CONNECTION).iter().cloned().collect();
    let listed = lists.iter().flat_map(|list| list.to_str().unwrap_or_default().split(','));
    for name in listed.map(str::trim).chain(HOP_HEADERS) {
        // Without these, the body would be framed otherwise than it was read.
        if ![CONTENT_LENGTH, TRANSFER_ENCODING]
            .iter()
            .any(|it| name.eq_ignore_ascii_case(it.as_str()))
        {
            headers.remove(name);
        }
    }
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    if let Some(upgrade) = upgrade {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, upgrade);
    }
}

/// An answer that states no length ends with its connection. Many hosts close that without ending
/// TLS first, which their clients accept.
fn body_of_answer(head: &response::Parts, body: Incoming) -> Body {
    let states = |name| head.headers.contains_key(name);
    if states(CONTENT_LENGTH) || states(TRANSFER_ENCODING) || body.is_end_stream() {
        return body.map_err(io::Error::other).boxed_unsync();
    }
    let is_closed = |error: &hyper::Error| {
        let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        cause.is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
    };
    let frames =
        BodyStream::new(body).take_while(move |frame| ready(!frame.as_ref().is_err_and(is_closed)));
    StreamBody::new(frames).map_err(io::Error::other).boxed_unsync()
}

/// Takes the `echoes` out of an answer's head, and gives its body without them.
pub(super) fn without_echoes(
    head: &mut response::Parts,
    body: Incoming,
    echoes: &mut Echoes,
) -> Result<Body, Refusal> {
    let is_empty = body.is_end_stream();
    let body = body_of_answer(head, body);
    if echoes.is_empty() {
        return Ok(body);
    }
    head.extensions.remove::<ReasonPhrase>();
    for value in head.headers.values_mut() {
        let cleaned = [echoes.pass(value.as_bytes()).into_owned(), echoes.finish()].concat();
        *value = HeaderValue::from_bytes(&cleaned).unwrap_or(HeaderValue::from_static(""));
    }
    if is_empty {
        return Ok(body);
    }
    let is_other_than = |name, plain: &str| {
        head.headers
            .get_all(name)
            .iter()
            .any(|it| !it.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    if is_other_than(CONTENT_ENCODING, "identity") || is_other_than(TRANSFER_ENCODING, "chunked") {
        return Err(Refusal::BadGateway(
            "the host has encoded its answer although it was asked not to, so the secret could hide in it".into(),
        ));
    }

    head.headers.remove(CONTENT_LENGTH);
    let chunks = stream::try_unfold(Some((body, echoes.clone())), async |state| {
        let Some((mut body, mut echoes)) = state else { return Ok(None) };
        // Trailers are dropped, and come last.
        let chunk = body.frame().await.transpose()?.and_then(|frame| frame.into_data().ok());
        let passed = match &chunk {
            Some(chunk) => echoes.pass(chunk).into_owned(),
            None => echoes.finish(),
        };
        io::Result::Ok(Some((Frame::data(Bytes::from(passed)), chunk.map(|_| (body, echoes)))))
    });
    Ok(StreamBody::new(chunks).boxed_unsync())
}
