//! `sharedos console`

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use serde_json::json;
use sharedos_host::{Host, Programs, Project, stop_signal};
use sharedos_server::{BindError, Console, Listener, Options};

use crate::failure::{Result, Status, usage};
use crate::show;

pub(super) async fn run(project: &Project, listen: String, no_open: bool, json: bool) -> Result {
    let listener = Listener::bind(Options::new(listen)).await.map_err(|error| match error {
        BindError::Unencrypted => usage(
            "the console listens on loopback alone; to use it from afar, forward its port by ssh",
        ),
        BindError::Unavailable { .. } => Status::Failed.saying(error),
        _ => usage(error),
    })?;
    let host = crate::open::to_look_or_narrow(project).await?;
    let served = serve(host.clone(), listener, no_open, json).await;
    host.close().await;
    served
}

async fn serve(host: Host, listener: Listener, no_open: bool, json: bool) -> Result {
    let stop = stop_signal()?;
    let programs = host.settings().programs();
    let console = Console::new(host, listener)?;
    let link = console.link();
    if json {
        show::json(&json!({ "link": link }))?;
    } else {
        note!(
            "This link works once. Whoever follows it can grant anything, until you press Ctrl-C."
        );
        say!("{link}");
    }
    if !no_open && let Err(error) = open_browser(&programs, &link) {
        note!("No browser was opened ({error}), so paste the link into one.");
    }
    console.serve_until(stop).await;
    Ok(())
}

/// Hands the link to the first of this system's openers that is installed outside the project.
fn open_browser(programs: &Programs, link: &str) -> io::Result<()> {
    #[expect(clippy::disallowed_methods, reason = "these are only read, and never started")]
    let openers = open::commands(link);
    let opener = openers.iter().find(|opener| programs.find(opener.get_program()).is_some());
    let opener = opener.ok_or_else(|| io::Error::other("no program to open one is installed"))?;

    let mut command = programs.command_with_variables(opener.get_program())?;
    command.args(opener.get_args());
    command.envs(opener.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // In a group of its own, a browser outlives the Ctrl-C that ends the console.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    std::thread::Builder::new().spawn(move || child.wait())?;
    Ok(())
}
