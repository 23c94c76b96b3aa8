//! What `.gitignore` files leave out of a search.

use cap_std::fs::{Dir, OpenOptions};
use ignore::gitignore::Gitignore;
use sharedos_ports::{Action, ResourcePath, ResourceRef, Segment};

use crate::gitignore::rules_in;
use crate::path::{NAMESPACE, shown};
use crate::tree::{Kind, Tree};

/// The rules of the folders from the root down to the one being read, each with its depth.
#[derive(Default)]
pub(crate) struct Ignored(Vec<(usize, Gitignore)>);

impl Ignored {
    /// Loads the rules of `folder`, which is at `path`. As in git, rules that cannot be read
    /// ignore nothing. Nor do those in a file that the actor may neither read nor grep, since the
    /// results would tell what it says.
    pub(crate) fn enter(&mut self, tree: &Tree, folder: &Dir, path: &[Segment]) {
        let depth = path.len();
        let segments = path.iter().map(Segment::as_str).chain([".gitignore"]);
        let Ok(path) = ResourcePath::new(segments) else { return };
        let resource = ResourceRef::new(NAMESPACE, path);
        let name = tree.name(folder, &resource.path);
        let could = |action| tree.call.could(&Action::literal(action), &resource);
        if name.require_file().is_err() || !(could("read") || could("grep")) {
            return;
        }
        let Ok(file) = name.open_file(&mut OpenOptions::new()) else { return };
        self.0.push((depth, rules_in(file)));
    }

    /// Drops the rules of the folder at `depth`.
    pub(crate) fn leave(&mut self, depth: usize) {
        self.0.pop_if(|(top, _)| *top == depth);
    }

    pub(crate) fn hides(&self, path: &[Segment], kind: Kind) -> bool {
        let nearest = self.0.iter().rev().find_map(|(depth, rules)| {
            let verdict = rules.matched(shown(path.get(*depth..)?), kind == Kind::Folder);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        });
        nearest == Some(true) || path.last().is_some_and(|name| *name == ".git")
    }
}
