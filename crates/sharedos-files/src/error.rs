//! What a caller is told when a file operation fails. No message holds a path of the host.

use std::io::{self, ErrorKind};

use sharedos_ports::{HandlerError, ReasonCode, Segment};

use crate::journal::{PlantsRepository, Unkept};
use crate::path::shown;

pub(crate) type Result<T> = std::result::Result<T, HandlerError>;

/// A failure's code, and the rest of a sentence that starts with a path.
pub(crate) struct Problem(&'static str, &'static str);

impl Problem {
    pub(crate) const LINK: Self =
        Self("symbolic_link", "is a symbolic link, and links are never followed");
    pub(crate) const FOLDER: Self =
        Self("not_a_file", "is a folder; list it, or name a file inside it");
    pub(crate) const UNMARKED_FOLDER: Self =
        Self("not_a_file", "is a folder; end the path with / to use it with all that it holds");
    pub(crate) const SPECIAL: Self =
        Self("not_a_file", "is a FIFO, socket or device; only regular files can be used");
    pub(crate) const NOT_FOLDER: Self = Self("not_a_folder", "is not a folder");
    pub(crate) const LARGE_IMAGE: Self = Self(
        "too_large",
        "is an image of over 3.75 MB; scale it down, or read it with encoding \"base64\"",
    );
    pub(crate) const NOT_TEXT: Self =
        Self("not_text", "is not UTF-8 or UTF-16 text; read it with encoding \"base64\"");
    pub(crate) const NOT_WRITABLE_TEXT: Self = Self(
        "not_text",
        "is not UTF-8 or UTF-16 text, so it cannot be changed; delete it and create it anew",
    );
    pub(crate) const HOLDS_SECRETS: Self = Self(
        "holds_secrets",
        "holds secrets that you are not shown, so it cannot be changed or moved; ask its owner",
    );
    pub(crate) const PARTLY_READ: Self = Self(
        "partial_version",
        "was seen only in part at that version, so replacing it would lose the rest; use edit, or \
         read every page in order, passing each page's version to the next as expectedVersion",
    );
    pub(crate) const ATTRIBUTES: Self = Self(
        "attributes_not_kept",
        "would lose its owner, group, mode or extended attributes, so it was left as it is; ask \
         its owner to change it",
    );
    pub(crate) const PARTLY_DELETED: Self = Self("partly_deleted", "was deleted only in part");
    pub(crate) const EXISTS: Self =
        Self("already_exists", "already exists; replace it, or choose another name");
    pub(crate) const STALE: Self =
        Self("version_conflict", "has changed since that version; read it again");
    pub(crate) const TOO_LARGE: Self =
        Self("too_large", "is over 16 MiB, which is too large to edit; append to it or replace it");
    pub(crate) const NO_MATCH: Self =
        Self("no_match", "does not hold `old`; read it again and copy the text exactly");
    pub(crate) const MANY_MATCHES: Self =
        Self("ambiguous_match", "holds `old` more than once; include more of the text around it");
    pub(crate) const PROTECTED: Self =
        Self("protected", "is a file of the host's, which no tool may use");
    pub(crate) const RESPELLED: Self = Self(
        "ambiguous_name",
        "exists only in another Unicode form; list its folder and copy the name exactly",
    );
    pub(crate) const BUSY: Self = Self(
        "busy",
        "is in a folder that another program has kept locked for 30 seconds; try later",
    );
    const NOT_KEPT: Self = Self(
        "not_kept",
        "cannot be kept for undo, since the journal is full, so it was left as it is; \
         ask a person for the action `discard` on it",
    );
    const PLANTS_REPOSITORY: Self = Self(
        "plants_repository",
        "would make git take its folder for a repository, and obey settings there; choose another name",
    );
    pub(crate) const ROOT: Self = Self("is_root", "is the root, which cannot be deleted");
    pub(crate) const UNNAMEABLE: Self =
        Self("unnameable_entry", "holds an entry that no path can name; ask a person to remove it");

    pub(crate) fn at(self, path: &[Segment]) -> HandlerError {
        HandlerError::failed(ReasonCode::custom(self.0), format!("{} {}", shown(path), self.1))
    }

    /// As [`at`](Self::at), with more to say of this one case.
    pub(crate) fn advising(self, path: &[Segment], advice: &str) -> HandlerError {
        let message = format!("{} {}; {advice}", shown(path), self.1);
        HandlerError::failed(ReasonCode::custom(self.0), message)
    }
}

pub(crate) trait At<T> {
    /// Tells the caller of an error that the caller can act on, and the host of any other.
    fn at(self, path: &[Segment]) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &[Segment]) -> Result<T> {
        self.map_err(|error| {
            let problem = match error.kind() {
                _ if Unkept::of(&error).is_some() => Problem::NOT_KEPT,
                _ if PlantsRepository::of(&error).is_some() => Problem::PLANTS_REPOSITORY,
                ErrorKind::NotFound => Problem("not_found", "does not exist"),
                ErrorKind::AlreadyExists => Problem::EXISTS,
                ErrorKind::NotADirectory => Problem::NOT_FOLDER,
                ErrorKind::DirectoryNotEmpty => Problem(
                    "not_empty",
                    "is not empty; set `recursive` to delete all that it holds",
                ),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                    Problem("permission_denied", "is protected by the operating system")
                }
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                    Problem("storage_full", "cannot be written, because the disk is full")
                }
                ErrorKind::InvalidFilename => {
                    Problem("invalid_name", "has a name too long for the file system; shorten it")
                }
                ErrorKind::CrossesDevices => {
                    Problem("crosses_devices", "is on another disk; create a copy there instead")
                }
                _ => return error.into(),
            };
            problem.at(path)
        })
    }
}
