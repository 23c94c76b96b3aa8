//! Text as files store it: UTF-8, or whatever a byte order mark says.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use cap_std::fs::{File, FileExt};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The bytes of text that one result may hold. Agent clients refuse a result that is much larger.
pub(crate) const MAX_OUTPUT: usize = 32 << 10;
/// What each entry of a listing or a search counts for besides its text.
pub(crate) const ENTRY_OVERHEAD: usize = 16;

const CHUNK: usize = 64 << 10;

const MARK: char = '\u{feff}';

/// `file` as UTF-8 without its mark. Bytes that claim no encoding pass unchecked.
pub(crate) fn reader(file: impl Read) -> impl BufRead {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    BufReader::with_capacity(CHUNK, decoded)
}

/// `bytes` as text. If they were `cut` from something longer, a broken last character is dropped.
pub(crate) fn checked(bytes: &[u8], cut: bool) -> Option<&str> {
    let text = match str::from_utf8(bytes) {
        Err(error) if cut && error.error_len().is_none() => bytes.utf8_chunks().next()?.valid(),
        whole => whole.ok()?,
    };
    (!text.contains('\0')).then_some(text)
}

/// Which line ends a text uses.
#[derive(Default, Clone, Copy)]
pub(crate) struct LineEnds {
    has_crlf: bool,
    has_bare_lf: bool,
    /// Whether the text so far ends with CR.
    after_cr: bool,
}

impl LineEnds {
    pub(crate) fn of(text: &str) -> Self {
        let mut line_ends = Self::default();
        line_ends.scan(text);
        line_ends
    }

    /// Takes in the next piece of the text.
    fn scan(&mut self, text: &str) {
        for line in text.split_inclusive('\n') {
            if line.ends_with("\r\n") || (line == "\n" && self.after_cr) {
                self.has_crlf = true;
            } else if line.ends_with('\n') {
                self.has_bare_lf = true;
            }
            self.after_cr = line.ends_with('\r');
        }
    }

    /// `text` with CRLF, if that is the only line end in use. A model writes LF whatever it has
    /// read, and does not mean to change the line ends.
    pub(crate) fn apply(self, text: &str) -> Cow<'_, str> {
        if self.has_crlf && !self.has_bare_lf {
            text.replace("\r\n", "\n").replace('\n', "\r\n").into()
        } else {
            text.into()
        }
    }
}

/// How one file stores its text, so that a change can store it the same way.
#[derive(Clone, Copy)]
pub(crate) struct TextFormat {
    encoding: &'static Encoding,
    mark_bytes: usize,
}

impl TextFormat {
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        let mut head = [0; 3];
        file.read_at(&mut head, 0)?;
        let (encoding, mark_bytes) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
        Ok(Self { encoding, mark_bytes })
    }

    /// The text of a whole file, if storing it again gives the same bytes.
    pub(crate) fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        let body = bytes.get(self.mark_bytes..)?;
        let text = self.encoding.decode_without_bom_handling_and_without_replacement(body);
        text.filter(|text| !text.contains('\0'))
    }

    /// How the lines end in the first `most` bytes of `file`, or `None` if those are not text.
    pub(crate) fn line_ends(self, file: impl Read, most: u64) -> io::Result<Option<LineEnds>> {
        let mut file = BufReader::with_capacity(CHUNK, file.take(most));
        let mut decoder = self.encoding.new_decoder_with_bom_removal();
        let mut text = String::with_capacity(CHUNK);
        let mut line_ends = LineEnds::default();
        loop {
            let was_cut = file.get_ref().limit() == 0;
            let bytes = file.fill_buf()?;
            let is_done = bytes.is_empty();
            text.clear();
            // Where the file goes on, a broken last character is no fault.
            let (result, read) =
                decoder.decode_to_string_without_replacement(bytes, &mut text, is_done && !was_cut);
            if matches!(result, DecoderResult::Malformed(..)) || text.contains('\0') {
                return Ok(None);
            }
            if is_done {
                return Ok(Some(line_ends));
            }
            line_ends.scan(&text);
            file.consume(read);
        }
    }

    /// `text` without a mark of its own, if the file has one.
    pub(crate) fn unmarked(self, text: &str) -> &str {
        text.strip_prefix(MARK).filter(|_| self.mark_bytes > 0).unwrap_or(text)
    }

    /// The bytes of a whole file that holds `text`.
    pub(crate) fn file(self, text: &str) -> Vec<u8> {
        match self.mark_bytes {
            0 => self.encode(text),
            _ => self.encode(&format!("{MARK}{text}")),
        }
    }

    pub(crate) fn encode(self, text: &str) -> Vec<u8> {
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into()
        }
    }
}
