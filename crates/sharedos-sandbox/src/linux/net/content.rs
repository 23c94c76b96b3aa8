//! The body of a request, which streams through unless a decision has to read it.

use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use futures_util::stream;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use ring::digest::{Context, Digest, SHA256};
use tokio::time::timeout;

use super::passage::Body;
use super::refusal::Refusal;

/// A longer body that is held goes to a file, and its text is not read.
const MAX_BYTES_IN_MEMORY: usize = 256 << 10;
const CHUNK_BYTES: u64 = 64 << 10;
/// For how long the rest of a refused request is read.
const TIME_TO_DRAIN: Duration = Duration::from_secs(2);

pub(super) enum Content {
    Streaming(Incoming),
    Held(Held),
}

/// A whole body.
pub(super) struct Held {
    pub(super) digest: Digest,
    place: Place,
}

enum Place {
    Memory(Vec<u8>),
    File(std::fs::File),
}

impl Held {
    /// Its bytes, unless they are many.
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        if let Place::Memory(bytes) = &self.place { Some(bytes) } else { None }
    }
}

impl Content {
    /// Reads all of it. A file with no name in `folder` takes what is too much for memory.
    pub(super) async fn hold(&mut self, folder: &Path) -> Result<&Held, Refusal> {
        if let Self::Streaming(body) = self {
            let cannot_keep = |error| {
                Refusal::BadGateway(format!("the body cannot be kept for its decision: {error}"))
            };
            let (mut place, mut digest) = (Place::Memory(Vec::new()), Context::new(&SHA256));
            while let Some(frame) = body.frame().await {
                let frame =
                    frame.map_err(|_| Refusal::Malformed("the body is malformed, or cut short"))?;
                if let Some(chunk) = frame.data_ref() {
                    digest.update(chunk);
                    place.add(chunk, folder).map_err(cannot_keep)?;
                }
            }
            if let Place::File(file) = &mut place {
                file.rewind().map_err(cannot_keep)?;
            }
            *self = Self::Held(Held { digest: digest.finish(), place });
        }
        match self {
            Self::Held(held) => Ok(held),
            Self::Streaming(_) => Err(Refusal::Dropped),
        }
    }

    /// Whether it is known to fit in memory.
    pub(super) fn is_short(&self) -> bool {
        match self {
            Self::Streaming(body) => {
                body.size_hint().upper().is_some_and(|size| size <= MAX_BYTES_IN_MEMORY as u64)
            }
            Self::Held(held) => held.bytes().is_some(),
        }
    }

    /// Whether the program can still choose some of it.
    pub(super) fn is_open(&self) -> bool {
        matches!(self, Self::Streaming(body) if !body.is_end_stream())
    }

    /// Many clients read no answer until they have sent everything, and would miss a refusal.
    pub(super) async fn drain(self) {
        if let Self::Streaming(mut body) = self {
            drop(
                timeout(TIME_TO_DRAIN, async { while let Some(Ok(_)) = body.frame().await {} })
                    .await,
            );
        }
    }

    pub(super) fn into_body(self) -> Body {
        match self {
            Self::Streaming(body) => body.map_err(io::Error::other).boxed_unsync(),
            Self::Held(Held { place: Place::Memory(bytes), .. }) => {
                Full::from(bytes).map_err(|never| match never {}).boxed_unsync()
            }
            Self::Held(Held { place: Place::File(file), .. }) => {
                let next_chunk = move || {
                    let mut chunk = Vec::new();
                    match (&file).take(CHUNK_BYTES).read_to_end(&mut chunk) {
                        Ok(0) => None,
                        read => Some(read.map(|_| Frame::data(Bytes::from(chunk)))),
                    }
                };
                StreamBody::new(stream::iter(std::iter::from_fn(next_chunk))).boxed_unsync()
            }
        }
    }
}

impl Place {
    fn add(&mut self, chunk: &[u8], folder: &Path) -> io::Result<()> {
        match self {
            Self::File(file) => file.write_all(chunk)?,
            Self::Memory(bytes) if bytes.len() + chunk.len() <= MAX_BYTES_IN_MEMORY => {
                bytes.extend_from_slice(chunk)
            }
            Self::Memory(bytes) => {
                let mut file = tempfile::tempfile_in(folder)?;
                file.write_all(bytes)?;
                file.write_all(chunk)?;
                *self = Self::File(file);
            }
        }
        Ok(())
    }
}
