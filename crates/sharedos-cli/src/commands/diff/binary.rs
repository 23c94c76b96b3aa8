//! Git's form for a binary file in a patch.

use miniz_oxide::deflate::compress_to_vec_zlib;
use sharedos_host::comparison::Blob;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_ON_A_LINE: usize = 52;
const FASTEST: u8 = 1;

/// By this id, git checks that it patches the right file.
pub(super) fn object_id(blob: Option<&Blob>) -> String {
    let Some(Blob { bytes, .. }) = blob else { return "0".repeat(40) };
    let mut hasher = sha1dc::Hasher::new();
    hasher.update(format!("blob {}\0", bytes.len()).as_bytes());
    hasher.update(bytes);
    hasher.finalize().unwrap_or_else(|collision| collision.digest()).to_string()
}

/// The hunk that gives a file the content `bytes`.
pub(super) fn literal(bytes: &[u8]) -> String {
    let mut hunk = format!("literal {}\n", bytes.len());
    for line in compress_to_vec_zlib(bytes, FASTEST).chunks(BYTES_ON_A_LINE) {
        hunk.extend(('A'..='Z').chain('a'..='z').nth(line.len() - 1));
        hunk.extend(line.chunks(4).flat_map(in_base_85));
        hunk.push('\n');
    }
    hunk
}

/// Up to four bytes as five digits.
fn in_base_85(bytes: &[u8]) -> impl Iterator<Item = char> {
    let number = u32::from_be_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    let digit = move |place| DIGITS.get((number / 85_u32.pow(place) % 85) as usize);
    (0..5).rev().filter_map(digit).map(|digit| char::from(*digit))
}
