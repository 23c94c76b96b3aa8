//! No Rust in the manual goes untested.

use std::fs;
use std::path::PathBuf;

use xtask::TESTED_PAGES;

/// The label of each fenced block that rustdoc takes for Rust, as it does one with no label.
fn rust_blocks(page: &str) -> Vec<&str> {
    let fences = page.lines().filter_map(|line| line.trim().strip_prefix("```"));
    let is_rust = |label: &&str| {
        let first = label.split([',', ' ']).next().unwrap();
        ["", "rust", "rs", "ignore", "no_run", "compile_fail", "should_panic"].contains(&first)
    };
    fences.step_by(2).map(str::trim).filter(is_rust).collect()
}

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "docs/guides", "docs/reference"].map(|it| crate::root().join(it));
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn every_rust_block_is_a_doctest() {
    let root = crate::root();
    for path in pages() {
        let listed = TESTED_PAGES.iter().any(|page| root.join(page) == path);
        for label in rust_blocks(&fs::read_to_string(&path).unwrap()) {
            assert!(listed, "add {path:?} to `pages!` in xtask/src/lib.rs");
            let skipped = label.contains("ignore") || label.starts_with("rs");
            assert!(!skipped, "rustdoc skips the `{label}` block of {path:?}; label it `rust`");
        }
    }
}

#[test]
fn rust_is_told_from_other_languages() {
    let page = "```toml\n```\n```rust,no_run\n```\n```console\n```\n  ```\n  ```\n";
    assert_eq!(rust_blocks(page), ["rust,no_run", ""]);
}

#[test]
fn the_permission_model_explains_every_code() {
    let page =
        fs::read_to_string(crate::root().join("docs/reference/permission-model.md")).unwrap();
    for code in sharedos_ports::ReasonCode::ALL {
        assert!(page.contains(&format!("`{code}`")), "{code} is not explained");
    }
}

#[test]
fn the_readme_shows_the_quickstart_as_it_is() {
    let read = |path| fs::read_to_string(crate::root().join(path)).unwrap();
    let example = read("crates/sharedos-files/examples/quickstart.rs");
    assert!(read("README.md").contains(example.split_once("\n\n").unwrap().1));
}

#[test]
fn the_readme_shows_what_the_quickstart_prints() {
    let mut quickstart = std::process::Command::new(env!("CARGO"));
    let output = quickstart
        .args(["run", "--example", "quickstart"])
        .current_dir(crate::root())
        .output()
        .unwrap();
    let (printed, readme) = (
        String::from_utf8(output.stdout).unwrap(),
        fs::read_to_string(crate::root().join("README.md")).unwrap(),
    );
    let shown = readme.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    shown
        .split("…\n")
        .for_each(|part| assert!(printed.contains(part), "{part}\nis not in\n{printed}"));
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let target = link.split([')', '#']).next().unwrap();
            assert!(page.parent().unwrap().join(target).exists(), "{page:?} links to {target}");
        }
    }
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = fs::read_to_string(crate::root().join("README.md")).unwrap();
    for page in pages() {
        let path = page.strip_prefix(crate::root()).unwrap();
        let is_linked = readme.contains(&format!("]({})", path.display()));
        assert!(is_linked || !path.starts_with("docs"), "the README does not link to {path:?}");
    }
}
