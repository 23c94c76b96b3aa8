//! `sharedos console`

use serde_json::json;
use sharedos_host::{Host, Project, stop_signal};
use sharedos_server::{BindError, Console, Listener, Options};

use crate::browser::open_browser;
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
