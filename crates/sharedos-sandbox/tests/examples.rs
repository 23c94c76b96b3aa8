//! The examples do what they say.
#![cfg(all(target_os = "linux", feature = "confinement"))]
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

use std::process::Command;

use serde_json::{Value, json};

#[test]
fn the_shell_reads_one_file_and_is_refused_the_other() {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these, and would run again.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo.args(["run", "--all-features", "--example", "shell"]);
    let output = cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let printed = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let results: Vec<Value> = printed.map(Result::unwrap).collect();
    assert_eq!(results[0]["stdout"], "Ship on Friday.", "{results:#?}");
    assert_eq!(results[0]["refused"], json!([]));
    assert_eq!(results[1]["stdout"], "");
    let need = json!({ "resource": "files:/salaries.txt", "actions": ["read"], "scope": "exact" });
    assert_eq!(results[1]["refused"], json!([need]));
}
