//! The path of a URL, as the segments that grants and rules are compared with.

use percent_encoding::percent_decode_str;
use sharedos_ports::Segment;
use sharedos_ports::limits::MAX_PATH_SEGMENTS;

/// Stays encoded, since npm names a scoped package as one segment with this in it.
pub(crate) const SLASH: &str = "%2F";

/// The decoded segments of `path`, without a final slash.
///
/// It is `None` if servers differ on what the path means: with a dot segment in any spelling, `//`,
/// `;`, a backslash or an encoded `%`. It is also `None` for a path that no resource can hold.
///
/// ```
/// use sharedos_net::segments_of;
///
/// assert_eq!(segments_of("/@acme%2fsite/a%20b/").unwrap(), ["@acme%2Fsite", "a b"]);
/// assert_eq!(segments_of("/public/%2e%2e/admin"), None);
/// ```
pub fn segments_of(path: &str) -> Option<Vec<String>> {
    let path = path.strip_prefix('/')?;
    let mut segments = Vec::new();
    // The host and the port come first.
    let mut room = MAX_PATH_SEGMENTS - 2;
    for written in path.split_terminator('/') {
        let decoded = percent_decode_str(written).decode_utf8().ok()?;
        for part in decoded.split('/') {
            room = room.checked_sub(1)?;
            Segment::new(part).ok().filter(|_| !part.contains(['%', ';']))?;
        }
        let segment = decoded.replace('/', SLASH);
        Segment::new(&segment).ok()?;
        segments.push(segment);
    }
    Some(segments)
}
