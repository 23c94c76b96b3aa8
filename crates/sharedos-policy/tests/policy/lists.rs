use super::*;

/// `refused` and `allowed` are paths with space between them. Each is tried at two depths.
fn check(list: &str, refused: &str, allowed: &str) {
    let rules = compile(rule().resources([list]));
    let mut wrong = Vec::new();
    for (paths, expected) in [(refused, true), (allowed, false)] {
        for path in paths.split_whitespace() {
            for resource in [format!("files:/{path}"), format!("files:/apps/web/{path}")] {
                if (Ask { resource: &resource, ..READ }).denied(&rules) != expected {
                    wrong.push(resource);
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{list} is wrong about {wrong:#?}");
}

#[test]
fn secrets() {
    let refused = "
        .env .ENV .env.local .env.production .env~ .env-prod .env_backup .env.swp #.env# prod.env
        prod.env.bak .envrc .envrc.local .flaskenv .dev.vars .Renviron .env.example.local
        server.pem tls.key tls.key.bak AuthKey_1.p8 a.p12 a.pfx a.jks release.keystore a.ppk a.kdbx
        config/master.key id_rsa id_ed25519_sk ssh_host_rsa_key .ssh/config .gnupg/pubring.kbx
        terraform.tfstate terraform.tfstate.backup terraform.tfvars a.auto.tfvars.json .terraformrc
        .docker/key.json id_rsa.bak
        .aws/credentials .azure/msal_token_cache.json .kube/config kubeconfig .docker/config.json
        .config/gcloud/credentials.db .config/gh/hosts.yml .config/sops/age/keys.txt .vault-token
        credentials.json service-account.json serviceAccountKey.json client_secret_1.json
        app-firebase-adminsdk-1.json ana_accessKeys.csv .s3cfg .boto .databrickscfg
        secrets.yaml config/secrets.yml .streamlit/secrets.toml .secrets/token wp-config.php
        local.settings.json android/key.properties .htpasswd
        .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .git-credentials .cargo/credentials.toml
        .gem/credentials .m2/settings.xml .gradle/gradle.properties .composer/auth.json
        .codex/auth.json .claude/.credentials.json .claude.json .gemini/oauth_creds.json
        .local/share/opencode/auth.json .cache/huggingface/token .vscode/sftp.json .zsh_history
        .sharedos/state.db .local/state/sharedos/a
        .git/git-crypt/keys/default .git/modules/libs/a/git-crypt/keys/default
        .git/worktrees/x/git-crypt/keys/default .git/worktrees/x/modules/a/git-crypt/keys/default

        .env.example/secret .env.example/.env .env.local/.env.example cacert.pem/private
        .ssh/node_modules/a/key .ssh/cacert.pem .secrets/node_modules/a/b node_modules/.env
        node_modules/a/.ssh/key .claude/worktrees/x/.env";
    let allowed = "
        .env.example .env.sample .env.template .env.dist .env.local.example example.env
        .envrc.example terraform.tfvars.example main.tf config/credentials.yml.enc .secrets.baseline
        secrets.py credentials.ts key.rs environment.ts env.d.ts env.py src/secrets/mod.rs
        src/credentials/index.ts src/key/a.js keys.json locales/en/auth.json tokens.json
        .git-crypt/keys/default/0/a.gpg .git/refs/heads/git-crypt .git/modules/git-crypt/HEAD
        src/id_rsa.rs id_rsa_test.go service_account_schema.json
        server.crt gradle.properties .docker/Dockerfile .venv/pyvenv.cfg env/bin/python
        .venv/lib/python3.11/site-packages/pip/_vendor/certifi/cacert.pem vendor/a/cacert.pem
        .venv/lib/python3.11/site-packages/grpc/_cython/_credentials/roots.pem
        node_modules/a/test/key.pem node_modules/a/.env node_modules/@a/b/.npmrc
        node_modules/.pnpm/a@1.0.0/node_modules/a/test.key .claude/worktrees/x/.env.example";
    check("@secrets", refused, allowed);
}

#[test]
fn agent_settings() {
    let refused = "
        sharedos.toml .mcp.json .claude.json .claude .claude/settings.json .claude/hooks/a.sh
        .claude/settings.local.json .codex/config.toml .cursor/mcp.json .cursor/hooks.json
        .gemini/settings.json opencode.json opencode.jsonc .opencode/plugin/a.ts .roo/mcp.json
        .vscode/mcp.json .vscode/settings.json .zed/settings.json .aider.conf.yml .continue/a.yaml
        .kiro/settings/mcp.json .windsurf/hooks.json .github/hooks/a.json a.code-workspace
        .devcontainer/devcontainer.json .devcontainer.json .github/workflows/copilot-setup-steps.yml

        .claude/worktrees/x/.claude .claude/worktrees/x/.claude/settings.json
        .claude/worktrees/x/.mcp.json .claude/worktrees/x/sharedos.toml .claude/worktrees2/a
        .claude/commands/.claude/worktrees/a.md .claude/node_modules/a/b node_modules/a/sharedos.toml";
    let allowed = "
        CLAUDE.md AGENTS.md src/cursor.rs src/mcp.ts config/settings.json .github/CODEOWNERS
        .claude/worktrees .claude/worktrees/x/src/main.rs node_modules/a/.claude/settings.local.json
        .claude/worktrees/x/node_modules/a/.claude/settings.json node_modules/a/.vscode/settings.json";
    check("@agent-settings", refused, allowed);
}

#[test]
fn automation() {
    let refused = "
        .github/workflows/ci.yml .github/actions/a/action.yml .gitlab-ci.yml .circleci/config.yml
        .travis.yml Jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml .buildkite/pipeline.yml
        .forgejo/workflows/a.yml cloudbuild.yaml .vscode/tasks.json .idea/workspace.xml
        .devcontainer/devcontainer.json .nvim.lua .dir-locals.el mise.toml .envrc .bashrc
        .cargo/config.toml .yarnrc.yml .pnpmfile.cjs .config/fish/config.fish .pnpmfile.mjs
        .mise.toml mise.local.toml mise.ci.toml .mise.ci.local.toml .rtx.toml .miserc.toml
        .config/mise.toml .config/mise/conf.d/a.toml .mise/config.toml mise/config.ci.toml
        mise/conf.d/a.toml mise/tasks/build mise-tasks/build .mise-tasks/build
        .husky/pre-commit .githooks/pre-push .pre-commit-config.yaml lefthook.yml .lintstagedrc.json

        .github/actions/a/node_modules/b/index.js .husky/vendor/a/b/c
        .claude/worktrees/x/.github/workflows/ci.yml";
    let allowed = "
        package.json Makefile Dockerfile .editorconfig .gitignore src/workflows/a.yml src/hooks/a.ts
        .github .github/ISSUE_TEMPLATE/bug.md node_modules/a/.github/workflows/ci.yml
        node_modules/a/.travis.yml node_modules/@a/b/.husky/pre-commit
        vendor/github.com/a/b/.travis.yml promise.toml mise/src/main.rs";
    check("@automation", refused, allowed);
}

#[test]
fn git_programs() {
    let refused = "
        .git .GIT node_modules/a/b/.git node_modules/a/b/.git/hooks/pre-commit .gitmodules
        .git/config .git/config.lock .git/config.worktree .git/hooks .git/hooks/pre-commit
        .git/commondir .git/gitdir .git/info/attributes .git/objects/info/alternates
        .git/rebase-merge/git-rebase-todo .git/rebase-merge/strategy .git/sequencer/opts
        .git/remotes/origin .git/info .git/objects .git/objects/info .git/modules .git/worktrees
        .git/worktrees/w .git/worktrees/w/commondir .git/worktrees/w/gitdir
        .git/worktrees/w/config.worktree .git/worktrees/w/rebase-merge/git-rebase-todo
        .git/modules/a .git/modules/a/config .git/modules/libs/a/hooks/pre-commit
        .git/modules/a/modules/b/config .git/modules/a/worktrees/w/commondir
        .git/modules/a/objects/info/alternates .git/worktrees/w/modules/a
        .git/worktrees/w/modules/a/config .git/modules/refs/heads/config

        .git/refs/heads/.git .git/refs/heads/.git/config .git/hooks/refs/heads/a
        .git/worktrees/refs/config.worktree .claude/worktrees/x/.git";
    let allowed = "
        .gitignore .gitattributes .github/a config hooks/a a.git/x node_modules/a/.gitmodules
        .git/index .git/index.lock .git/index.stash.7.lock .git/HEAD .git/HEAD.lock .git/ORIG_HEAD
        .git/COMMIT_EDITMSG .git/AUTO_MERGE.lock .git/MERGE_MSG .git/packed-refs.new .git/gc.pid
        .git/objects/ab .git/objects/ab/tmp_obj_1 .git/objects/info/commit-graph .git/info/refs
        .git/logs/HEAD .git/refs/stash.lock .git/rebase-apply/next .git/reftable/tables.list
        .git/refs/heads/config .git/refs/heads/hooks/x .git/refs/tags/config.1
        .git/logs/refs/heads/config .git/refs/remotes/origin/gitdir .git/refs/heads/modules/a/config
        .git/worktrees/w/index.lock .git/worktrees/w/logs/HEAD .git/worktrees/config/HEAD
        .git/modules/a/index .git/modules/libs/a/objects/ab/c .git/modules/a/refs/heads/config
        .git/modules/libs/a/logs/refs/heads/hooks/x .git/worktrees/w/modules/a/refs/tags/config";
    check("@git-programs", refused, allowed);
}

#[test]
fn the_version_covers_what_a_list_holds() {
    let of_text_alone =
        |rule: &DenyRule| Digest::of_bytes(Digest::of_json(rule).unwrap().to_string()).to_string();
    let (plain, listed) = (rule().resources(["files:/a"]), rule().resources(["@secrets"]));
    assert_eq!(compile(plain.clone()).version(), of_text_alone(&plain));
    assert_ne!(compile(listed.clone()).version(), of_text_alone(&listed));
}
