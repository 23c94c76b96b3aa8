//! Which paths git ignores. Git is not asked, since it would follow links and wait at a FIFO.

use std::collections::HashMap;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Content, Drafts};
use crate::gitignore::{MAX_BYTES, rules_in};
use crate::journal::git::WorkTree;
use crate::path::folders_above;

/// The rules of one work tree.
pub(super) struct IgnoreRules<'a> {
    drafts: &'a Drafts,
    tree: &'a WorkTree,
    /// By the path of their file.
    files: HashMap<String, Gitignore>,
    users_own: Gitignore,
}

impl<'a> IgnoreRules<'a> {
    pub(super) fn new(drafts: &'a Drafts, tree: &'a WorkTree) -> Self {
        let users_own = GitignoreBuilder::new(".").build_global().0;
        Self { drafts, tree, files: HashMap::new(), users_own }
    }

    /// `path` starts at the root. Nothing in a folder that is ignored can be taken back in.
    pub(super) fn ignores(&mut self, path: &str) -> bool {
        let tree = self.tree;
        let mut folders = folders_above(path).filter(|folder| folder.len() > tree.top().len());
        folders.any(|folder| self.matches(folder, true)) || self.matches(path, false)
    }

    fn matches(&mut self, path: &str, is_folder: bool) -> bool {
        let (top, in_tree) = (self.tree.top(), self.tree.within(path));
        let starts = folders_above(path).map(|folder| folder.len() + 1);
        let starts: Vec<_> = [0].into_iter().chain(starts).filter(|it| *it >= top.len()).collect();
        let own_files = starts.into_iter().rev().filter_map(|start| path.split_at_checked(start));
        let own_files = own_files.map(|(folder, below)| (format!("{folder}.gitignore"), below));
        let exclude = (format!("{}/info/exclude", self.tree.common_folder()), in_tree);

        for (file, below) in own_files.chain([exclude]) {
            let read = |file: &String| self.drafts.ignore_rules(file);
            let verdict = self.files.entry(file).or_insert_with_key(read).matched(below, is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        self.users_own.matched(in_tree, is_folder).is_ignore()
    }
}

impl Drafts {
    /// A file of rules can be a draft itself, as husky's is.
    fn ignore_rules(&self, path: &str) -> Gitignore {
        match self.get(path).ok().flatten().map(|draft| self.content(&draft)) {
            Some(Ok(Some(Content::File(_, file)))) => rules_in(file),
            Some(_) => Gitignore::empty(),
            None => rules_in(&self.owner.disk.read(path, MAX_BYTES).unwrap_or_default()[..]),
        }
    }
}
