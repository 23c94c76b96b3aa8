#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;
use crate::ClientHome;

const TOKEN: &str = "ghp_s3cr3ts3cr3ts3cr3ts3cr3t";
const VARIABLES: [(&str, &str); 2] = [("HOST", "h"), ("FEED_PAT", "s3cr3t")];

/// A folder with `home`, `project` and the sandbox's home in it.
struct Machine(TempDir);

impl Machine {
    fn with(files: &[(&str, &str)]) -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        for (file, text) in files {
            fs::write(machine.at(file), text.replace("TOKEN!", TOKEN)).unwrap();
        }
        machine
    }

    fn at(&self, path: &str) -> PathBuf {
        let path = self.0.path().canonicalize().unwrap().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn gather(&self, client: Client) -> Dotfiles {
        let user = User {
            home: ClientHome::plain(self.at("home")),
            variables: VARIABLES.map(|(name, value)| (name.into(), value.into())).into(),
            off_limits: vec![self.at("project")],
            is_secret: |path| path.iter().any(|name| name == ".ssh" || name == ".npmrc"),
        };
        let dotfiles = Dotfiles::gather(&[client], &user, "Ours.");
        let files: String = dotfiles.files.values().map(Contents::text).collect();
        let all = format!("{files} {dotfiles:?}");
        assert!(!all.contains("cr3t"), "{all}");
        dotfiles
    }

    /// Sets up the sandbox's home, in which the links lead straight to the snapshot.
    fn start(&self, client: Client) -> Snapshot {
        let dotfiles = self.gather(client);
        let mut snapshot = dotfiles.snapshot(&self.at("inside")).unwrap();
        let inside = Inside { snapshot: snapshot.path(), private: Path::new("/private") };
        dotfiles.install(&snapshot, inside, |_, _| ()).unwrap();
        snapshot.finish();
        snapshot
    }

    fn inside(&self, file: &str) -> String {
        fs::read_to_string(self.at("inside").join(file)).unwrap()
    }
}

#[test]
fn imports_are_written_out_once_and_not_from_code() {
    let machine = Machine::with(&[
        (
            "home/.claude/CLAUDE.md",
            "\u{feff}See @style.md, @ana\r\n`cat @no.md `\n```\n@no.md\n```",
        ),
        ("home/.claude/style.md", "Tabs. @~/more.md @CLAUDE.md @~/token.md"),
        ("home/.claude/no.md", "Never."),
        ("home/more.md", "More."),
        ("home/token.md", "TOKEN!"),
    ]);
    let _snapshot = machine.start(Client::Claude);
    assert_eq!(
        machine.inside(".claude/CLAUDE.md"),
        "See style.md, @ana\r\n`cat @no.md `\n```\n@no.md\n```\n\n\
         Contents of ~/.claude/style.md:\n\nTabs. ~/more.md CLAUDE.md ~/token.md\n\n\
         Contents of ~/more.md:\n\nMore.\n\nOurs."
    );
    assert_eq!(machine.gather(Client::Claude).left_out[0].reason, "it holds a token");
}

#[test]
fn links_are_followed_but_not_through_the_project_to_a_secret_or_in_a_circle() {
    let machine = Machine::with(&[
        ("dotfiles/good/SKILL.md", "Good."),
        ("project/skill/SKILL.md", "s3cr3t"),
        ("elsewhere/SKILL.md", "s3cr3t"),
        ("home/.ssh/config", "s3cr3t"),
    ]);
    for (link, target) in [
        ("home/.claude/skills/good", "dotfiles/good"),
        ("dotfiles/good/circle", "dotfiles"),
        ("home/.claude/skills/in", "project/skill"),
        ("project/out", "elsewhere"),
        ("home/.claude/skills/through", "project/out"),
        ("home/.claude/skills/all", "home"),
        ("home/.claude/CLAUDE.md", "home/.ssh/config"),
        ("home/.npmrc", "home/.ssh/config"),
    ] {
        symlink(machine.at(target), machine.at(link)).unwrap();
    }
    let dotfiles = machine.gather(Client::Claude);
    assert_eq!(dotfiles.left_out.len(), 6, "{:?}", dotfiles.left_out);
    let files = [".claude/CLAUDE.md", ".claude/skills/good/SKILL.md"].map(Path::new);
    assert!(dotfiles.files.keys().eq(files));
}

#[test]
fn package_settings_lose_their_secrets_and_the_machines_paths() {
    for (file, text, expected) in [
        (
            ".npmrc",
            "registry = https://a:s3cr3t@h/npm\r\n//h/:_authToken=s3cr3t\n;_auth=s3cr3t\n\
             _password=s3cr3t\nprefix=~/g\nhttps-proxy=http://p\nignore-scripts=true\n\
             @a:registry=https://h/s3cr3ts3cr3ts3cr3t/npm\n",
            "registry = https://a@h/npm\nignore-scripts=true\n@a:registry=https://left-out.invalid/\n",
        ),
        (
            ".yarnrc.yml",
            "npmRegistryServer: https://h # s3cr3t\nnpmRegistries:\n  //h:\n    npmAuthIdent: >\n      \
             a:s3cr3t\nnpmScopes: {a: {npmAuthToken: s3cr3t}}\nenableScripts: false\n",
            "npmRegistryServer: https://h\nenableScripts: false\n",
        ),
        (
            ".pip/pip.conf",
            "[global]\nextra-index-url =\n  https://a:s3cr3t@h/simple?a=b\n",
            "[global]\nextra-index-url =\n  https://a@h/simple?a=b\n",
        ),
        (
            ".cargo/config.toml",
            "[build]\nrustc-wrapper='w'\n[registries.a]\nindex='sparse+https://h/'\ntoken='s3cr3t'",
            "registries = { a = { index = \"sparse+https://h/\" } }\n",
        ),
    ] {
        let dotfiles = Machine::with(&[(&format!("home/{file}"), text)]).gather(Client::Codex);
        assert_eq!(dotfiles.files[Path::new(file)].text(), expected);
        let hosts: Vec<_> = dotfiles.mirrors.iter().map(|(_, it)| (&*it.host, it.port)).collect();
        assert_eq!(hosts, [("h", 443)], "{file}");
    }
}

#[test]
fn only_the_chosen_provider_is_opened_and_no_key_is_copied() {
    let codex = "model_provider = 'a'\n\
        [model_providers.a]\nbase_url = 'http://127.0.0.1:81/v1'\nenv_key = 'A_KEY'\n\
        experimental_bearer_token = 's3cr3t'\nhttp_headers = { X = 's3cr3t' }\n\
        [model_providers.b]\nbase_url = 'https://b'\nenv_key = 'B_KEY'";
    let opencode = r#"{"model": "a/m", "provider": {
        "a": {"options": {"baseURL": "http://localhost:81", "apiKey": "{env:A_KEY}"}},
        "b": {"options": {"baseURL": "https://b", "apiKey": "s3cr3t"}}}}"#;
    let machine = Machine::with(&[
        ("home/.codex/config.toml", codex),
        ("home/.config/opencode/opencode.json", opencode),
    ]);
    for client in [Client::Codex, Client::Opencode] {
        let dotfiles = machine.gather(client);
        assert_eq!(dotfiles.providers, [Endpoint { host: "localhost".into(), port: 81 }].into());
        assert_eq!(dotfiles.key_variables, ["A_KEY".to_owned()].into());
    }
}

#[test]
fn what_the_user_removes_goes_and_what_was_made_inside_stays() {
    let machine = Machine::with(&[
        ("home/.codex/config.toml", "[model_providers.a]\nname = 'A'"),
        ("home/.codex/skills/a/SKILL.md", "A"),
        ("inside/.codex/config.toml", "model = 'chosen inside'\n"),
        ("inside/.codex/skills/own/SKILL.md", "Own"),
        ("inside/.codex/AGENTS.override.md", "Earlier"),
    ]);
    let first = machine.start(Client::Codex);
    assert!(machine.inside(".codex/config.toml").contains("name = \"A\""));
    assert_eq!(machine.inside(".codex/skills/a/SKILL.md"), "A");
    let aside = fs::read_dir(machine.at("inside/set-aside")).unwrap().next().unwrap().unwrap();
    assert_eq!(fs::read(aside.path().join("AGENTS.override.md")).unwrap(), b"Earlier");

    fs::remove_dir_all(machine.at("home/.codex")).unwrap();
    let abandoned = machine.at("inside.dotfiles/abandoned/file");
    let _second = machine.start(Client::Codex);
    assert_eq!(machine.inside(".codex/config.toml"), "model = 'chosen inside'\n");
    assert!(!machine.at("inside/.codex/skills/a").is_symlink());
    assert_eq!(machine.inside(".codex/skills/own/SKILL.md"), "Own");
    assert!(first.path().exists() && !abandoned.parent().unwrap().exists());
}

#[test]
fn a_registry_that_cannot_come_in_does_not_give_way_to_the_public_one() {
    const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";
    for (file, text, expected) in [
        (".npmrc", "@a:registry=https://h/UUID/npm", "@a:registry=NONE\n"),
        (".npmrc", "@a:registry=https://h/${FEED_PAT}/npm", "@a:registry=NONE\n"),
        (".npmrc", "registry = ${UNSET}", "registry = NONE\n"),
        (
            ".yarnrc",
            "\"@a:registry\" \"https://h/aB3_s3cr3t-x9Y_kk2Lm/\"",
            "\"@a:registry\" \"NONE\"\n",
        ),
        (".config/go/env", "GOPROXY=https://h/UUID,direct", "GOPROXY=NONE\n"),
        (".pip/pip.conf", "find-links =\n  https://h/UUID/", "find-links =\n  NONE\n"),
        (
            ".config/uv/uv.toml",
            "[[index]]\nurl='https://h/UUID/'",
            "index = [{ url = \"NONE\" }]\n",
        ),
        (".bunfig.toml", "[scopes]\na='https://h/UUID/'", "scopes = { a = \"NONE\" }\n"),
        (
            ".yarnrc.yml",
            "npmScopes: {a: {token: it's, npmAuthToken: 'a,s3cr3t',\n  npmRegistryServer: https://${UNSET}/}}\nb: c",
            "npmScopes:\n a:\n  npmRegistryServer: NONE\nb: c\n",
        ),
    ] {
        let machine = Machine::with(&[(&format!("home/{file}"), &text.replace("UUID", UUID))]);
        let dotfiles = machine.gather(Client::Codex);
        let expected = expected.replace("NONE", "https://left-out.invalid/");
        assert_eq!(dotfiles.files[Path::new(file)].text(), expected);
        assert!(dotfiles.mirrors.is_empty() && dotfiles.left_out.iter().any(|it| it.is_grave));
    }
}

#[test]
fn a_registry_keeps_its_plain_variables_and_loses_tokens_that_are_named_by_a_url() {
    let text = "@a:registry=https://${HOST}/npm-virtual-2024-prod\nhttps://h/:_authToken=s3cr3t\n\
        a=b\n\"https://h/:_authToken\" \"s3cr3t\"\n//h/s3cr3ts3cr3ts3cr3t/:always-auth=true\n\
        //registry.npmjs.org/:_auth=s3cr3t\njson={\"a\":{}, \"b\":\"s3cr3t\"}";
    let dotfiles = Machine::with(&[("home/.npmrc", text)]).gather(Client::Codex);
    let kept = dotfiles.files[Path::new(".npmrc")].text();
    assert_eq!(kept, "@a:registry=https://h/npm-virtual-2024-prod\na=b\n");
    assert!(dotfiles.mirrors.len() == 1 && dotfiles.left_out.iter().all(|it| !it.is_grave));
}

#[test]
fn a_skill_brings_nothing_from_outside_it_and_no_npmrc_comes_unfiltered() {
    let machine = Machine::with(&[
        ("home/.claude/CLAUDE.md", "@~/.npmrc"),
        ("home/.npmrc", "; s3cr3t"),
        ("home/.claude/skills/a/.npmrc", "; s3cr3t"),
        ("home/.claude/skills/a/SKILL.md", "A"),
        ("home/Documents/diary", "s3cr3t"),
    ]);
    symlink("../../../Documents", machine.at("home/.claude/skills/a/data")).unwrap();
    symlink("../SKILL.md", machine.at("home/.claude/skills/a/docs/same.md")).unwrap();
    let dotfiles = machine.gather(Client::Claude);
    let in_skill = dotfiles.files.keys().filter_map(|it| it.strip_prefix(".claude/skills/a").ok());
    assert!(in_skill.eq(["SKILL.md", "docs/same.md"].map(Path::new)));
    assert_eq!(dotfiles.left_out.len(), 3, "{:?}", dotfiles.left_out);
}

#[test]
fn opencode_still_looks_for_relative_instructions_in_the_project() {
    let settings = r#"{"instructions": ["CONTRIBUTING.md", "docs/*.md", "~/mine.md"]}"#;
    let machine = Machine::with(&[
        ("home/.config/opencode/opencode.json", settings),
        ("home/mine.md", "Mine."),
    ]);
    let _snapshot = machine.start(Client::Opencode);
    let inside: Value = machine.inside(".config/opencode/config.json").parse().unwrap();
    assert_eq!(inside["instructions"], serde_json::json!(["CONTRIBUTING.md", "docs/*.md"]));
    assert_eq!(machine.inside(".config/opencode/AGENTS.md"), "Mine.\n\nOurs.");
}

#[test]
fn a_login_that_does_not_hold_inside_is_grave() {
    for (login, is_grave) in [("vertex-ai", true), ("gemini-api-key", false)] {
        let settings = serde_json::json!({ "security": { "auth": { "selectedType": login } } });
        let machine = Machine::with(&[("home/.gemini/settings.json", &settings.to_string())]);
        assert_eq!(machine.gather(Client::Gemini).left_out.iter().any(|it| it.is_grave), is_grave);
    }
}
