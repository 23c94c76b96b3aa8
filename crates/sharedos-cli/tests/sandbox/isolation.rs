//! The rest of the machine is out of reach. Each test makes what it then tries to reach.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::Duration;

use xtask::eventually;

use crate::git::outside;
use crate::project::*;
use crate::shell::*;

fn python(code: &str) -> String {
    format!("python3 -I -c {}", shlex::try_quote(&format!("from socket import *; {code}")).unwrap())
}

#[test]
fn of_the_users_home_only_a_toolchain_can_be_read_and_nothing_written() {
    let project = Project::new(CODER);
    let private = [".ssh/id_ed25519", ".cargo/credentials.toml", "diary"];
    for file in private.iter().chain(&[".cargo/bin/tool"]) {
        project.put(&format!("../home/{file}"), "text");
    }
    let home = project.path("../home").canonicalize().unwrap();
    let mut command = confined(&project, &["sh"]);
    command.env("HOME", &home).env_remove("CARGO_HOME");
    let shell = Shell::of(command);

    assert_eq!(shell.ok(&format!("cat {home:?}/.cargo/bin/tool")), "text");
    shell.refused(&format!("echo > {home:?}/.cargo/bin/tool"));
    for file in private {
        shell.refused(&format!("cat {home:?}/{file}"));
        shell.refused(&format!("cat ~/{file}"));
        shell.refused(&format!("ln -sf {home:?}/{file} link; cat link"));
    }
    shell.ok("echo planted > ~/.profile");
    assert!(!home.join(".profile").exists());
}

#[test]
fn a_unix_socket_outside_cannot_be_reached() {
    let project = Project::new(CODER);
    let beside = project.path("..").canonicalize().unwrap().join("socket");
    let within = project.path("").canonicalize().unwrap().join("socket");
    let name = beside.display().to_string();
    let sockets = [
        (format!("{beside:?}"), SocketAddr::from_pathname(&beside)),
        (format!("{within:?}"), SocketAddr::from_pathname(&within)),
        (format!("chr(0) + {name:?}"), SocketAddr::from_abstract_name(&name)),
    ];
    let shell = Shell::start(&project);
    for (in_python, address) in sockets {
        let listener = UnixListener::bind_addr(&address.unwrap()).unwrap();
        listener.set_nonblocking(true).unwrap();
        let connect = python(&format!("socket(AF_UNIX).connect({in_python})"));
        shell.run(&connect).expect(1, "Errno");
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

        outside(&project, &connect);
        listener.accept().unwrap();
    }
    shell.ok(&python(
        "own = socket(AF_UNIX); own.bind('own'); own.listen(); socket(AF_UNIX).connect('own')",
    ));
}

#[test]
fn a_process_outside_can_be_neither_seen_nor_signalled() {
    let project = Project::new(CODER);
    let mut sleep = project.program("sleep");
    let bystander = Running(sleep.arg("600").env("TOKEN", "of-the-bystander").spawn().unwrap());
    let id = bystander.0.id();
    let look = format!("kill -0 {id}; grep -c of-the-bystander /proc/{id}/environ");
    assert_eq!(outside(&project, &look), "1\n");

    let mut command = confined(&project, &["sh"]);
    command.env("TOKEN", "of-the-supervisor");
    let shell = Shell::of(command);
    shell.run(&format!("kill -0 {id}")).expect(1, "No such process");
    let environments = shell.run("TOKEN=of-its-own cat /proc/self/environ /proc/[0-9]*/environ");
    assert!(environments.out.contains("of-its-own"), "{environments:#?}");
    assert!(!environments.out.contains("of-the-"), "{environments:#?}");
}

#[test]
fn there_is_only_a_loopback_of_its_own_and_so_no_resolver() {
    let project = Project::new(CODER);
    let shell = Shell::start(&project);
    assert_eq!(shell.ok(&python("print(if_nameindex())")), "[(1, 'lo')]\n");
    shell.refused("cat /etc/resolv.conf");

    let resolver = UdpSocket::bind("127.0.0.1:0").unwrap();
    resolver.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
    let port = resolver.local_addr().unwrap().port();
    let send = |text: &str| {
        python(&format!("socket(type=SOCK_DGRAM).sendto(b'{text}', ('127.0.0.1', {port}))"))
    };
    shell.ok(&send("inside"));
    outside(&project, &send("outside"));
    let mut first_heard = [0; 16];
    let size = resolver.recv(&mut first_heard).unwrap();
    assert_eq!(&first_heard[..size], b"outside");
}

#[test]
fn a_port_of_the_machine_is_reached_only_once_it_is_granted() {
    let project = Project::new(CODER);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let connect = python(&format!("create_connection(('127.0.0.1', {port})).recv(1)"));
    let shell = Shell::start(&project);
    shell.run(&connect).expect(1, "ConnectionRefusedError");

    let accepting = std::thread::spawn(move || server.accept().map(drop));
    project.ok(&format!("grant agent:a connect net:/localhost/{port}"));
    eventually!(shell.run(&connect).status == 0 && accepting.is_finished());
}
