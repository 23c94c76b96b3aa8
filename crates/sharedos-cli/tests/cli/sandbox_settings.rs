//! The sandbox's names and settings, which work on a machine that cannot confine.

use crate::project::*;

#[test]
fn a_grant_on_a_host_is_spelt_as_the_proxy_will_ask() {
    let project = Project::new(&["run shell:/"]);
    for resource in ["net:/", "net:/example.com", "net:/localhost/5432", "net:/::1/80"] {
        project.ok(&format!("grant agent:a connect {resource}"));
    }
    for (grant, remedy) in [
        ("connect net:/Example.COM", "write net:/example.com"),
        ("connect net:/example.com.", "write net:/example.com"),
        ("connect net:/example.com:443", "write net:/example.com/443"),
        ("connect net:/[::1]:80", "write net:/::1/80"),
        ("connect net:https://example.com/a", "write net:/example.com"),
        ("connect net:/example.com/https", "net:/example.com/443"),
        ("connect net:/example.com/0", "from 1 to 65535"),
        ("connect net:/example.com/443/a", "for a whole port"),
        ("connect net:/*.example.com", "name each host"),
        ("read net:/example.com", "the nearest is \"get\""),
        ("run shell:/git", "nothing lies below shell:/"),
        ("call shell:/", "\"run\""),
    ] {
        project.run(&format!("grant agent:a {grant}")).expect(2, remedy);
    }
}

#[test]
fn rules_can_name_commands_servers_and_hosts() {
    let project = Project::new(&["connect net:/"]);
    let rules = "[[deny]]\nname = 'hosts'\nresources = ['net:/*.internal']\nactions = ['connect']\n\
                 [[deny]]\nname = 'programs'\ntools = ['shell.run', 'shell.server']\n\
                 namespaces = ['shell']\nresources = ['files:/private']";
    project.configure(rules).expect(0, "Trusted");
    project.ok("check connect net:/example.com/443 --as agent:a");
    project.run("check connect net:/db.internal/443 --as agent:a").expect(3, "the rule hosts");
    project.configure("[[deny]]\nname = 'x'\nresources = ['shell:/rm']").expect(2, "nothing lies");
}

#[test]
fn a_server_with_one_of_the_sandboxs_names_is_told_how_to_move() {
    for name in ["shell", "net"] {
        let project = Project::new(&[]);
        let ran = project.configure(&format!("[servers.{name}]\ncommand = 'true'"));
        ran.expect(2, "rename the server").expect(2, &format!("revoke each grant on {name}:/"));
    }
}

#[test]
fn a_mistake_in_the_sandboxs_settings_is_named_with_its_remedy() {
    let project = Project::empty();
    for (mistake, remedy) in [
        ("[sandbox]\nreads = []", "nearest is `read`"),
        ("[sandbox]\nread = ['~ana/bin']", "starts with ~/"),
        ("[sandbox]\npass_env = ['KEY=1']", "write each name alone"),
        ("[sandbox]\npass_env = 'A, B'", "write each name alone"),
        ("[sandbox]\nenv.PYTHON = 3.10", "put the value of PYTHON in quotes"),
        ("[sandbox]\nenv.URL = '${BASE}/a'", "to `pass_env`"),
        ("[sandbox]\nenv.PATH = '/opt/bin:$PATH'", "write $PATH as ${PATH}"),
        ("[servers.s]\ncommand = 's'\nargs = '--port 1'", "write `args` as a list"),
        ("[sandbox]\nmax_processes = 0", "nonzero"),
        ("[sandbox]\nmax_tmp_mib = 0", "nonzero"),
        ("[sandbox]\ndirect = ['.']", "below the root"),
        ("[sandbox]\ndirect = ['../target']", "below the root"),
        ("[sandbox]\ndirect = ['/target']", "below the root"),
        ("[sandbox]\ndirect = ['data']", "holds the configuration, the store"),
        ("[servers.s]\nurl = 'http://127.0.0.1:1'\nsandbox = false", "a server has a `command`"),
        (
            "[servers.s]\ncommand = 'true'\nsandbox = false\nread = ['/opt']",
            "remove that or `read`",
        ),
    ] {
        let start = "owner = 'human:ana'\nstore = 'data/state.db'\n[files]\nroot = '.'\n";
        project.put("sharedos.toml", format!("{start}{mistake}\n"));
        project.run("trust --yes").expect(2, remedy).expect(2, "sharedos.toml, line");
    }
}

#[test]
fn what_escapes_the_rules_is_said_before_it_is_trusted() {
    let project = Project::new(&[]);
    let more =
        "[sandbox]\ndirect = ['./target/']\n[servers.old]\ncommand = 'true'\nsandbox = false";
    project.put("sharedos.toml", project.text("sharedos.toml") + more);
    for (command, status) in [("trust", 2), ("trust --yes", 0), ("trust", 0)] {
        let ran = project.run(command).expect(status, "old runs unconfined");
        ran.expect(status, "files:/target is direct, so rules and the record do not see");
    }
    project.run("servers").expect(0, "old runs unconfined");
    assert_eq!(project.json("servers")[0]["unconfined"], true);
}

#[test]
fn trust_asks_about_a_server_that_an_agent_could_rewrite() {
    let asks = |table: &str| {
        let project = Project::new(&[]);
        project.put("tools/server.sh", "");
        project.put("../outside.sh", "");
        std::os::unix::fs::symlink("project/tools/server.sh", project.path("../link.sh")).unwrap();
        let ran = project.configure(&format!("[servers.s]\n{table}")).expect(0, "Trusted");
        let place =
            if table.contains("server.sh") || table.contains("link.sh") { "server.sh" } else { "" };
        ran.err.contains(&format!("{place}, which is under the file root"))
    };
    assert!(asks("command = 'tools/server.sh'"));
    assert!(asks("command = 'sh'\nargs = ['tools/server.sh']"));
    assert!(asks("command = 'sh'\nargs = ['../link.sh']"));
    assert!(asks("command = 'node'\nargs = ['dist/unbuilt.js']"));
    assert!(!asks("command = 'sh'\nargs = ['../outside.sh', 'tools']"));
}

#[test]
fn a_token_keeps_its_session() {
    let project = Project::new(&[]);
    project.ok("token create --as agent:a --session review");
    project.ok("token create --as agent:b");
    let listed = project.ok("token list");
    for (actor, session) in [("agent:a", "review"), ("agent:b", "default")] {
        assert!(listed.lines().any(|row| row.contains(actor) && row.contains(session)), "{listed}");
    }
}

#[test]
fn without_bubblewrap_nothing_runs_unconfined_and_all_else_works() {
    let project = Project::new(&["run shell:/", "@read,@write files:/"]);
    let touch = format!("echo > {}", project.path("ran").display());
    project.put(
        "sharedos.toml",
        format!(
            "{}[servers.s]\ncommand = '/bin/sh'\nargs = ['-c', '{touch}']",
            project.text("sharedos.toml")
        ),
    );
    let bare = |line: &str| Ran::of(project.command(line).env("PATH", project.path("../nothing")));
    bare("trust --yes").expect(0, "cannot confine");
    bare("servers").expect(0, "cannot confine");
    bare(&format!("run --as agent:a -- /bin/sh -c '{touch}'")).expect(1, "cannot confine");
    bare("call files.read '{\"path\": \"README.md\"}' --as agent:a").expect(0, "hello");
    assert!(!project.path("ran").exists());

    bare("doctor").expect(1, "missing");
    let findings: Value = serde_json::from_str(&bare("doctor --json").expect(1, "").out).unwrap();
    assert!(
        findings["needs"].as_array().unwrap().iter().any(|finding| finding["problem"].is_string())
    );
}

#[test]
fn running_a_program_takes_a_grant_and_answers_to_rules() {
    let project = Project::new(&[]);
    project.run("run --as agent:a -- true").expect(3, "sharedos grant agent:a run shell:/");
    project.ok("grant agent:a run shell:/");
    project.run("tools --as agent:a").expect(0, "shell.run");
    project.configure("[[deny]]\nname = 'no-shell'\ntools = ['shell.run']").expect(0, "Trusted");
    project.run("run --as agent:a -- true").expect(3, "denied");
}

#[cfg(feature = "peers")]
#[test]
fn the_doctor_finds_a_secret_that_was_committed_later() {
    let project = Project::new(&[]);
    let git = |line: &str| Ran::of(project.program("sh").args(["-c", line])).expect(0, "");
    let warnings =
        || serde_json::from_str::<Value>(&project.run("doctor --json").out).unwrap()["git"].take();
    git("git init -q && git add README.md");
    assert_eq!(warnings(), json!([]));
    project.put(".env", "DB_PASSWORD=x7Qm2LpZ9vRt");
    git("git add -f .env");
    assert_eq!(warnings(), json!(["git has a copy of .env with a password in it"]));
}

#[test]
fn a_servers_last_line_is_shown_whole_though_it_came_in_pieces() {
    let project = Project::new(&[]);
    let script = "printf 'no such ' >&2; sleep 0.1; echo module >&2";
    project.configure(&format!(
        "[servers.s]\ncommand = 'sh'\nargs = ['-c', {script:?}]\nsandbox = false"
    ));
    project.run("servers").expect(0, "it last said \"no such module\"");
}

#[test]
fn a_confined_server_with_no_grant_is_pointed_out() {
    let project = Project::new(&[]);
    project.configure("[servers.s]\ncommand = 'true'").expect(0, "service:s holds no grant");
    project.run("servers").expect(0, "service:s holds no grant");
    project.ok("grant service:s @read files:/");
    assert!(!project.ok("servers").contains("holds no grant"));
}
