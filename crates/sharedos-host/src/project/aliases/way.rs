//! Following a path, one name at a time.

use std::path::{Component, Path, PathBuf};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// All that decides which file a path names. No path here has a link above its last name.
pub(super) struct Way {
    pub(super) links: Vec<PathBuf>,
    pub(super) folders: Vec<PathBuf>,
    /// It need not exist.
    pub(super) end: PathBuf,
}

impl Way {
    /// Follows `path` from the folder `start`, whose own path has no link in it.
    pub(super) fn of(start: &Path, path: &Path) -> Self {
        let mut way = Self { links: Vec::new(), folders: Vec::new(), end: start.to_owned() };
        way.follow(path);
        way.folders.retain(|folder| *folder != way.end);
        way
    }

    fn follow(&mut self, path: &Path) {
        for component in path.components() {
            match component {
                Component::RootDir => self.end = "/".into(),
                Component::ParentDir => _ = self.end.pop(),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    let next = self.end.join(name);
                    match next.read_link() {
                        Ok(target) if self.links.len() < MAX_LINKS => {
                            self.links.push(next);
                            self.follow(&target);
                        }
                        _ => {
                            self.folders.push(next.clone());
                            self.end = next;
                        }
                    }
                }
            }
        }
    }
}
