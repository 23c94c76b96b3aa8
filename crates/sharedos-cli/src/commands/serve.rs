//! `sharedos serve`

use sharedos_host::{Host, Project, stop_signal};
use sharedos_server::{BindError, Listener, Options, Server, Tls};

use crate::args::Serve;
use crate::failure::{Result, Status, usage};
use crate::{open, show};

pub(super) async fn run(project: &Project, asked: Serve) -> Result {
    let mut options = Options::new(asked.listen);
    options.host_names = asked.host;
    options.tls =
        asked.tls_cert.zip(asked.tls_key).map(|(certificate, key)| Tls { certificate, key });
    options.behind_proxy = asked.behind_proxy;
    let listener = Listener::bind(options).await.map_err(|error| match error {
        BindError::Unavailable { .. } => Status::Failed.saying(error),
        _ => usage(error),
    })?;

    let (host, warning) = open::to_act(project).await?.among_instances();
    show::warnings(warning);
    let served = serve(host.clone(), listener).await;
    host.close().await;
    served
}

async fn serve(host: Host, listener: Listener) -> Result {
    let stop = stop_signal()?;
    let url = listener.url();
    let server = Server::start(host, listener).await?;
    note!("Listening on {url}");
    server.serve_until(stop).await;
    Ok(())
}
