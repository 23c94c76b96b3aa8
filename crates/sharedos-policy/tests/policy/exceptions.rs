use super::*;

fn exempting(refused: &str, exempt: &str) -> DenyRules {
    let refusing = rule().resources([format!("files:{refused}")]);
    compile(refusing.except_resources([format!("files:{exempt}")]))
}

#[track_caller]
fn check(ask: Ask<'_>, rules: &DenyRules, denied: &[&str], allowed: &[&str]) {
    let denies = |path| Ask { resource: &format!("files:{path}"), ..ask }.denied(rules);
    denied.iter().for_each(|path| assert!(denies(path), "allowed {path}"));
    allowed.iter().for_each(|path| assert!(!denies(path), "denied {path}"));
}

#[test]
fn a_spelt_out_path_is_exempt_with_its_contents() {
    check(READ, &exempting("/", "/docs"), &["/", "/docs2", "/a/docs"], &["/docs", "/DOCS/a/b"]);
    check(READ, &exempting("/**/*.pem", "/tests"), &["/a.pem"], &["/tests/keys/a.pem"]);
}

#[test]
fn a_wildcard_exempts_contents_only_if_it_asks_for_them() {
    let example = exempting("/**/.env.*", "/**/.env.example");
    check(READ, &example, &["/.env.example/secret", "/.env.example2"], &["/a/.env.example"]);
    check(READ, &exempting("/", "/**/*.md"), &["/a.md/run.sh"], &["/a/b.md"]);
    check(READ, &exempting("/", "/*/docs/**"), &["/a", "/a/src"], &["/a/docs", "/a/docs/b"]);
}

#[test]
fn a_name_exempt_anywhere_does_not_open_a_folder_refused_anywhere() {
    let modules = exempting("/**/.ssh", "/**/node_modules/**");
    check(READ, &modules, &["/.ssh/node_modules/key"], &["/node_modules/a/.ssh/key"]);
    check(READ, &exempting("/**/.ssh", "/**/.ssh/*.pub"), &["/.ssh/a"], &["/me/.ssh/a.pub"]);
}

#[test]
fn a_subtree_is_exempt_only_whole() {
    let subtree = Ask { extent: Extent::Subtree, ..READ };
    check(subtree, &exempting("/**/.env", "/docs"), &["/", "/src"], &["/docs", "/docs/a"]);
    check(subtree, &exempting("/", "/**/*.md"), &["/a.md"], &[]);
    check(subtree, &exempting("/", "/docs/*/**"), &["/docs"], &["/docs/a"]);
}

#[test]
fn discovery_is_exempt_above_an_exception() {
    let discovery = Ask { extent: Extent::EachEntry, phase: Phase::Discovery, ..READ };
    let rules = exempting("/", "/a/docs");
    check(discovery, &rules, &["/b", "/a/src"], &["/", "/a", "/a/docs/b"]);
    check(Ask { extent: Extent::Exact, ..discovery }, &rules, &["/a"], &["/a/docs"]);
    check(Ask { extent: Extent::EachEntry, ..READ }, &rules, &["/a"], &["/a/docs"]);
}

#[test]
fn an_exception_holds_for_its_own_rule_and_the_lists_in_it() {
    let secrets = rule().resources(["@secrets"]).except_resources(["files:/tests"]);
    let keys = DenyRule::new("keys").resources(["files:/**/*.key"]);
    let rules = DenyRules::new([secrets, keys]).unwrap();
    check(READ, &rules, &["/.env", "/tests/a.key"], &["/tests/.env"]);
}

#[test]
fn a_lists_exceptions_do_not_weaken_the_patterns_beside_it() {
    let rules = compile(rule().resources(["@secrets", "files:/**/.env.example"]));
    check(READ, &rules, &["/.env.example"], &["/.env.sample"]);
}

#[test]
fn alone_it_refuses_all_else() {
    let rules = compile(rule().except_resources(["files:/docs"]));
    check(READ, &rules, &["/src"], &["/docs/a"]);
    assert!(Ask { resource: "notes:/docs", ..READ }.denied(&rules));
}
