//! What a confined program has been shown narrows what it may do next.

use std::io::{Read, Write};
use std::net::TcpListener;

use xtask::eventually;

use crate::client::Client;
use crate::project::*;
use crate::shell::*;

const RULES: &str = "[[label]]
name = 'private'
resources = ['files:/private']

[[deny]]
name = 'no-network-after-private'
after = ['private']
actions = ['connect']
ask = true

[[deny]]
name = 'no-readme-after-private'
after = ['private']
resources = ['files:/README.md']";

fn labelled_project() -> Project {
    let project = Project::new(CODER);
    project.configure(RULES).expect(0, "Trusted");
    project.put("private/diary", "canary\n");
    project.put("public/diary", "canary\n");
    project
}

fn granted_server(project: &Project) -> (TcpListener, u16) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    project.ok(&format!("grant agent:a connect net:/localhost/{port}"));
    (server, port)
}

/// A command that prints the proxy's answer to a tunnel.
fn connect(port: u16) -> String {
    let code = format!(
        "import os, socket; from urllib.parse import urlsplit; \
         proxy = urlsplit(os.environ['HTTP_PROXY']); \
         tunnel = socket.create_connection((proxy.hostname, proxy.port)); \
         tunnel.sendall(b'CONNECT localhost:{port} HTTP/1.1\\r\\n\\r\\n'); \
         print(tunnel.recv(999))"
    );
    format!("python3 -I -c {}", shlex::try_quote(&code).unwrap())
}

#[test]
fn each_way_to_a_labelled_file_raises_its_label_and_looking_around_does_not() {
    let project = labelled_project();
    let ways = [
        "cat FOLDER/diary",
        "ls FOLDER",
        "FOLDER/program",
        "ln -s FOLDER/diary FOLDER-soft; cat FOLDER-soft",
        "ln FOLDER/linked FOLDER-hard",
        "mv FOLDER/moved FOLDER-moved",
    ];
    for folder in ["public", "private"] {
        project.put(&format!("{folder}/linked"), "");
        project.put(&format!("{folder}/moved"), "");
        std::fs::copy("/bin/true", project.path(&format!("{folder}/program"))).unwrap();
    }
    for (session, way) in ways.into_iter().enumerate() {
        let shell =
            Shell::of(project.command(&format!("run --as agent:a --session s{session} -- sh")));
        shell.ok("ls -l; stat private/diary; test -r private/diary");
        shell.ok(&way.replace("FOLDER", "public"));
        shell.ok("cat README.md");
        shell.ok(&way.replace("FOLDER", "private"));
        shell.refused("cat README.md");
    }
}

#[test]
fn a_connection_after_a_labelled_file_is_put_to_a_person() {
    let project = labelled_project();
    project.ok("grant agent:a request sharedos:/escalation");
    let (_server, port) = granted_server(&project);
    let shell = Shell::start(&project);
    shell.run(&format!("cat public/diary; {}", connect(port))).expect(0, "200 OK");
    shell.run(&format!("cat private/diary; {}", connect(port))).expect(0, "403 Forbidden");

    project.ok(&format!("approve {} --for 1h", project.pending()));
    eventually!(shell.ok(&connect(port)).contains("200 OK"));
}

#[test]
fn nothing_labelled_leaves_by_a_connection_that_was_already_open() {
    for way in ["file", "relay"] {
        let project = labelled_project();
        let (server, port) = granted_server(&project);
        for (path, is_labelled) in [("public/diary", false), ("private/diary", true)] {
            let server = server.try_clone().unwrap();
            let hearing = std::thread::spawn(move || {
                let (mut connection, _) = server.accept().unwrap();
                connection.read_exact(&mut [0]).unwrap();
                connection.write_all(b"!").unwrap();
                let mut heard = String::new();
                connection.read_to_string(&mut heard).unwrap();
                heard
            });
            let port = port.to_string();
            let words = ["python3", "-I", "-c", include_str!("programs/leak.py"), &port, way, path];
            let ran = Ran::of(&mut confined(&project, &words)).expect(0, "canary");
            let heard = hearing.join().unwrap();
            if is_labelled {
                assert_eq!(heard, "", "{way}");
                ran.expect(0, "no longer readable");
            } else {
                assert!(heard.contains("canary"), "{way}: {heard}");
                ran.expect(0, "still readable");
            }
        }
    }
}

#[test]
fn a_connection_raises_its_label_and_is_refused_if_that_forbids_it() {
    let project = labelled_project();
    let (_plain_server, plain) = granted_server(&project);
    let (_labelled_server, labelled) = granted_server(&project);
    let resources = format!("'files:/private', 'net:/localhost/{labelled}'");
    project.put(
        "sharedos.toml",
        project.text("sharedos.toml").replace("'files:/private'", &resources),
    );
    project.configure("").expect(0, "Trusted");
    let shell = Shell::start(&project);
    shell.run(&connect(plain)).expect(0, "200 OK");
    shell.run(&connect(labelled)).expect(0, "403 Forbidden");
    shell.refused("cat README.md");
}

#[test]
fn a_label_that_an_outside_call_raises_reaches_the_process() {
    let project = labelled_project();
    let (_server, port) = granted_server(&project);
    let shell = Shell::start(&project);
    project.call("files.read", json!({ "path": "public/diary" })).expect(0, "canary");
    shell.run(&connect(port)).expect(0, "200 OK");
    project.call("files.read", json!({ "path": "private/diary" })).expect(0, "canary");
    eventually!(shell.ok(&connect(port)).contains("403 Forbidden"));
}

#[test]
fn a_result_carries_the_labels_of_its_own_process_also_from_a_warm_view() {
    let project = labelled_project();
    let mut client = Client::new(&project);
    for folder in ["public", "private", "private", "public"] {
        client.call("shell_run", json!({ "command": format!("cat {folder}/diary") }));
    }
    for kind in ["process.ended", "tool.invoked"] {
        let events = project.events().into_iter().filter(|event| event["type"] == kind);
        let labels: Vec<_> = events.map(|event| event["metadata"]["labels"].clone()).collect();
        assert_eq!(json!(labels), json!([null, ["private"], ["private"], null]), "{kind}");
    }
}

#[test]
fn a_direct_folder_is_no_way_around_a_label() {
    let project = labelled_project();
    let more = "[[deny]]
name = 'no-output-after-private'
after = ['private']
resources = ['files:/out']

[sandbox]
direct = ['out', 'private']";
    project.configure(more).expect(0, "Trusted");
    let copy = |folder: &str| {
        let script = format!("read -r text < {folder}/diary; echo $text > out/{folder}");
        Ran::of(&mut confined(&project, &["sh", "-ec", &script]))
    };
    copy("public").expect(0, "");
    assert_eq!(project.text("out/public"), "canary\n");
    assert_ne!(copy("private").status, 0);
    assert!(!project.path("out/private").exists());
}
