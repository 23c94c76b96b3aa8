//! Pictures that a model can be shown.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use cap_std::fs::{File, FileExt};
use schemars::JsonSchema;
use serde::Serialize;

/// As base64 that is 5 MB, the most that model providers take.
pub(crate) const MAX_IMAGE_BYTES: u64 = 3_750_000;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Image {
    mime_type: &'static str,
    /// The whole file, as base64.
    data: String,
}

impl Image {
    pub(crate) fn new(mime_type: &'static str, bytes: &[u8]) -> Self {
        Self { mime_type, data: BASE64_STANDARD.encode(bytes) }
    }
}

/// The type of `file` by its first bytes, if it is one of the four that models take.
pub(crate) fn mime_type(file: &File) -> io::Result<Option<&'static str>> {
    let mut start = [0; 12];
    file.read_at(&mut start, 0)?;
    Ok(match start {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P'] => Some("image/webp"),
        _ => None,
    })
}
