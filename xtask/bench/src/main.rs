//! Measures SharedOS and its peers in one run. `docs/reference/performance.md` gives the method.
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

mod binary;
mod codebase;
mod commands;
mod decisions;
mod features;
mod gateway;
mod grants;
mod grep;
mod http;
mod intercept;
mod packages;
mod peers;
mod remotes;
mod report;
mod revocation;
mod sandbox;
mod store;
mod trail;
mod tree;
mod undo;
mod work;
mod workload;

use report::Report;

type Result<T = ()> = std::result::Result<T, sharedos_ports::PortError>;

const GROUPS: [&str; 18] = [
    "decisions",
    "store",
    "gateway",
    "features",
    "grants",
    "memory",
    "grep",
    "rules",
    "http",
    "commands",
    "trail",
    "sandbox",
    "work",
    "revocation",
    "undo",
    "intercept",
    "remotes",
    "packages",
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let mut groups: Vec<_> = std::env::args().skip(1).collect();
    if groups == ["echo"] {
        return gateway::echo_server();
    }
    let json = groups.extract_if(.., |word| word == "--json").count() > 0;
    if groups.is_empty() {
        groups = GROUPS.map(String::from).into();
    }

    let mut report = Report::default();
    for group in groups {
        eprintln!("Measuring {group}");
        match &*group {
            "decisions" => decisions::measure(&mut report).await?,
            "store" => store::measure(&mut report).await?,
            "gateway" => gateway::latency(&mut report)?,
            "features" => features::measure(&mut report)?,
            "grants" => grants::measure(&mut report)?,
            "memory" => gateway::memory(&mut report)?,
            "grep" => grep::measure(&mut report)?,
            "http" => http::measure(&mut report)?,
            "rules" => grep::under_rules(&mut report)?,
            "commands" => commands::measure(&mut report)?,
            "trail" => trail::measure(&mut report).await?,
            "sandbox" => sandbox::measure(&mut report)?,
            "work" => work::measure(&mut report)?,
            "revocation" => revocation::measure(&mut report)?,
            "intercept" => intercept::measure(&mut report)?,
            "remotes" => remotes::measure(&mut report)?,
            "packages" => packages::measure(&mut report)?,
            "undo" => undo::measure(&mut report)?,
            _ => return Err(format!("the groups are {}", GROUPS.join(", ")).into()),
        }
    }
    report.print(json);
    Ok(())
}

/// A folder on the same disk as the build, since `/tmp` may be memory.
fn scratch() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(std::env::var("SCRATCH")?)?)
}
