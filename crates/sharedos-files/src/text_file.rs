//! Reading a text file that a person's editor has saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sharedos_ports::limits::MAX_MESSAGE_BYTES;

/// The text of a file, in the encoding that its byte order mark names, or else UTF-8. The
/// error names the file.
pub fn read_text(path: &Path) -> io::Result<String> {
    read_text_up_to(path, MAX_MESSAGE_BYTES)
}

/// As [`read_text`], with a limit of its own.
pub fn read_text_up_to(path: &Path, max_bytes: usize) -> io::Result<String> {
    let unreadable =
        |problem: &str| io::Error::other(format!("cannot read {}: {problem}", path.display()));

    let mut bytes = Vec::with_capacity(8 << 10);
    File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&error.to_string()))?;
    if bytes.len() > max_bytes {
        return Err(unreadable(&format!("it is over {} MiB", max_bytes >> 20)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(unreadable("it is not UTF-8; save it as UTF-8"));
    }
    Ok(text.into_owned())
}
