//! Reaching a server in the sandbox, and being told of the ports that lack a grant.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn serving(project: &Project, options: &str, port: u16) -> Dialogue {
    let script = format!("python3 -u -m http.server -b 127.0.0.1 {port} 2>/dev/null & read line");
    let mut command = project.command(&format!("run --as agent:a {options} -- sh -c '{script}'"));
    command.stderr(fs::File::create(project.path("../closing")).unwrap());
    let server = Dialogue::start(command);
    server.hear();
    server
}

fn is_served(port: u16) -> bool {
    let mut answer = String::new();
    let asked = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
        stream.write_all(b"GET /README.md HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut answer)
    });
    asked.is_ok() && answer.ends_with("hello\n")
}

#[test]
fn a_server_is_reachable_just_while_listen_names_its_port() {
    let (project, port) = (
        Project::new(&[CODER, &["* net:/localhost", "request sharedos:/escalation"]].concat()),
        free_port(),
    );
    project.ok(&format!("grant agent:a * net:/localhost/{}", free_port()));
    let mut server = serving(&project, "", port);
    eventually!(project.ok("log").contains(&format!("listen net:/localhost/{port}")));
    assert!(!is_served(port));

    let granted = project.json(&format!("grant agent:a listen net:/localhost/{port}"));
    eventually!(is_served(port));
    project.ok(&format!("revoke {}", granted["id"].as_str().unwrap()));
    eventually!(TcpStream::connect(("127.0.0.1", port)).is_err());

    server.say("");
    server.exit_code();
    let closing = project.text("../closing");
    assert!(
        closing.contains(&format!("sharedos grant agent:a listen net:/localhost/{port}")),
        "{closing}"
    );
    assert_eq!(project.json("requests"), json!([]));
}

#[test]
fn publish_lasts_for_one_run_even_if_that_is_killed() {
    let (project, port) = (Project::new(CODER), free_port());
    let mut server = serving(&project, &format!("--publish {port}"), port);
    assert!(is_served(port));
    project
        .run(&format!("run --as agent:a --publish {port} -- true"))
        .expect(2, "cannot be published");
    assert!(project.ok("grants").contains("listen"));
    server.say("");
    server.exit_code();
    assert!(!project.ok("grants").contains("listen"));

    drop(serving(&project, &format!("--publish {port}"), port));
    let _again = serving(&project, "", port);
    assert!(!is_served(port) && !project.ok("grants").contains("listen"));
}

#[test]
fn a_rule_that_closes_unlisted_hosts_closes_a_published_port() {
    let (project, port) = (Project::new(CODER), free_port());
    let _server = serving(&project, &format!("--publish {port}"), port);
    assert!(is_served(port));
    let rule = "[[deny]]\nname = 'offline'\nactions = ['connect']\nresources = ['net:/']\nexcept_resources = ['net:/localhost']";
    project.configure(rule).expect(0, "Trusted");
    eventually!(!is_served(port));
    project.run(&format!("check listen net:/localhost/{port} --as agent:a")).expect(3, "offline");
}

#[test]
fn a_refused_connection_is_told_of_only_if_the_machine_listens_there() {
    let site = Site::new(&[]);
    let unused = free_port();
    let ran =
        site.run(&format!("curl -s http://localhost:{unused} || curl -s http://localhost:PORT"));
    let ran = ran.expect(7, &site.fill("sharedos grant agent:a connect HOST"));
    assert!(!ran.err.contains(&format!("/{unused}")), "{ran:#?}");
    site.project.run("log").expect(0, &site.fill("connect HOST"));
    assert_eq!(site.project.json("requests"), json!([]));
}
