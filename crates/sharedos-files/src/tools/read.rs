//! `files.read`

use std::io::{self, BufRead, Read as _, Seek, SeekFrom};

use base64::prelude::{BASE64_STANDARD, Engine};
use cap_std::fs::{File, OpenOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sharedos_ports::{Extent, ResourceRef, Tool, ToolBuilder};

use super::Operation;
use crate::error::{Problem, Result};
use crate::image::{self, Image, MAX_IMAGE_BYTES};
use crate::path::{FilePath, shown};
use crate::text::{self, MAX_OUTPUT};
use crate::tree::{Cancellable, Tree};
use crate::version;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Read {
    path: FilePath,
    /// How many lines to skip; with `base64`, how many bytes.
    #[serde(default)]
    offset: u64,
    /// The most lines to give; with `base64`, the most bytes.
    #[schemars(range(min = 1))]
    limit: Option<u64>,
    /// `base64` gives the bytes as they are, for a file that is not text.
    #[serde(default)]
    encoding: Encoding,
    /// The version of the page before. Fail if the file has changed since.
    expected_version: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    #[default]
    Text,
    Base64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Content {
    path: String,
    /// Pass it as `expectedVersion`, to change the file only if nobody else has. `replace` takes it
    /// only once the whole file has been read.
    version: String,
    #[serde(flatten)]
    page: Page,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Page {
    content: String,
    /// Whether the file holds more.
    truncated: bool,
    /// The `offset` at which to go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<&'static str>,
    /// For a picture, in place of `content`.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<Image>,
}

impl Page {
    fn new(content: String, next_offset: Option<u64>) -> Self {
        Self { content, truncated: next_offset.is_some(), next_offset, notice: None, image: None }
    }

    /// For a file that is not text.
    fn of_image(mut file: &File, subject: &ResourceRef) -> Result<Self> {
        let mime_type =
            image::mime_type(file)?.ok_or_else(|| Problem::NOT_TEXT.at(&subject.path))?;
        let mut bytes = Vec::new();
        file.rewind()?;
        if file.take(MAX_IMAGE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_IMAGE_BYTES {
            return Err(Problem::LARGE_IMAGE.at(&subject.path));
        }
        Ok(Self { image: Some(Image::new(mime_type, &bytes)), ..Self::new(String::new(), None) })
    }
}

impl Operation for Read {
    type Output = Content;

    const ACTIONS: &[&str] = &["read"];

    fn describe() -> ToolBuilder<'static> {
        Tool::builder("files.read", "Read a text file, up to 32 KiB at a time, or an image.")
            .read_only()
    }

    fn needs(&self, _: &str) -> (&FilePath, Extent) {
        (&self.path, Extent::Exact)
    }

    fn run(self, tree: &Tree, subject: &ResourceRef) -> Result<Content> {
        let location = tree.find(&subject.path)?;
        let file = location.name().open_file(&mut OpenOptions::new())?;
        // Taken first, so that a change during the read makes the version stale and not the text.
        let version = version::of(&file)?;
        let expected = self.expected_version.as_deref();
        if expected.is_some_and(|expected| !version::matches(expected, &version)) {
            return Err(Problem::STALE.at(&subject.path));
        }
        let file = location.name().redacted(file)?;
        let page = match self.encoding {
            Encoding::Base64 => self.bytes(&file)?,
            Encoding::Text => match self.lines(text::reader(Cancellable(&file, tree)))? {
                Some(page) => page,
                None => Page::of_image(&file, subject)?,
            },
        };
        let version = self.version_after(&page, version);
        Ok(Content { path: shown(&subject.path), version, page })
    }
}

impl Read {
    /// `version`, marked with how much of the file the caller has seen once it has `page`.
    fn version_after(&self, page: &Page, version: String) -> String {
        let unit = match self.encoding {
            Encoding::Text => "lines",
            Encoding::Base64 => "bytes",
        };
        let follows_on = self.offset == 0
            || self.expected_version == Some(version::seen_up_to(&version, self.offset, unit));
        let has_cut_line = page.notice.is_some();
        if !follows_on || has_cut_line {
            return version::partial(&version);
        }
        match page.next_offset {
            Some(offset) => version::seen_up_to(&version, offset, unit),
            None => version,
        }
    }

    fn bytes(&self, mut file: &File) -> io::Result<Page> {
        let size = file.metadata()?.len();
        let start = file.seek(SeekFrom::Start(self.offset.min(size)))?;
        let most = self.limit.unwrap_or(u64::MAX).min(MAX_OUTPUT as u64 / 4 * 3);
        let mut bytes = Vec::new();
        let end = start + file.take(most).read_to_end(&mut bytes)? as u64;
        Ok(Page::new(BASE64_STANDARD.encode(bytes), (end < size).then_some(end)))
    }

    /// Whole lines while they fit, or `None` if they are not text.
    fn lines(&self, mut file: impl BufRead) -> io::Result<Option<Page>> {
        for _ in 0..self.offset {
            if file.skip_until(b'\n')? == 0 {
                break;
            }
        }
        let mut bytes = Vec::new();
        file.take(MAX_OUTPUT as u64 + 1).read_to_end(&mut bytes)?;

        let mut lines = 0;
        let mut end = 0;
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            if Some(lines) == self.limit || end + line.len() > MAX_OUTPUT {
                break;
            }
            lines += 1;
            end += line.len();
        }
        let more = end < bytes.len();
        let cut = more && lines == 0;
        bytes.truncate(if cut { MAX_OUTPUT } else { end });

        let next_offset = more.then(|| self.offset.saturating_add(lines.max(1)));
        let notice = cut.then_some("This line is cut short; read the rest with encoding base64.");
        let content = text::checked(&bytes, cut).map(str::to_owned);
        Ok(content.map(|content| Page { notice, ..Page::new(content, next_offset) }))
    }
}
