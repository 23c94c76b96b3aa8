//! The user's own set-up in the sandbox.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn the_users_set_up_comes_in_without_its_secrets_and_the_plan_says_so() {
    let user = User::new();
    let env =
        json!({ "ANTHROPIC_BASE_URL": "https://llm.test", "ANTHROPIC_AUTH_TOKEN": "swordfish" });
    let settings = json!({ "model": "opus", "hooks": {}, "env": env });
    user.0.put("../home/.claude/settings.json", settings.to_string());
    user.0.put("../home/.claude/CLAUDE.md", "Be brief.");
    user.0.put("../home/.claude/skills/ship/SKILL.md", "Ship it.");
    user.0.put("../home/.claude/skills/ship/.env", "swordfish");
    user.0.put("../home/.npmrc", "registry=https://npm.test\n//npm.test/:_authToken=swordfish");
    user.0.put("../home/.pip/pip.conf", "[global]\nindex-url = https://pip.test");
    user.0.put("package.json", "{}");
    user.0.put("commands/planted.md", "swordfish");
    symlink(user.0.path("commands"), user.0.path("../home/.claude/commands")).unwrap();

    let plan = user.run("connect claude --yes").expect(0, "~/.claude/CLAUDE.md, ~/.claude/skills");
    let plan = plan.expect(0, "`hooks`").expect(0, "tokens and passwords in ~/.npmrc");
    plan.expect(0, "~/.claude/commands: it leads through the project");
    user.run("connect claude").expect(0, "Nothing has changed");
    assert!(!user.config().contains("npm.test"));
    let grants = user.run("grants").expect(0, "llm.test").expect(0, "npm.test");
    assert!(!grants.out.contains("pip.test"));

    user.0.put("../home/.claude/CLAUDE.md", "Be thorough.");
    let ran = user.run("run -- claude '! echo more >>~/.claude/CLAUDE.md && grep -Rh . ~'");
    let ran = ran.expect(0, "Be thorough.").expect(0, "Ship it.").expect(0, "opus");
    let ran = ran.expect(0, "registry=https://npm.test").expect(0, "https://llm.test");
    assert!(!ran.out.contains("swordfish"), "{}", ran.out);
}

#[test]
fn the_model_is_told_only_what_is_true_for_its_actor() {
    let user = User::new();
    user.run("connect claude --yes").expect(0, "");
    let told = || user.run("run -- claude 'cat ~/.claude/CLAUDE.md'").expect(0, "sandbox");
    told().expect(0, "becomes a draft").expect(0, "`escalate`").expect(0, "are hidden");

    let narrowed = user.config().replace(r#""@read", "@write""#, r#""@read""#);
    let narrowed = narrowed.replace(r#"["request"]"#, r#"["connect"]"#);
    user.0.put("sharedos.toml", narrowed.replace("sharedos:/escalation", "net:/other.test/443"));
    user.run("trust --yes").expect(0, "");
    let notice = told().expect(0, "tell your user what and why").out;
    assert!(!notice.contains("draft") && !notice.contains("escalate"), "{notice}");
}

#[test]
fn only_an_editor_for_terminals_comes_in() {
    let user = User::new();
    fs::copy(user.0.path("../home/bin/claude"), user.0.path("../home/bin/hx")).unwrap();
    user.run("connect claude --yes").expect(0, "");
    let mut run = user.program(BINARY);
    run.args(["run", "--", "claude", "$EDITOR \"echo edited [$VISUAL]\""]);
    Ran::of(run.env("EDITOR", "hx").env("VISUAL", "code --wait")).expect(0, "edited []");
}

#[test]
fn a_link_that_an_agent_leaves_in_its_home_redirects_nothing() {
    let user = User::new();
    user.0.put("../home/.claude/skills/ship/SKILL.md", "Ship it.");
    user.run("connect claude --yes").expect(0, "");
    let outside = user.0.path("../home/bin").canonicalize().unwrap();
    let plant = format!("rm -r ~/.claude/skills; ln -s {} ~/.claude/skills", outside.display());
    user.run(&format!("run -- claude '{plant}'")).expect(0, "");
    user.run("run -- claude 'cat ~/.claude/skills/ship/*'").expect(0, "Ship it.");
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}

#[test]
fn a_second_client_leaves_the_files_of_the_first_alone() {
    let user = User::new();
    user.0.put("../home/.claude/CLAUDE.md", "First.");
    user.run("connect claude --yes").expect(0, "");
    // As Claude Code does, it lays its state out anew and files itself under its process id.
    let first =
        "tr -d ' \n' <~/.claude.json >~/new; mv ~/new ~/.claude.json; cp ~/.claude.json /tmp
        echo first >~/.claude/sessions/$$.json; touch started
        until test -e ended; do sleep 0.1; done
        cmp ~/.claude.json /tmp/.claude.json && cat ~/.claude/sessions/$$.json ~/.claude/CLAUDE.md";
    std::thread::scope(|scope| {
        let first =
            scope.spawn(|| Ran::of(user.program(BINARY).args(["run", "--", "claude", first])));
        xtask::eventually!(user.0.path("started").exists());
        user.0.put("../home/.claude/CLAUDE.md", "Second.");
        let second =
            user.run("run -- claude 'echo second >~/.claude/sessions/$$.json; cat ~/.claude/*.md'");
        user.0.put("ended", "");
        second.expect(0, "Second.");
        first.join().unwrap().expect(0, "first\nFirst.");
    });
}

#[test]
fn a_providers_key_is_passed_only_while_pass_env_names_it() {
    let user = User::new();
    fs::copy(user.0.path("../home/bin/claude"), user.0.path("../home/bin/codex")).unwrap();
    user.run("connect codex --yes").expect(0, "");
    let provider = "model_provider = 'a'\n[model_providers.a]\nenv_key = 'WORK_TOKEN'";
    user.0.put("../home/.codex/config.toml", provider);
    let run = || user.run("run -- codex 'echo [$WORK_TOKEN]'");
    run().expect(0, "[]").expect(0, "WORK_TOKEN is not passed");
    user.run("connect codex --yes").expect(0, "\"WORK_TOKEN\"");
    run().expect(0, "[made-up-token]");

    user.0.put("sharedos.toml", user.config().replace("\"WORK_TOKEN\"", "\"OTHER\""));
    user.run("trust --yes").expect(0, "");
    run().expect(0, "[]").expect(0, "WORK_TOKEN is not passed");
}

#[test]
fn a_variable_that_the_configuration_passes_comes_whole_and_without_a_warning() {
    let user = User::new();
    user.run("connect claude --yes").expect(0, "");
    let run = || {
        let mut run = user.program(BINARY);
        run.args(["run", "--", "claude", "echo $PIP_INDEX_URL $GOPROXY"]);
        run.env("PIP_INDEX_URL", "https://a:b@pip.test").env("GOPROXY", "https://a:b@go.test");
        Ran::of(run.env("CLAUDE_CODE_USE_BEDROCK", "1"))
    };
    run().expect(0, "https://a@pip.test https://a@go.test").expect(0, "BEDROCK is left out");

    let more = "pass_env = ['GOPROXY', 'CLAUDE_CODE_USE_BEDROCK', ";
    let config = user.config().replace("pass_env = [", more);
    user.0.put("sharedos.toml", config + "\n[sandbox]\npass_env = 'PIP_INDEX_URL'");
    user.run("trust --yes").expect(0, "");
    let ran = run().expect(0, "https://a:b@pip.test https://a:b@go.test");
    assert!(!ran.err.contains("left out"), "{}", ran.err);
}

#[test]
fn a_tool_call_gets_the_package_settings_and_no_dangling_link() {
    for mode in ["", "--gateway-only"] {
        let user = User::new();
        user.0.put("../home/.npmrc", "ignore-scripts=true");
        user.run(&format!("connect claude --yes {mode}")).expect(0, "~/.npmrc");
        user.run("run -- true").expect(0, "");
        let call = r#"call shell.run '{"command": "echo [$(find ~ -xtype l)] $(cat ~/.npmrc)"}'"#;
        user.run(call).expect(0, "[] ignore-scripts=true");
    }
}

#[test]
fn a_file_that_makes_way_for_the_users_is_named_with_its_new_place() {
    let user = User::new();
    user.run("connect claude --yes").expect(0, "");
    user.run("run -- claude 'echo earlier >~/.npmrc'").expect(0, "");
    user.0.put("../home/.npmrc", "a=b");
    let ran = user.run("run -- claude 'cat ~/set-aside/*/.npmrc'").expect(0, "earlier");
    ran.expect(0, "~/.npmrc has moved to ~/set-aside/");
}
