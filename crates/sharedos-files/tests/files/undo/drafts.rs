//! What becomes of drafts. Real git runs in a copy of the project, and what it has changed there is then
//! done to the project as a sandbox would do it: through the journal, or to a draft.

mod checkouts;
mod in_git;
mod offers;
mod own_work;
mod tools;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use sharedos_files::journal::{
    Content as Drafted, Drafts, NewDraft, Offer, Origin, Settled, Standing, Step,
};
use sharedos_files::without_git_credentials;

use super::operations::segments;
use super::*;

const CI: &str = ".github/ci.yml";

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| matches!(name, ".env" | ".npmrc" | "sharedos.toml"))
}

fn is_protected(path: &str) -> bool {
    let has = |names: &[&str]| path.split('/').any(|name| names.contains(&name));
    let programs = ["config", "hooks", "rebase-merge", "sequencer", "gitdir", "commondir"];
    is_hidden(path)
        || has(&[".github"])
        || path.ends_with("/.git")
        || (has(&[".git"]) && has(&programs))
}

fn applied(settled: &Settled) -> Vec<&str> {
    settled.applied.iter().map(String::as_str).collect()
}

fn with(standing: Standing, settled: &Settled) -> Vec<&str> {
    settled.with(standing).map(|it| it.path.as_str()).collect()
}

fn offered(settled: &Settled) -> Vec<&str> {
    with(Standing::Offered, settled)
}

impl Project {
    /// `main` is checked out. On `next`, the owner has changed one protected file, added one and removed one.
    fn with_two_branches() -> Self {
        let project =
            Self::new(&[(CI, "main\n"), (".github/old/a.yml", "old\n"), (".npmrc", "main\n")]);
        project.owner(
            "git init -qb main; git add .; git commit -qm First; git switch -qc next
             echo next > .github/ci.yml; echo new > .github/new.yml; git rm -qr .github/old
             git add .; git commit -qm Next; git switch -q main",
        );
        project
    }

    /// Runs `script` past the journal, and gives what it prints.
    #[track_caller]
    fn owner(&self, script: &str) -> String {
        let settings =
            "[user]\nname = Ana\nemail = ana@example.org\n[protocol \"file\"]\nallow = always\n";
        fs::write(self.folder.path().join(".gitconfig"), settings).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.root).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.folder.path());
        let output = shell.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn drafts(&self) -> Drafts {
        self.begin().drafts().unwrap().unwrap()
    }

    fn settle(&self) -> Settled {
        self.drafts().settle(&self.begin(), &is_protected).unwrap()
    }

    /// Runs `script` as one command of the agent's.
    #[track_caller]
    fn agent(&self, script: &str) -> Settled {
        let (entry, drafts) = (self.begin(), self.drafts());
        let mut settled = drafts.settle(&entry, &is_protected).unwrap();
        self.run_in_a_copy(script, &entry);
        settled.extend(drafts.settle(&entry, &is_protected).unwrap());
        settled
    }

    #[track_caller]
    fn run_in_a_copy(&self, script: &str, entry: &EntryWriter) {
        let (real, drafts) = (self.root.with_file_name("real"), self.drafts());
        fs::rename(&self.root, &real).unwrap();
        assert!(Command::new("cp").arg("-a").args([&real, &self.root]).status().unwrap().success());
        for draft in drafts.list().unwrap().iter().rev() {
            let file = self.root.join(&draft.path);
            drop(fs::remove_file(&file).or_else(|_| fs::remove_dir(&file)));
            if let Some(Drafted::File(mode, content)) = drafts.content(draft).unwrap() {
                fs::write(&file, std::io::read_to_string(content).unwrap()).unwrap();
                fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
        let before = self.tree();
        self.owner(script);
        let after = self.tree();
        fs::remove_dir_all(&self.root).unwrap();
        fs::rename(real, &self.root).unwrap();

        for path in before.keys().rev().filter(|path| !after.contains_key(*path)) {
            self.carry_over(path, None, entry);
        }
        let mut changed = Vec::from_iter(after.iter().filter(|it| before.get(it.0) != Some(it.1)));
        changed.sort_by_key(|(path, _)| path.starts_with(".git/"));
        for (path, node) in changed {
            self.carry_over(path, Some(node), entry);
        }
    }

    fn carry_over(&self, path: &str, node: Option<&Node>, entry: &EntryWriter) {
        let (file, name) = (self.root.join(path), segments(path));
        let change = |step, act: &dyn Fn() -> std::io::Result<()>| {
            entry.change(&[step], &|_| Ok(false), act).unwrap();
        };
        match node {
            Some(Node::Folder { .. }) => {
                self.drafts().discard(path).unwrap();
                change(Step::Create(&name), &|| fs::create_dir_all(&file));
            }
            Some(Node::File { mode, content }) => {
                let mode = u32::from_str_radix(mode, 8).unwrap();
                if is_protected(path) {
                    return self.draft(path, NewDraft::File(mode, &mut &content.0[..]), entry);
                }
                let lock = format!("{path}.lock");
                let new = self.root.join(&lock);
                let lock = segments(&lock);
                let write = || {
                    fs::write(&new, &content.0)?;
                    fs::set_permissions(&new, fs::Permissions::from_mode(mode))
                };
                entry.change(&[Step::Create(&lock)], &|_| Ok(false), write).unwrap();
                entry
                    .change(&[Step::Move(&lock, &name)], &|_| Ok(false), || fs::rename(&new, &file))
                    .unwrap();
            }
            Some(Node::Link(target)) => self.draft(path, NewDraft::Link(target), entry),
            None if is_protected(path) || !below(&file).is_empty() => {
                self.draft(path, NewDraft::Absence, entry)
            }
            None => change(Step::Remove(&name), &|| {
                fs::remove_file(&file).or_else(|_| fs::remove_dir(&file))
            }),
        }
    }

    fn draft(&self, path: &str, new: NewDraft<'_>, entry: &EntryWriter) {
        let seen = if is_hidden(path) {
            let is_tracked =
                !self.owner(&format!("git ls-tree HEAD {path} 2>/dev/null || true")).is_empty();
            is_tracked.then(|| self.owner(&format!("git show HEAD:{path}")).into_bytes())
        } else {
            let bytes = fs::read(self.root.join(path)).ok();
            let shown = bytes
                .as_deref()
                .filter(|_| path == ".git/config")
                .and_then(without_git_credentials);
            shown.or(bytes)
        };
        let seen = seen.map(|bytes| {
            let file = self.folder.path().join("seen");
            fs::write(&file, bytes).and_then(|()| fs::File::open(file)).unwrap()
        });
        let origin = Origin {
            operation_id: entry.operation_id(),
            is_hidden: is_hidden(path),
            moved_from: None,
            seen,
        };
        self.drafts().put(path, new, origin).unwrap();
    }

    /// Drafts a file, as a command that does nothing else would.
    fn draft_file(&self, path: &str, text: &str) -> Settled {
        self.draft(path, NewDraft::File(0o644, &mut text.as_bytes()), &self.begin());
        self.settle()
    }

    fn offer(&self, path: &str) -> Offer {
        let offer = self.drafts().freeze(&[path.to_owned()]).unwrap().unwrap();
        self.drafts().offer(&offer.digest).unwrap()
    }

    fn drafted_text(&self, path: &str) -> String {
        fs::read_to_string(self.drafts().folder().join(Drafts::name_of(path))).unwrap()
    }
}
