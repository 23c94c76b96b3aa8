//! Whether this machine can confine a process, and what is left out where it cannot.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use crate::cargo::{Cargo, root};
use crate::peers;

/// The feature of each crate that has tests which confine a process.
const FEATURE: &str = "confinement";

/// What keeps this machine from confining a process, with the remedy, if anything does.
pub(crate) fn obstacle(cargo: &Cargo) -> io::Result<Option<String>> {
    let output = cargo.example("diagnose").stderr(Stdio::inherit()).output()?;
    if output.status.success() {
        return Ok(None);
    }
    match String::from_utf8_lossy(&output.stdout).trim() {
        "" => Err(io::Error::other(format!("the example `diagnose` failed ({})", output.status))),
        diagnosis => Ok(Some(diagnosis.to_owned())),
    }
}

/// Makes this machine fit to confine a process, or fails with what would be left out.
pub(crate) fn require(cargo: &Cargo) -> io::Result<()> {
    peers::install_bubblewrap();
    match obstacle(cargo)? {
        Some(obstacle) => Err(io::Error::other(left_out(&obstacle)?)),
        None => Ok(()),
    }
}

/// Names the row and the tests that cannot run, and why.
pub(crate) fn left_out(obstacle: &str) -> io::Result<String> {
    let mut lines = vec![
        "This machine cannot confine a process.".to_owned(),
        obstacle.to_owned(),
        "So these cannot run:".to_owned(),
        "  the conformance row `confined-tool-process`".to_owned(),
    ];
    for file in rust_files(&root().join("crates"))? {
        let name = file.strip_prefix(root()).unwrap_or(&file).display();
        for item in gated_items(&fs::read_to_string(&file)?) {
            lines.push(format!("  {name}: {item}"));
        }
    }
    Ok(lines.join("\n"))
}

/// All the other features of the workspace, as `--features` takes them.
pub(crate) fn other_features() -> io::Result<String> {
    let mut features = Vec::new();
    for entry in fs::read_dir(root().join("crates"))? {
        let entry = entry?;
        let Ok(manifest) = fs::read_to_string(entry.path().join("Cargo.toml")) else { continue };
        for feature in features_in(&manifest).filter(|feature| *feature != FEATURE) {
            features.push(format!("{}/{feature}", entry.file_name().display()));
        }
    }
    Ok(features.join(","))
}

fn features_in(manifest: &str) -> impl Iterator<Item = &str> {
    let from_the_table = manifest.lines().skip_while(|line| *line != "[features]").skip(1);
    let table = from_the_table.take_while(|line| !line.starts_with('['));
    table.filter(|line| !line.starts_with('#')).filter_map(|line| Some(line.split_once(" = ")?.0))
}

/// The modules and functions of a source file that only the feature turns on.
fn gated_items(source: &str) -> Vec<&str> {
    let condition = format!("feature = \"{FEATURE}\"");
    let mut items = Vec::new();
    let mut is_gated = false;
    for line in source.lines().map(str::trim) {
        let is_gate = line.contains(&condition) && !line.contains(&format!("not({condition}"));
        if is_gate && line.starts_with("#![cfg(") {
            return vec!["every test"];
        }
        if line.starts_with("#[") || line.starts_with("//") {
            is_gated |= is_gate && line.starts_with("#[cfg(");
        } else if std::mem::take(&mut is_gated) && (line.contains("mod ") || line.contains("fn ")) {
            items.extend(line.split(['(', ';', '{']).next().map(str::trim));
        }
    }
    items
}

fn rust_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            files.extend(rust_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_feature_is_turned_off() {
        let features = other_features().unwrap();
        let features: Vec<_> = features.split(',').collect();
        for kept in ["sharedos-cli/peers", "sharedos-mcp/http", "sharedos-store/postgres"] {
            assert!(features.contains(&kept), "{features:?}");
        }
        assert!(!features.iter().any(|feature| feature.contains(FEATURE)), "{features:?}");
    }

    #[test]
    fn gated_tests_are_named_and_others_are_not() {
        let source = r#"
            #[cfg(feature = "confinement")]
            mod shell;
            mod grants;
            #[cfg(all(test, feature = "confinement"))]
            #[test]
            fn confines() {}
            #[cfg(not(feature = "confinement"))]
            fn diagnoses() {}
        "#;
        assert_eq!(gated_items(source), ["mod shell", "fn confines"]);

        let notice = left_out("FUSE: there is none").unwrap();
        assert!(notice.contains("FUSE: there is none"), "{notice}");
        assert!(notice.contains("sharedos-sandbox/tests/conformance.rs: every test"), "{notice}");
    }
}
