//! What a view is given.

use std::path::PathBuf;

use sharedos_files::Files;
use sharedos_files::journal::OuterRepository;
use sharedos_ports::ResourcePath;

/// What a view shows.
#[derive(Debug)]
pub(crate) struct ViewSpec {
    /// The real folder on the host.
    pub folder: PathBuf,
    /// The folder's path in the namespace `files`: empty, or `.git` for a worktree's common folder.
    pub base: ResourcePath,
    /// The root of the project and its repository, if that lies outside it.
    pub project: (PathBuf, Option<OuterRepository>),
    /// A private folder for the files that the view makes up.
    pub substitutes: PathBuf,
    /// The program that runs the helper's stages.
    pub helper: PathBuf,
    /// Says which files are protected.
    pub files: Files,
    /// These are absent whatever has been granted, with all that they hold.
    pub never_visible: Vec<PathBuf>,
    /// These show only as git tracks them, and only a draft of one can be written.
    pub read_only: Vec<PathBuf>,
    /// The folders that other processes may be using directly.
    pub direct: Vec<ResourcePath>,
}
