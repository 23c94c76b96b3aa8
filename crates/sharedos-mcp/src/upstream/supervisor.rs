//! Keeping a server running.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use sharedos_ports::PortError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::flood::guarded;
use super::offer::Offer;
use super::process::Process;
use super::session::{Listener, Session};
use super::{Endpoint, ServerOptions};

/// How long a server may take to start, or to list what it has.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// What is known of a server.
#[derive(Clone, Default)]
pub(super) struct Link {
    pub(super) session: Option<Session>,
    /// What it last listed. That stays while it is down, so that a crash does not change a catalogue.
    pub(super) offer: Option<Arc<Offer>>,
    pub(super) trouble: Option<String>,
    /// Whether its lists are about to be read again.
    pub(super) stale: bool,
    /// Whether they are being read for that reason.
    pub(super) rereading: bool,
}

pub(super) fn spawn(
    options: Arc<ServerOptions>,
    stop: CancellationToken,
) -> std::io::Result<watch::Receiver<Link>> {
    let (link, watched) = watch::channel(Link::default());
    let thread = std::thread::Builder::new().name(format!("mcp-{}", options.name));
    thread.spawn(move || {
        match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                runtime.block_on(supervise(&options, &link, &stop));
                runtime.shutdown_background();
            }
            Err(error) => link.send_modify(|link| link.trouble = Some(error.to_string())),
        }
    })?;
    Ok(watched)
}

async fn supervise(options: &ServerOptions, link: &watch::Sender<Link>, stop: &CancellationToken) {
    let (mut pause, mut probe) = (FIRST_PAUSE, true);
    while !stop.is_cancelled() {
        let (began, mut process) = (Instant::now(), None);
        if let Some(hindrance) = (options.hindrance)() {
            link.send_modify(|link| link.trouble = Some(hindrance));
            stop.run_until_cancelled(sleep(FIRST_PAUSE)).await;
            continue;
        }
        let ended = stop.run_until_cancelled(attend(options, link, probe, &mut process)).await;
        let mut was_up = false;
        link.send_modify(|link| {
            (was_up, link.stale, link.rereading) = (link.session.take().is_some(), false, false)
        });
        let last_words = match process {
            Some(process) => process.end().await,
            None => String::new(),
        };
        let Some(Err(error)) = ended else { return };

        // Some older servers fall over when asked which revision they speak.
        let failed_at_once = !was_up && began.elapsed() < PATIENCE;
        probe = was_up && probe || !was_up && !probe;
        if failed_at_once && !probe {
            continue;
        }
        let mut trouble = without_keys(match last_words.is_empty() {
            true => error.to_string(),
            false => format!("{error}; it last said {last_words:?}"),
        });
        if let Endpoint::Url { url, .. } = &options.endpoint {
            // A server's error page may repeat the path and query by themselves.
            for part in url
                .splitn(4, '/')
                .skip(3)
                .flat_map(|target| target.split('?'))
                .filter(|it| !it.is_empty())
            {
                trouble = trouble.replace(part, "…");
            }
        }
        tracing::warn!(server = %options.name, ?trouble, "an MCP server is down");
        link.send_modify(|link| link.trouble = Some(trouble));
        pause = if was_up && began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
        stop.run_until_cancelled(sleep(pause)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// `text` with each URL cut down to its scheme and host, since any other part may hold a key.
pub(super) fn without_keys(text: impl ToString) -> String {
    let cut = |word: &str| match word.split_once("://") {
        Some((scheme, rest)) => {
            let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
            format!("{scheme}://{}/…", authority.rsplit('@').next().unwrap_or_default())
        }
        None => word.to_owned(),
    };
    text.to_string().split(' ').map(cut).collect::<Vec<_>>().join(" ")
}

async fn connect(
    endpoint: &Endpoint,
    listener: Listener,
    probe: bool,
    process: &mut Option<Process>,
) -> Result<RunningService<RoleClient, Listener>, PortError> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let lifecycle = match probe {
        true => ClientLifecycleMode::Auto {
            preferred_versions,
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        },
        false => ClientLifecycleMode::Initialize,
    };
    Ok(match endpoint {
        Endpoint::Command { words, env, folder } => {
            let (child, pipes) = Process::spawn(words, env, folder)?;
            *process = Some(child);
            listener.serve_with_lifecycle(guarded(pipes), lifecycle).await?
        }
        Endpoint::Url { url, token } => {
            let mut config = StreamableHttpClientTransportConfig::with_uri(&**url);
            (config.auth_header, config.reinit_on_expired_session) = (token.clone(), false);
            let transport =
                StreamableHttpClientTransport::with_client(super::http::client(url)?, config);
            listener.serve_with_lifecycle(guarded(transport), lifecycle).await?
        }
    })
}

/// Connects, and keeps the offer current until the server is lost.
async fn attend(
    options: &ServerOptions,
    link: &watch::Sender<Link>,
    probe: bool,
    process: &mut Option<Process>,
) -> Result<std::convert::Infallible, PortError> {
    let listener = Listener { link: link.clone(), calls: Arc::default() };
    let deadline = Instant::now() + PATIENCE;
    let late = |_| format!("it did not start within {PATIENCE:?}");
    let service =
        timeout_at(deadline, connect(&options.endpoint, listener.clone(), probe, process))
            .await
            .map_err(late)??;
    let session = Session {
        peer: service.peer().clone(),
        listener,
        runtime: tokio::runtime::Handle::current(),
    };

    let refresh = async {
        let offer = Arc::new(timeout_at(deadline, Offer::read(&session)).await.map_err(late)??);
        link.send_replace(Link {
            session: Some(session.clone()),
            offer: Some(offer),
            ..Link::default()
        });
        keep_current(&session, link).await
    };
    let exit = async {
        match process {
            Some(process) => {
                process.child.wait().await.map_or_else(|e| e.to_string(), |it| it.to_string())
            }
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        failed = refresh => failed,
        never = subscribe(&session) => Ok(never),
        _ = service.waiting() => Err("it closed the connection".into()),
        // Its pipes stay open if it left a child behind. The pause lets a last answer be read.
        status = async { (exit.await, sleep(FIRST_PAUSE).await).0 } => Err(format!("it ended with {status}").into()),
    }
}

async fn keep_current(
    session: &Session,
    link: &watch::Sender<Link>,
) -> Result<std::convert::Infallible, PortError> {
    let mut watched = link.subscribe();
    loop {
        drop(tokio::time::timeout(PATIENCE, watched.wait_for(|link| link.stale)).await);
        // Cleared first, so that a change during the read is not lost.
        link.send_modify(|link| link.rereading = std::mem::take(&mut link.stale));
        match tokio::time::timeout(PATIENCE, Offer::read(session)).await {
            Ok(Ok(offer)) => link.send_modify(|link| {
                link.offer = link.offer.take().filter(|it| **it == offer).or(Some(offer.into()))
            }),
            // It may only be busy, and a restart would lose the calls that are running.
            _ if !session.listener.calls.lock().is_empty() => {
                link.send_modify(|link| link.stale |= link.rereading);
            }
            Err(_) => return Err("it stopped answering".into()),
            Ok(Err(error)) => return Err(error),
        }
        link.send_modify(|link| link.rereading = false);
        sleep(FIRST_PAUSE).await;
    }
}

/// In the stateless revision, a server tells of changes only those who ask.
async fn subscribe(session: &Session) -> std::convert::Infallible {
    let info = session.peer.peer_info();
    if info.is_some_and(|info| {
        info.protocol_version.as_str() >= ProtocolVersion::V_2026_07_28.as_str()
    }) {
        let mut filter = SubscriptionFilter::default();
        (filter.tools_list_changed, filter.prompts_list_changed, filter.resources_list_changed) =
            (Some(true), Some(true), Some(true));
        while let Ok(mut subscription) = session.peer.listen(filter.clone()).await {
            while let Ok(Some(_)) = subscription.next().await {
                session.listener.doubt();
            }
            sleep(PATIENCE).await;
        }
    }
    std::future::pending().await
}
