//! Keeping a server running.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use sharedos_ports::PortError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::listing::read_offer;
use super::options::{Endpoint, ServerOptions};
use super::process::{self, Process};
use super::session::{Link, Listener, Session};
use super::{flood, http, redact};

/// How long a server may take to start and list what it has.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long it may take to list that again.
const REREAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How often its lists are read when it has told of no change.
const REREAD_INTERVAL: Duration = Duration::from_secs(30);
/// How long to wait before subscribing again, once a subscription has ended.
const RESUBSCRIBE_PAUSE: Duration = Duration::from_secs(30);
/// The pause before a restart doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How a connection begins. Some older servers fall over when asked which revision they speak, so
/// attempts take turns until one of the two works.
#[derive(Clone, Copy, PartialEq)]
enum Greeting {
    /// Ask which revisions the server speaks.
    Discover,
    /// Send `initialize` straight away.
    Initialize,
}

impl Greeting {
    fn other(self) -> Self {
        match self {
            Self::Discover => Self::Initialize,
            Self::Initialize => Self::Discover,
        }
    }

    fn lifecycle(self) -> ClientLifecycleMode {
        match self {
            Self::Discover => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: Some(ProtocolVersion::V_2025_11_25),
            },
            Self::Initialize => ClientLifecycleMode::Initialize,
        }
    }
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
    let mut pause = FIRST_PAUSE;
    let mut greeting = Greeting::Discover;
    while !stop.is_cancelled() {
        if let Some(hindrance) = (options.hindrance)() {
            link.send_modify(|link| link.trouble = Some(hindrance));
            stop.run_until_cancelled(sleep(FIRST_PAUSE)).await;
            continue;
        }
        let began = Instant::now();
        let mut process = None;
        let ended = stop.run_until_cancelled(attend(options, link, greeting, &mut process)).await;
        let was_up = link.borrow().session.is_some();
        link.send_modify(|link| {
            link.session = None;
            link.stale = false;
            link.rereading = false;
        });
        let clues = match process {
            Some(process) => process.end().await,
            None => Vec::new(),
        };
        let Some(Err(error)) = ended else { return };

        if !was_up {
            greeting = greeting.other();
            // A quick failure is no trouble until both greetings have been tried.
            if greeting == Greeting::Initialize && began.elapsed() < START_TIMEOUT {
                continue;
            }
        }
        let trouble = describe_failure(&options.endpoint, &error, &clues);
        // The caller may be reading this log, and the last words of a server that has taken calls
        // may hold what a view hides.
        let logged_clues = if was_up { &[] } else { clues.as_slice() };
        let logged = describe_failure(&options.endpoint, &error, logged_clues);
        tracing::warn!(server = %options.name, trouble = ?logged, "an MCP server is down");
        link.send_modify(|link| link.trouble = Some(trouble));
        if was_up && began.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        stop.run_until_cancelled(sleep(pause)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn describe_failure(endpoint: &Endpoint, error: &PortError, clues: &[String]) -> String {
    let mut text = error.to_string();
    for clue in clues {
        text += &format!("; {clue}");
    }
    let text = redact::without_keys(&text);
    match endpoint {
        Endpoint::Url { url, .. } => redact::without_path_and_query(text, url),
        Endpoint::Command { .. } | Endpoint::Launcher(_) => text,
    }
}

async fn connect(
    endpoint: &Endpoint,
    listener: Listener,
    greeting: Greeting,
    process: &mut Option<Process>,
) -> Result<RunningService<RoleClient, Listener>, PortError> {
    let lifecycle = greeting.lifecycle();
    let launched = match endpoint {
        Endpoint::Command { words, env, folder } => process::spawn(words, env, folder)?,
        Endpoint::Launcher(launcher) => launcher.launch().await?,
        Endpoint::Url { url, token } => {
            let mut config = StreamableHttpClientTransportConfig::with_uri(&**url);
            config.auth_header = token.clone();
            // rmcp would send the request again, and a call is sent only once.
            config.reinit_on_expired_session = false;
            let transport = StreamableHttpClientTransport::with_client(http::client(url)?, config);
            return Ok(listener.serve_with_lifecycle(flood::guarded(transport), lifecycle).await?);
        }
    };
    let (adopted, pipes) = Process::adopt(launched)?;
    *process = Some(adopted);
    Ok(listener.serve_with_lifecycle(flood::guarded(pipes), lifecycle).await?)
}

/// Connects, and keeps the offer current until the server is lost.
async fn attend(
    options: &ServerOptions,
    link: &watch::Sender<Link>,
    greeting: Greeting,
    process: &mut Option<Process>,
) -> Result<Infallible, PortError> {
    let listener = Listener { link: link.clone(), calls: Arc::default() };
    let deadline = Instant::now() + START_TIMEOUT;
    let late = |_| format!("it did not start within {START_TIMEOUT:?}");
    let connecting = connect(&options.endpoint, listener.clone(), greeting, process);
    let service = timeout_at(deadline, connecting).await.map_err(late)??;
    let session = Session {
        peer: service.peer().clone(),
        listener,
        runtime: tokio::runtime::Handle::current(),
    };

    let refresh = async {
        let offer = Arc::new(timeout_at(deadline, read_offer(&session)).await.map_err(late)??);
        link.send_replace(Link {
            session: Some(session.clone()),
            offer: Some(offer),
            ..Link::default()
        });
        keep_current(&session, link).await
    };
    tokio::select! {
        failed = refresh => failed,
        never = subscribe(&session) => Ok(never),
        _ = service.waiting() => Err("it closed the connection".into()),
        status = exit_status(process) => Err(format!("it ended with {status}").into()),
    }
}

/// Waits for the server's process to end, since its pipes stay open if it left a child behind.
async fn exit_status(process: &mut Option<Process>) -> String {
    let Some(process) = process else { return std::future::pending().await };
    let status = process.wait().await;
    // This lets a last answer be read.
    sleep(FIRST_PAUSE).await;
    status
}

async fn keep_current(
    session: &Session,
    link: &watch::Sender<Link>,
) -> Result<Infallible, PortError> {
    let mut watched = link.subscribe();
    loop {
        drop(timeout(REREAD_INTERVAL, watched.wait_for(|link| link.stale)).await);
        // Cleared first, so that a change during the read is not lost.
        link.send_modify(|link| link.rereading = std::mem::take(&mut link.stale));
        match timeout(REREAD_TIMEOUT, read_offer(session)).await {
            Ok(Ok(offer)) => link.send_modify(|link| {
                // A catalogue is rebuilt when this pointer changes, so an equal offer keeps it.
                if link.offer.as_deref() != Some(&offer) {
                    link.offer = Some(Arc::new(offer));
                }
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
async fn subscribe(session: &Session) -> Infallible {
    let info = session.peer.peer_info();
    let stateless = ProtocolVersion::V_2026_07_28;
    if info.is_some_and(|info| info.protocol_version.as_str() >= stateless.as_str()) {
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = Some(true);
        filter.prompts_list_changed = Some(true);
        filter.resources_list_changed = Some(true);
        while let Ok(mut subscription) = session.peer.listen(filter.clone()).await {
            while let Ok(Some(_)) = subscription.next().await {
                session.listener.mark_stale();
            }
            sleep(RESUBSCRIBE_PAUSE).await;
        }
    }
    std::future::pending().await
}
