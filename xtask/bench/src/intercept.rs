//! Requests that the proxy looks into.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::Result;
use crate::binary::{Project, Running, output};
use crate::report::{Report, Target, in_turns};

const REQUESTS: usize = 5000;
const KEY: &str = "ghp_0123456789";
const CERTIFICATES: &str =
    "cd ..; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    $new -subj /CN=authority -keyout ca.key -out ca.pem
    $new -subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout cert.key -out cert.pem \\
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";

pub fn measure(report: &mut Report) -> Result {
    let project = Project::new("")?;
    let sources = Path::new(env!("CARGO_MANIFEST_DIR"));
    for file in ["package.json", "package-lock.json"] {
        std::fs::copy(
            sources.join("../../crates/sharedos-cli/tests/peers").join(file),
            project.root().join(file),
        )?;
    }
    project.natively(CERTIFICATES)?;
    project.natively("npm ci --ignore-scripts --no-audit --cache ../cache; rm -r node_modules")?;
    let mut server = Command::new("node");
    server.arg(sources.join("src/registry.mjs")).current_dir(project.root()).stdout(Stdio::piped());
    let mut server = Running(server.spawn()?);
    let mut port = String::new();
    BufReader::new(server.0.stdout.take().ok_or("no pipe")?).read_line(&mut port)?;
    let port = port.trim();

    project.run(&format!(
        "secret add api --host localhost:{port} --from-env API_KEY --as agent:keyed"
    ))?;
    for (actor, action) in [("keyed", "get"), ("inside", "get"), ("tunnel", "connect")] {
        for grant in
            ["run shell:/", "@read,@write files:/", &format!("{action} net:/localhost/{port}")]
        {
            project.run(&format!("grant agent:{actor} {grant}"))?;
        }
    }
    requests(report, &project, port)?;
    install(report, &project, port)
}

fn confined(project: &Project, actor: &str, script: &str) -> Result<String> {
    let mut command = project.command(&format!("run --as agent:{actor} -- sh -ec"))?;
    output(
        command
            .arg(script)
            .env("API_KEY", KEY)
            .env("SSL_CERT_FILE", project.root().join("../ca.pem")),
    )
}

fn requests(report: &mut Report, project: &Project, port: &str) -> Result {
    let proxy = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut mitmproxy = Command::new(std::env::var("MITMDUMP")?);
    mitmproxy.args([
        "-q",
        "--listen-host",
        "127.0.0.1",
        "-p",
        &proxy.port().to_string(),
        "--no-http2",
    ]);
    mitmproxy.args([
        "--set",
        "confdir=../mitm",
        "--set",
        "ssl_verify_upstream_trusted_ca=../ca.pem",
    ]);
    mitmproxy.arg("--modify-headers").arg(format!("/~q/authorization/Bearer {KEY}"));
    let _mitmproxy = Running(mitmproxy.current_dir(project.root()).spawn()?);
    xtask::eventually!(TcpStream::connect(proxy).is_ok());

    let curl = |options: &str| {
        format!(
            "curl -sS --noproxy '' -Z --parallel-max 8 -H \"Authorization: Bearer $API_KEY\" {options} \
             'https://localhost:{port}/[1-{REQUESTS}]'"
        )
    };
    let theirs = curl(&format!("-x http://{proxy} --cacert ../mitm/mitmproxy-ca-cert.pem"));
    let [ours, theirs] = in_turns(
        3,
        [&mut || confined(project, "keyed", &curl("")), &mut || project.natively(&theirs)],
    )?;
    let each_second = |millis: f64| REQUESTS as f64 / millis * 1e3;
    report.figure("Requests with a secret, through the proxy", each_second(ours), "a second");
    report.figure("The same, through mitmproxy", each_second(theirs), "a second");
    report.ratio("intercept_vs_mitmproxy", theirs / ours, Target::AtLeast(5.0));
    Ok(())
}

fn install(report: &mut Report, project: &Project, port: &str) -> Result {
    // Each sandbox has an empty /tmp, so every package is fetched.
    let script = format!(
        "cp package*.json /tmp; cd /tmp; NO_PROXY= no_proxy= npm ci --loglevel=error --ignore-scripts --no-audit \
         --no-update-notifier --cache /tmp/cache --registry https://localhost:{port} >&2; ls node_modules"
    );
    let [inside, tunnel] = in_turns(
        5,
        [&mut || confined(project, "inside", &script), &mut || {
            confined(project, "tunnel", &script)
        }],
    )?;
    report.figure("npm ci, with the proxy looking inside", inside, "ms");
    report.figure("npm ci, over a tunnel", tunnel, "ms");
    report.ratio("intercept_install", inside / tunnel, Target::AtMost(1.15));
    Ok(())
}
