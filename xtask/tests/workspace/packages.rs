//! The Python and npm packages keep in step with the workspace.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::Value;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn read(path: &str) -> String {
    fs::read_to_string(crate::root().join(path)).unwrap()
}

#[test]
fn the_python_package_has_the_workspaces_version() {
    let project = read("packages/python/pyproject.toml");
    // maturin takes a dynamic version from the crate.
    for wanted in [r#"dynamic = ["version"]"#, &format!(r#""sharedos-bin=={VERSION}""#)] {
        assert!(project.contains(wanted), "write {wanted} in packages/python/pyproject.toml");
    }
    assert!(read("packages/python/Cargo.toml").contains("\nversion.workspace = true"));
}

#[test]
fn the_npm_package_has_the_workspaces_version() {
    for file in ["packages/node/package.json", "packages/node/package-lock.json"] {
        let manifest: Value = serde_json::from_str(&read(file)).unwrap();
        assert_eq!(manifest["version"], VERSION, "run `npm version {VERSION}` beside {file}");
    }
}

/// Each crate that the tests are built from, with its features.
fn crates(options: &[&str]) -> BTreeSet<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--all-features", "--prefix=none", "--format={p} [{f}]"])
        .args(options)
        .current_dir(crate::root())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().map(|line| line.trim_end_matches(" (*)").to_owned()).collect()
}

/// Tasks and tests run examples without `--workspace`, and one other feature would have much of
/// the workspace compiled a second time.
#[test]
fn the_packages_turn_on_no_feature_of_a_shared_dependency() {
    let (all, default) = (crates(&["--workspace"]), crates(&[]));
    let changed: Vec<_> = default.difference(&all).collect();
    assert!(
        changed.is_empty(),
        "the packages add features to {changed:?}; ask for those in xtask's dev-dependencies too"
    );
}
