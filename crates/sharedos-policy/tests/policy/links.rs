//! A symbolic link may not stand for a folder on the way to what a rule guards.

use crate::*;

#[track_caller]
fn check(rule: DenyRule, refused: &str, allowed: &str) {
    let rules = compile(rule);
    let is_denied = |path: &str, is_link| {
        let resource = &format!("files:/{path}");
        Ask { action: "create", resource, is_link, ..READ }.denied(&rules)
    };
    for path in refused.split_whitespace() {
        assert!(is_denied(path, true), "the link {path}");
        assert!(!is_denied(path, false), "the folder {path}");
    }
    for path in allowed.split_whitespace() {
        assert!(!is_denied(path, true), "the link {path}");
    }
}

#[test]
fn each_segment_that_a_pattern_goes_on_below_counts() {
    let guarding = |pattern| rule().resources([pattern]);
    check(guarding("files:/deploy/prod/keys"), "deploy Deploy deploy/prod", "a/deploy deploy/test");
    check(guarding("files:/apps/*/keys"), "apps apps/web", "apps/web/src");
    check(guarding("files:/deploy/**/prod"), "deploy deploy/eu deploy/eu/west", "src");
    check(guarding("files:/**/.docker/config.json"), ".docker a/.docker", "a a/b .docker/x");
    check(guarding("files:/**/.env"), "", "a a/b");
}

#[test]
fn a_rule_counts_whatever_its_actions_but_only_for_those_whom_it_binds() {
    let guarding = || rule().resources(["files:/deploy/prod"]);
    check(guarding().actions(["replace"]), "deploy", "deploy/prod");
    check(guarding().actions(["read"]), "deploy", "src");
    check(guarding().actors(["agent:other"]), "", "deploy");
    check(rule().actions(["delete"]), "", "deploy");
}

#[test]
fn an_exception_counts_if_it_exempts_all_that_is_below_the_link() {
    let guarding = || rule().resources(["files:/apps/*/keys"]);
    check(guarding().except_resources(["files:/apps/demo"]), "apps apps/web", "apps/demo");
    check(guarding().except_resources(["files:/apps/*"]), "apps/web", "");
    let twice = rule().resources(["files:/deploy/prod", "files:/**/prod"]);
    check(twice.except_resources(["files:/scratch"]), "deploy", "scratch");
}

#[test]
fn the_built_in_lists_guard_their_folders_and_let_package_managers_link() {
    check(
        rule().resources(["@secrets", "@agent-settings", "@automation", "@git-programs"]),
        ".docker .config .local .local/share .github .gitlab .cargo .m2 a/.docker .git/modules/a/b",
        "node_modules/.bin/tsc node_modules/library node_modules/@scope/library node_modules/opencode
        node_modules/.pnpm/a@1/node_modules/composer .venv/bin/python .venv/lib64 current docs/index.md
        .claude/worktrees/w/.venv/lib64 .claude/worktrees/w/node_modules/.bin/tsc",
    );
}
