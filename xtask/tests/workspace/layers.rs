//! Which of our crates may depend on which.

use std::process::Command;

use serde_json::{Value, json};

fn may_use(user: &str, used: &str) -> bool {
    match user {
        "sharedos-exec" | "sharedos-ports" => false,
        "sharedos-conformance"
        | "sharedos-kernel"
        | "sharedos-net"
        | "sharedos-policy"
        | "sharedos-store" => used == "sharedos-ports",
        "sharedos-files" => matches!(used, "sharedos-ports" | "sharedos-exec"),
        "sharedos-bindings" => matches!(used, "sharedos-ports" | "sharedos-net"),
        "sharedos-http" => matches!(used, "sharedos-ports" | "sharedos-kernel"),
        "sharedos-mcp" => matches!(
            used,
            "sharedos-ports" | "sharedos-kernel" | "sharedos-exec" | "sharedos-bindings"
        ),
        "sharedos-sandbox" => {
            matches!(
                used,
                "sharedos-ports"
                    | "sharedos-kernel"
                    | "sharedos-files"
                    | "sharedos-exec"
                    | "sharedos-net"
            )
        }
        "sharedos-login" => {
            matches!(used, "sharedos-ports" | "sharedos-files" | "sharedos-net" | "sharedos-mcp")
        }
        "sharedos-admin" => matches!(
            used,
            "sharedos-ports" | "sharedos-kernel" | "sharedos-store" | "sharedos-files"
        ),
        "sharedos-clients" => matches!(used, "sharedos-ports" | "sharedos-files" | "sharedos-exec"),
        "sharedos-embed" => !matches!(
            used,
            "sharedos-host" | "sharedos-mcp" | "sharedos-server" | "sharedos-cli" | "xtask"
        ),
        "sharedos-node" | "sharedos-python" => used == "sharedos-embed",
        "sharedos-host" => !matches!(used, "sharedos-server" | "sharedos-cli" | "xtask"),
        "sharedos-server" => !matches!(used, "sharedos-cli" | "xtask"),
        "sharedos-cli" | "xtask" => used != "xtask",
        _ => panic!("say in `may_use` what {user} may depend on"),
    }
}

fn forbidden_dependencies(metadata: &Value) -> Vec<String> {
    let packages = metadata["packages"].as_array().unwrap();
    let mut found = Vec::new();
    for package in packages {
        let user = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = dependency["name"].as_str().unwrap();
            let ours = packages.iter().any(|package| package["name"] == used);
            if ours && dependency["kind"] != "dev" && !may_use(user, used) {
                found.push(format!("{user} -> {used}"));
            }
        }
    }
    found
}

fn metadata() -> Value {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps"])
        .current_dir(crate::root())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn each_crate_uses_only_what_it_may() {
    assert_eq!(forbidden_dependencies(&metadata()), [""; 0]);
}

#[test]
fn only_a_dev_dependency_may_cross_the_layers() {
    let mut metadata = metadata();
    for (kind, forbidden) in [(json!(null), true), (json!("build"), true), (json!("dev"), false)] {
        let packages = metadata["packages"].as_array_mut().unwrap();
        let store = packages.iter_mut().find(|package| package["name"] == "sharedos-store");
        store.unwrap()["dependencies"] = json!([{ "name": "sharedos-kernel", "kind": kind }]);
        let found = forbidden_dependencies(&metadata);
        assert_eq!(found == ["sharedos-store -> sharedos-kernel"], forbidden, "{kind}");
    }
}

/// The names of all crates that `package` is built from when it has only `feature`.
fn crates_behind(package: &str, feature: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--package", package, "--edges=normal", "--prefix=none"])
        .args(["--no-default-features", "--features", feature])
        .current_dir(crate::root())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn serving_mcp_pulls_in_no_http_client() {
    let serving = crates_behind("sharedos-mcp", "http");
    let relaying = crates_behind("sharedos-mcp", "upstream");
    for name in ["hyper", "reqwest", "rustix", "rustls"].map(String::from) {
        assert!(!serving.contains(&name), "serving pulls in {name}");
        assert!(relaying.contains(&name), "relaying no longer needs {name}");
    }
}

#[test]
fn the_ports_bring_no_validator_unless_asked() {
    let validator = "jsonschema".to_owned();
    assert!(!crates_behind("sharedos-ports", "").contains(&validator));
    assert!(crates_behind("sharedos-ports", "jsonschema").contains(&validator));
}
