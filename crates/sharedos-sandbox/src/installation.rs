//! Finding the files that a program needs in order to start.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::options::Program;

const SCRIPT_EXTENSIONS: [&str; 11] =
    ["js", "mjs", "cjs", "ts", "mts", "py", "rb", "pl", "php", "sh", "jar"];

impl Program {
    /// The installation of a server's program, and of the script that it is started on: the
    /// `node_modules` or the virtual environment that holds it, or else the file alone. The script is
    /// the first argument that names a file with a script's extension, or with `#!` at its start.
    ///
    /// Those outside `root` are made readable when the server starts. Those under it are files of the
    /// project like any other, so the host has to grant them.
    pub fn installation(&self, root: Option<&Path>) -> Vec<PathBuf> {
        let files = self.executable(root).into_iter().chain(self.script().map(|(_, file)| file));
        files.map(|file| installation_of(&entry_point(file, root))).collect()
    }

    /// As [`with_its_executable`](Self::with_its_executable), for the script.
    pub(crate) fn with_its_script(mut self, root: Option<&Path>) -> Self {
        if let Some((position, file)) = self.script() {
            self.name_by_path(position, entry_point(file, root));
        }
        self
    }

    /// Names the program by its whole path, which need not be on the sandbox's own `PATH`, and lets
    /// it read its installation.
    pub(crate) fn with_its_executable(mut self, root: Option<&Path>) -> Self {
        if let Some(file) = self.executable(root) {
            self.name_by_path(0, entry_point(file, root));
        }
        self
    }

    fn name_by_path(&mut self, position: usize, file: PathBuf) {
        self.read.push(installation_of(&file));
        self.words.splice(position..=position, [file.into()]);
    }

    fn script(&self) -> Option<(usize, PathBuf)> {
        let mut arguments = self.words.iter().map(|word| self.in_cwd(word)).enumerate().skip(1);
        arguments.find(|(_, file)| is_script(file))
    }

    /// Unless its own `PATH` says otherwise, a program outside the root comes before one of the same
    /// name under it, which an agent could have planted there to get the server's grants and secrets.
    fn executable(&self, root: Option<&Path>) -> Option<PathBuf> {
        let name = self.words.first()?;
        if name.as_encoded_bytes().contains(&b'/') {
            return Some(self.in_cwd(name)).filter(|path| path.is_file());
        }
        let own_path = self.env.iter().rfind(|(variable, _)| variable == "PATH");
        let path = own_path.map(|(_, value)| value.clone()).or_else(|| std::env::var_os("PATH"))?;
        let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        let distrusted = Vec::from_iter(root.filter(|_| own_path.is_none()).map(Path::to_owned));
        let outside = sharedos_exec::Programs::on(&path, &distrusted).find(name);
        outside.or_else(|| sharedos_exec::find_in(name, folders).next())
    }

    fn in_cwd(&self, word: &OsStr) -> PathBuf {
        let cwd = self.cwd.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default();
        let mut path = PathBuf::new();
        for part in cwd.join(word).components() {
            match part {
                Component::ParentDir => _ = path.pop(),
                part => path.push(part),
            }
        }
        path
    }
}

fn is_script(file: &Path) -> bool {
    let is_named_so = file.extension().is_some_and(|it| SCRIPT_EXTENSIONS.iter().any(|e| it == *e));
    let starts_so = || {
        let mut start = [0; 2];
        File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    file.is_file() && (is_named_so || starts_so())
}

/// Follows a link such as `~/.local/bin/tool` into the package that it stands for. A link under the
/// root is not followed, since an agent may have made it. Nor is any other, since many programs go
/// by the name that they were started under.
fn entry_point(file: PathBuf, root: Option<&Path>) -> PathBuf {
    if root.is_some_and(|root| file.starts_with(root)) || package_of(&file).is_some() {
        return file;
    }
    file.canonicalize().ok().filter(|real| package_of(real).is_some()).unwrap_or(file)
}

fn installation_of(file: &Path) -> PathBuf {
    package_of(file).unwrap_or(file).to_owned()
}

/// The outermost `node_modules` above `file`, or the Python environment in whose `bin` it lies.
fn package_of(file: &Path) -> Option<&Path> {
    let node_modules = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let environment = || file.ancestors().nth(2).filter(|it| it.join("pyvenv.cfg").is_file());
    node_modules.or_else(environment)
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn an_installation_is_the_package_and_no_link_of_the_project_leads_to_one() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().canonicalize().unwrap().join(path);
        for file in
            ["lib/node_modules/a/cli.js", "venv/bin/tool", "venv/pyvenv.cfg", "s.py", "root/x"]
        {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
        }
        symlink(at("lib/node_modules/a/cli.js"), at("link")).unwrap();
        symlink(at("lib/node_modules/a/cli.js"), at("root/link")).unwrap();

        let of = |words: &[&str]| {
            Program::new(words.iter().map(|word| at(word))).installation(Some(&at("root")))
        };
        assert_eq!(of(&["link"]), [at("lib/node_modules")]);
        assert_eq!(of(&["venv/bin/tool", "s.py", "root/x"]), [at("venv"), at("s.py")]);
        assert_eq!(of(&["root/x", "venv/pyvenv.cfg", "root/../s.py"]), [at("root/x"), at("s.py")]);
        assert_eq!(of(&["root/link"]), [at("root/link")]);
    }
}
