//! The packages as a user gets them: outside the checkout, with no index and no Rust.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs, io};

use super::native::link;
use super::node::{self, Node};
use crate::cargo::{execute, printed, root};

/// Installs the packages of `folder`, and runs each guide's first example and each command.
pub(super) fn check(node: &Node, folder: &Path) -> io::Result<()> {
    let place = env::temp_dir().join(format!("sharedos-installed-{}", process::id()));
    fs::create_dir(&place)?;
    let outcome = check_python(node, folder, &place.join("python")).and(check_node(
        node,
        folder,
        &place.join("node"),
    ));
    fs::remove_dir_all(&place)?;
    outcome
}

fn check_python(node: &Node, folder: &Path, place: &Path) -> io::Result<()> {
    let python = with_pip(node, folder, place)?;
    fs::write(place.join("example.py"), first_example("docs/guides/python.md", &["python"])?)?;
    execute(as_user(node, &python, place).arg("example.py"))?;
    check_command(node, &python.with_file_name("sharedos"), place)
}

fn check_node(node: &Node, folder: &Path, place: &Path) -> io::Result<()> {
    with_npm(node, folder, place)?;
    let example = first_example("docs/guides/typescript.md", &["ts", "typescript"])?;
    fs::write(place.join("example.ts"), example)?;
    execute(as_user(node, &node.program(), place).arg("example.ts"))?;
    check_command(node, &place.join("node_modules/.bin/sharedos"), place)
}

fn check_command(node: &Node, command: &Path, place: &Path) -> io::Result<()> {
    let project = place.join("project");
    fs::create_dir(&project)?;
    let sharedos = || {
        let mut sharedos = as_user(node, command, &project);
        sharedos.env("HOME", place.join("home")).env("XDG_STATE_HOME", place.join("state"));
        sharedos.env_remove("SHAREDOS_CONFIG").env_remove("SHAREDOS_STORE");
        sharedos
    };
    let version = printed(sharedos().arg("--version"))?;
    if !version.starts_with(concat!("sharedos ", env!("CARGO_PKG_VERSION"))) {
        return Err(io::Error::other(format!("{command:?} gave the version {version:?}")));
    }
    execute(sharedos().arg("init"))?;
    if !project.join("sharedos.toml").exists() {
        return Err(io::Error::other(format!("`init` of {command:?} wrote no sharedos.toml")));
    }
    Ok(())
}

/// Installs the wheels in a new virtual environment in `place`, and returns its interpreter.
pub(super) fn with_pip(node: &Node, folder: &Path, place: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(place)?;
    execute(Command::new("python3").args(["-m", "venv"]).arg(place.join("venv")))?;
    let mut pip = as_user(node, &place.join("venv/bin/pip"), place);
    pip.args(["install", "-q", "--isolated", "--disable-pip-version-check", "--no-index"]);
    execute(pip.arg("--find-links").arg(folder).arg("sharedos"))?;
    Ok(place.join("venv/bin/python"))
}

/// Installs the tarballs in a new npm project in `place`, with zod for a tool's input.
pub(super) fn with_npm(node: &Node, folder: &Path, place: &Path) -> io::Result<()> {
    fs::create_dir_all(place)?;
    fs::write(place.join("package.json"), r#"{ "private": true, "type": "module" }"#)?;
    let mut npm = as_user(node, Path::new("npm"), place);
    npm.args(["install", "--offline", "--ignore-scripts", "--no-audit", "--no-fund"]);
    // An empty cache, so that nothing else can be installed, and no build piles up in the user's.
    npm.arg("--cache").arg(place.join("cache"));
    for entry in fs::read_dir(folder)? {
        let file = entry?.path();
        npm.args(file.extension().is_some_and(|it| it == "tgz").then_some(&file));
    }
    execute(&mut npm)?;
    link(&node::sources().join("node_modules/zod"), &place.join("node_modules/zod"))
}

/// `program` in `place`, where it finds neither cargo nor the checkout.
fn as_user(node: &Node, program: &Path, place: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(place).env("PATH", node.path_with(|folder| !folder.join("cargo").exists()));
    command.env_remove("CARGO").env_remove("PYTHONPATH").env_remove("NODE_PATH");
    command
}

fn first_example(page: &str, labels: &[&str]) -> io::Result<String> {
    let text = fs::read_to_string(root().join(page))
        .map_err(|error| io::Error::other(format!("{page}: {error}")))?;
    first_block(&text, labels).map(str::to_owned).ok_or_else(|| {
        io::Error::other(format!("{page} has no example; label one {}", labels.join(" or ")))
    })
}

fn first_block<'a>(page: &'a str, labels: &[&str]) -> Option<&'a str> {
    let mut blocks = page.split("\n```").skip(1).step_by(2).filter_map(|it| it.split_once('\n'));
    blocks.find(|(label, _)| labels.contains(label)).map(|(_, code)| code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_the_first_block_in_its_language() {
        let page = "# Guide\n```sh\npip\n```\n\n```python\na\nb\n```\n\n```python\nc\n```\n";
        assert_eq!(first_block(page, &["python"]), Some("a\nb"));
        assert_eq!(first_block(page, &["ts"]), None);
    }
}
