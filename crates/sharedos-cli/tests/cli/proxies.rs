//! A proxy in the environment is not shown a server's token.

use std::net::TcpListener;

use crate::project::*;
use crate::serving::{Instance, bearer};

#[test]
fn a_server_on_loopback_is_dialled_directly() {
    let upstream = Project::new(&["@read files:/"]);
    let token = bearer(&upstream, "--as agent:a").rsplit(' ').next().unwrap().to_owned();
    let server = Instance::start(upstream.command("serve"));
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();

    let project = Project::new(&[]);
    let url = format!("http://{}/mcp", server.address);
    project.configure(&format!("[servers.up]\nurl = {url:?}\ntoken_env = 'UP'")).expect(0, "");
    let mut command = project.command("servers --json");
    command.env("UP", token).env_remove("NO_PROXY").env_remove("no_proxy");
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        command.env(name, format!("http://{}", proxy.local_addr().unwrap()));
    }
    Ran::of(&mut command).expect(0, "files_read");

    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err(), "the proxy was dialled");
}
