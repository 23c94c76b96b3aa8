//! No two modules of a crate import each other, and the kernel's folders follow the way of a call.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// For each top-level module, the others that it names after `crate::`.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

fn imports(source: &Path) -> Imports {
    let mut imports = Imports::new();
    for file in rust_files(source) {
        let first = file.strip_prefix(source).unwrap().iter().next().unwrap();
        let module = first.to_str().unwrap().trim_end_matches(".rs");
        let text = fs::read_to_string(&file).unwrap();
        let code: String = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
        let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_';
        for rest in code.split("crate::").skip(1) {
            let names: Vec<_> = match rest.strip_prefix('{') {
                Some(list) => list.split('}').next().unwrap().split(',').collect(),
                None => vec![rest],
            };
            let names =
                names.iter().filter_map(|it| it.trim().split(|c| !is_part_of_name(c)).next());
            let others = names.filter(|name| *name != module).map(str::to_owned);
            imports.entry(module.to_owned()).or_default().extend(others);
        }
    }
    imports
}

/// The modules that are in a circle, or import from one.
fn entangled(mut imports: Imports) -> Vec<String> {
    loop {
        let remaining: BTreeSet<_> = imports.keys().cloned().collect();
        imports.retain(|_, imported| !imported.is_disjoint(&remaining));
        if imports.len() == remaining.len() {
            return remaining.into_iter().collect();
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    for entry in fs::read_dir(crate::root().join("crates")).unwrap() {
        let source = entry.unwrap().path().join("src");
        assert_eq!(entangled(imports(&source)), [""; 0], "in {source:?}");
    }
}

#[test]
fn a_circle_is_noticed() {
    let mut imports = imports(&crate::root().join("crates/sharedos-kernel/src"));
    imports.get_mut("authority").unwrap().insert("operations".to_owned());
    assert!(entangled(imports).contains(&"pipeline".to_owned()));
}

#[test]
fn each_folder_of_the_kernel_imports_only_from_those_before_it() {
    let imports = imports(&crate::root().join("crates/sharedos-kernel/src"));
    let order = ["authority", "decide", "pipeline", "operations", "kernel", "builder"];
    for (position, module) in order.iter().enumerate() {
        for later in &order[position..] {
            assert!(!imports[*module].contains(*later), "{module} imports {later}");
        }
    }
}
