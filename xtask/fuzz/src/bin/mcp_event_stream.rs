//! An event stream yields each JSON message that the HTML standard's parser finds in it, in order.
#![no_main]

#[allow(dead_code)]
#[path = "../../../../crates/sharedos-mcp/src/upstream/http/events.rs"]
mod events;
#[allow(dead_code)]
#[path = "../../../../crates/sharedos-mcp/src/wire/lines.rs"]
mod wire;

use std::cell::RefCell;

use futures_util::FutureExt;
use serde_json::Value;

use self::events::{Resumption, read_each};
use self::wire::Line;

libfuzzer_sys::fuzz_target!(|stream: &str| {
    let mut read = messages_read(stream).into_iter();
    // The standard also lets a lone CR end a line, which the gateway does not support.
    let stream = stream.replace("\r\n", "\n");
    if !stream.contains('\r') {
        for expected in messages_by_the_standard(&stream) {
            assert!(read.any(|message| message == expected), "{expected} was lost");
        }
    }
});

fn messages_read(stream: &str) -> Vec<Value> {
    let response = http::Response::builder().header("content-type", "text/event-stream");
    let response = response.body(stream.to_owned()).unwrap().into();
    let messages = RefCell::new(Vec::new());
    let take = |line| {
        if let Line::Whole(text) = line {
            messages.borrow_mut().extend(serde_json::from_slice::<Value>(&text));
        }
    };
    read_each(response, &mut Resumption::default(), take).now_or_never().unwrap().unwrap();
    messages.into_inner()
}

fn messages_by_the_standard(stream: &str) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut data = String::new();
    for line in stream.strip_prefix('\u{feff}').unwrap_or(stream).lines() {
        if line.is_empty() {
            messages.extend(serde_json::from_str::<Value>(&std::mem::take(&mut data)));
        } else if let ("data", value) = line.split_once(':').unwrap_or((line, "")) {
            data.extend([value.strip_prefix(' ').unwrap_or(value), "\n"]);
        }
    }
    messages
}
