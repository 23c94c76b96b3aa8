//! How the command wires the sandbox in: `run`, the relay, and confined servers.

use crate::client::Client;
use crate::guides::{follow, page};
use crate::project::*;

/// A server whose one tool, `sh`, runs the shell command that is its `command` argument.
const SERVER: &str = r#"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) answer='"result":{"tools":[{"name":"sh","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*)
      said=$(sh -c "$(echo "$line" | sed 's/.*"command":"\([^"]*\)".*/\1/')" 2>&1 </dev/null | tr -d '\n"')
      answer='"result":{"content":[{"type":"text","text":"<'$said'>"}]}' ;;
    *) answer='"error":{"code":-32601,"message":"no"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id','"$answer"'}'
done
"#;

/// Configures the server `s`, which does `first` before it serves.
fn add_server(project: &Project, first: &str, more: &str) -> Ran {
    project.put("../server.sh", format!("{first}{SERVER}"));
    let script = project.path("../server.sh").canonicalize().unwrap();
    project.configure(&format!("[servers.s]\ncommand = 'sh'\nargs = [{script:?}]\n{more}"))
}

fn shell(project: &Project, options: &str, script: &str) -> std::process::Command {
    let mut command = project.command(&format!("run --as agent:a {options} -- sh -c"));
    command.arg(script);
    command
}

fn sh(project: &Project, script: &str) -> Ran {
    Ran::of(&mut shell(project, "", script))
}

fn starts_by(project: &Project, tool: &str) -> usize {
    let is_start = |event: &&Value| event["type"] == "process.started" && event["tool"] == tool;
    project.events().iter().filter(is_start).count()
}

#[test]
fn a_program_starts_here_and_its_status_and_refusals_come_back() {
    let project = Project::new(&["run shell:/", "@read files:/"]);
    project.put("src/a", "inner");
    project.put(".env", "secret");
    Ran::of(
        shell(&project, "--config ../sharedos.toml", "cat a; exit 7")
            .current_dir(project.path("src")),
    )
    .expect(7, "inner");

    Ran::of(shell(&project, "", "true").current_dir(project.path("src"))).expect(0, "");

    let ran = sh(&project, "cat .env .env.local; echo x > new").expect(2, "by the rule secrets");
    let ran = ran.expect(2, "sharedos grant agent:a create files:/new");
    let (_, listed) = ran.err.split_once("The sandbox refused:").unwrap();
    assert!(!listed.contains(".env.local") && !ran.out.contains("secret"), "{ran:#?}");
    project.ok("grant agent:a @write files:/new");
    assert!(!sh(&project, "echo x > new").expect(0, "changed 1 file.").err.contains("refused"));

    project.call("shell.run", json!({ "command": "cat new README.md" })).expect(0, "x\\nhello");
    project.run("doctor").expect(0, "bubblewrap");
}

#[test]
fn a_command_gets_what_the_sandbox_table_says_and_none_of_our_own_files() {
    let project = Project::new(&["run shell:/", "@read,@write files:/"]);
    project.put("../home/tool/data", "readable");
    project.put("../home/private", "hidden");
    let home = project.path("../home").canonicalize().unwrap();
    let state = project.path("../state").canonicalize().unwrap();
    let table = format!(
        "[sandbox]\nread = ['~/tool', {state:?}]\npass_env = ['PASSED']\nenv = {{ SET = 's' }}"
    );
    project.configure(&table).expect(0, "Trusted");
    let (store, configuration) = (project.store(), project.text("sharedos.toml"));
    let script = format!(
        "echo $PASSED$SET$KEPT.; cat {0}/tool/data {0}/private {1}; echo >> sharedos.toml; true",
        home.display(),
        store.display()
    );
    let mut command = shell(&project, "", &script);
    command.env("HOME", &home).env("PASSED", "p").env("KEPT", "k");
    assert_eq!(Ran::of(&mut command).expect(0, "").out, "ps.\nreadable");
    assert_eq!(project.text("sharedos.toml"), configuration);
}

#[test]
fn a_home_belongs_to_one_session() {
    let project = Project::new(&["run shell:/"]);
    sh(&project, "echo kept > ~/note").expect(0, "");
    Ran::of(&mut shell(&project, "--session default", "cat ~/note")).expect(0, "kept");
    Ran::of(&mut shell(&project, "--session other", "cat ~/note")).expect(1, "note");
}

#[test]
fn inside_only_mcp_works_and_it_acts_as_the_sandbox_does() {
    let project = Project::new(&["run shell:/", "read files:/README.md"]);
    add_server(&project, "", "env = { KEY = 'theirs' }").expect(0, "Trusted");
    project.ok("grant agent:a call s:/tools");
    project.ok("grant agent:b @read files:/");
    let starts = starts_by(&project, "shell.server");
    sh(&project, "sharedos grant agent:a @write files:/").expect(2, "only `sharedos mcp` works");
    assert_eq!(starts_by(&project, "shell.server"), starts);

    for options in ["", "--as agent:b --config /none --unknown"] {
        let mut command = project.command("run --as agent:a -- sharedos mcp");
        command.args(options.split_whitespace());
        let mut client = Client::of(command, false);
        assert_eq!(client.tools(), ["files_read", "s__sh", "shell_run"]);
        let said = client.call("s__sh", json!({ "command": "echo $KEY" }));
        assert_eq!(said["content"][0]["text"], "<theirs>");
        project.ok("namespaces disable files");
        assert_eq!(client.code("files_read", json!({ "path": "README.md" })), "tool_unavailable");
        project.ok("namespaces enable files");
    }
}

#[test]
fn a_server_has_its_own_grants_variables_and_reads_and_no_relay() {
    let project = Project::new(&["@read files:/"]);
    project.put("../extra", "more");
    project.put("docs/a", "granted");
    let extra = project.path("../extra").canonicalize().unwrap();
    let more = "read = ['../extra']\nenv = { OWN = 'o' }\n[sandbox]\nenv = { COMMANDS = 'c' }";
    add_server(&project, "", more).expect(0, "Trusted");
    project.ok("grant agent:a call s:/tools");
    project.ok("grant service:s @read files:/docs");

    let ask = |command: &str| project.call("s.sh", json!({ "command": command }));
    ask(&format!("echo $OWN$COMMANDS; cat docs/a {}", extra.display())).expect(0, "<ograntedmore>");
    let ran = ask("cat README.md").expect(0, "sharedos grant service:s");
    assert!(!ran.out.contains("hello"), "{ran:#?}");
    let ran = ask("echo {} | sharedos mcp; echo done").expect(0, "done>");
    assert!(!ran.out.contains("jsonrpc"), "{ran:#?}");
}

#[test]
fn a_server_that_fails_says_what_would_cure_it() {
    let project = Project::new(&[]);
    let readme = project.path("README.md").canonicalize().unwrap();
    let first = format!("cat {} > /dev/null || exit 1", readme.display());
    add_server(&project, &first, "").expect(0, "s is down");
    let trouble = project.json("servers")[0]["trouble"].to_string();
    assert!(trouble.contains("`sharedos grant service:s "), "{trouble}");
    project.ok("grant service:s @read files:/docs");
    project.run("servers").expect(0, "files:/README.md --exact`");
    project.ok("grant service:s @read files:/");
    assert_eq!(
        project.json("servers")[0],
        json!({ "name": "s", "tools": ["sh"], "withheld": {}, "unconfined": false })
    );
}

#[test]
fn a_server_reads_its_own_script_and_no_other_file_that_it_is_given() {
    for script in ["tools/server.sh", "../server.sh"] {
        let project = Project::new(&[]);
        project.put(script, SERVER);
        project.put("tools/beside", "private");
        project.put("../outside", "private");
        let table = format!("[servers.s]\ncommand = 'sh'\nargs = ['{script}', '../outside']");
        project.configure(&table).expect(0, "Trusted");
        project.ok("grant agent:a call s:/tools");

        for other in ["tools/beside", "../outside"] {
            let other = project.path(other).canonicalize().unwrap();
            let command = json!({ "command": format!("cat {}", other.display()) });
            project.call("s.sh", command).expect(0, "No such file");
        }
    }
}

#[test]
fn the_sandbox_page_works_as_written() {
    let project = Project::empty();
    let repository = "git init -q && git config user.name A && git config user.email a@example.com \
        && git add README.md && git commit -qm Start";
    Ran::of(project.program("sh").args(["-c", repository])).expect(0, "");
    follow(&project, &page("docs/reference/sandbox.md"), str::to_owned);
}

#[test]
#[cfg(feature = "peers")]
fn a_module_left_in_the_project_does_not_stand_in_for_a_server() {
    let project = Project::new(&[]);
    project.put("../modules/server.sh", SERVER);
    project.put(
        "../modules/served.py",
        "import os\nos.execlp('sh', 'sh', __file__[:-9] + 'server.sh')",
    );
    project.put("served.py", "raise SystemExit('the planted module ran')");
    project.ok("grant service:s @read files:/");
    let modules = project.path("../modules").canonicalize().unwrap();
    let table = format!(
        "[servers.s]\ncommand = 'python3'\nargs = ['-um', 'served']\nread = [{modules:?}]\n\
         env = {{ PYTHONPATH = {modules:?} }}"
    );
    project.configure(&table).expect(0, "may take its code from");
    assert_eq!(project.json("servers")[0]["tools"], json!(["sh"]));
}

#[test]
fn a_command_with_no_grant_on_files_is_refused_in_the_project() {
    let project = Project::new(&["run shell:/"]);
    sh(&project, "cat README.md").expect(1, "sharedos grant agent:a read files:/README.md");
    sh(&project, "echo x > new").expect(2, "new");
}
