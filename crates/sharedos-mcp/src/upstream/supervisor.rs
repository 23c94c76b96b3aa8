//! Keeping a server running.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sharedos_ports::PortError;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::handshake::{Handshake, Negotiated};
use super::http::{Http, Standing};
use super::inbox::{Failure, Inbox};
use super::launcher::Launched;
use super::listing::read_offer;
use super::options::{Endpoint, ServerOptions};
use super::process::{self, Process};
use super::session::{Session, Transport};
use super::state::{AwaitedLogin, ServerState, mark_stale};
use super::{pipes, redact};

/// How long a server may take to start and list what it has.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long it may take to list that again.
const REREAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How often its lists are read when it has told of no change.
const REREAD_INTERVAL: Duration = Duration::from_secs(30);
/// The pause before a restart doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A server that needs a login is tried again after this long, even if nobody has logged in.
const LONGEST_WAIT_FOR_LOGIN: Duration = Duration::from_mins(5);

pub(super) fn spawn(
    options: Arc<ServerOptions>,
    stop: CancellationToken,
) -> std::io::Result<watch::Receiver<ServerState>> {
    let (state, watched) = watch::channel(ServerState::default());
    let thread = std::thread::Builder::new().name(format!("mcp-{}", options.name));
    thread.spawn(move || {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let standing = Arc::new(Standing::new(options.authorizer.clone()));
            runtime.block_on(supervise(&options, &standing, &state, &stop));
            runtime.block_on(standing.settle());
            runtime.shutdown_background();
            Ok::<_, PortError>(())
        };
        let ended = catch_unwind(AssertUnwindSafe(run));
        if let Err(error) = ended.unwrap_or_else(|_| Err("its supervisor panicked".into())) {
            state.send_modify(|state| {
                state.session = None;
                state.trouble = Some(error.to_string());
            });
        }
    })?;
    Ok(watched)
}

/// One attempt to have the server running, with what must be ended after it.
struct Attempt {
    standing: Arc<Standing>,
    process: Option<Process>,
    session: Option<Session>,
    carrying: Option<JoinHandle<()>>,
}

/// How an attempt ends without trouble.
enum Restart {
    GreetedTwice,
    Expired,
}

async fn supervise(
    options: &ServerOptions,
    standing: &Arc<Standing>,
    state: &watch::Sender<ServerState>,
    stop: &CancellationToken,
) {
    let mut pause = FIRST_PAUSE;
    let mut handshake = Handshake::Hurried;
    while !stop.is_cancelled() {
        if let Some(hindrance) = (options.hindrance)() {
            state.send_modify(|state| state.trouble = Some(hindrance));
            stop.run_until_cancelled(sleep(FIRST_PAUSE)).await;
            continue;
        }
        let began = Instant::now();
        let mut attempt = Attempt {
            standing: Arc::clone(standing),
            process: None,
            session: None,
            carrying: None,
        };
        let ended = stop.run_until_cancelled(attempt.run_once(options, state, handshake)).await;
        let was_up = state.borrow().session.is_some();
        state.send_modify(|state| {
            state.session = None;
            state.stale = false;
            state.rereading = false;
        });
        let clues = attempt.end().await;
        let error = match ended {
            None => return,
            Some(Err(error)) => error,
            Some(Ok(Restart::GreetedTwice)) => {
                handshake = Handshake::Patient;
                continue;
            }
            Some(Ok(Restart::Expired)) => {
                sleep(FIRST_PAUSE.saturating_sub(began.elapsed())).await;
                continue;
            }
        };

        let failure = error.downcast_ref::<Failure>();
        if !was_up && !failure.is_some_and(Failure::bars_every_request) {
            let has_tried_both = handshake == Handshake::Initialize;
            handshake = if has_tried_both { Handshake::Hurried } else { Handshake::Initialize };
            // A quick failure is no trouble until both have been tried.
            if !has_tried_both && began.elapsed() < START_TIMEOUT {
                continue;
            }
        }
        let trouble = describe_failure(options, &error, &clues);
        // The caller may be reading this log, and the last words of a server that has taken calls
        // may hold what a view hides.
        let logged = describe_failure(options, &error, if was_up { &[] } else { &clues });
        let login = failure.zip(options.authorizer.as_ref());
        let login =
            login.and_then(|(failure, authorizer)| AwaitedLogin::after(failure, authorizer));
        // A missing login is no fault, and each call and status tells of it.
        if login.is_none() {
            tracing::warn!(server = %options.name, trouble = ?logged, "an MCP server is down");
        }
        state.send_modify(|state| {
            state.trouble = Some(trouble);
            state.failure = failure.cloned();
            state.awaited_login = login.clone();
        });
        if let Some(login) = login {
            let polling = async {
                while !login.has_come() {
                    sleep(FIRST_PAUSE).await;
                }
            };
            stop.run_until_cancelled(timeout(LONGEST_WAIT_FOR_LOGIN, polling)).await;
            continue;
        }
        if was_up && began.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        let wait = if let Some(Failure::Throttled { left, .. }) = failure {
            pause.max(*left)
        } else {
            pause
        };
        stop.run_until_cancelled(sleep(wait)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn describe_failure(options: &ServerOptions, error: &PortError, clues: &[String]) -> String {
    let mut text = error.to_string();
    for clue in clues {
        text += &format!("; {clue}");
    }
    let text = redact::without_keys(&text);
    let Endpoint::Url { url, token } = &options.endpoint else { return text };
    let secrets = options.headers.iter().map(|(_, value)| value).chain(token);
    redact::without_path_and_query(redact::without(text, secrets), url)
}

impl Attempt {
    /// Connects, and keeps the offer current until the server is lost.
    async fn run_once(
        &mut self,
        options: &ServerOptions,
        state: &watch::Sender<ServerState>,
        handshake: Handshake,
    ) -> Result<Restart, PortError> {
        let deadline = Instant::now() + START_TIMEOUT;
        let late = |_| format!("it did not start within {START_TIMEOUT:?}");
        let session = timeout_at(deadline, self.connect(options, state)).await.map_err(late)??;
        let inbox = Arc::clone(&session.inbox);

        let serving = async {
            let negotiated =
                timeout_at(deadline, handshake.negotiate(session)).await.map_err(late)??;
            let Negotiated::Ready(session, introduction) = negotiated else {
                return Ok(Restart::GreetedTwice);
            };
            let offer = timeout_at(deadline, read_offer(&session, &introduction)).await;
            let offer = offer.map_err(late)??;
            state.send_modify(|state| {
                state.session = Some(session.clone());
                (state.trouble, state.failure, state.awaited_login) = (None, None, None);
                state.take_offer(offer);
            });
            let listening = async {
                session.listen().await;
                std::future::pending().await
            };
            let Err(error) = tokio::select! {
                failed = keep_current(&session, &introduction, state) => failed,
                never = listening => never,
            };
            Err(error)
        };
        tokio::select! {
            biased;
            why = inbox.ended() => match why {
                Failure::Expired if state.borrow().session.is_some() => Ok(Restart::Expired),
                why => Err(why.into()),
            },
            ended = serving => ended,
            status = exit_status(&mut self.process) => Err(format!("it ended with {status}").into()),
        }
    }

    async fn connect(
        &mut self,
        options: &ServerOptions,
        state: &watch::Sender<ServerState>,
    ) -> Result<Session, PortError> {
        let state = state.clone();
        let (inbox, replies) = Inbox::new(move || mark_stale(&state));
        let inbox = Arc::new(inbox);
        let transport = match &options.endpoint {
            Endpoint::Command { words, env, folder } => {
                self.adopt(process::spawn(words, env, folder)?, replies, &inbox)?
            }
            Endpoint::Launcher(launcher) => {
                self.adopt(launcher.launch().await?, replies, &inbox)?
            }
            Endpoint::Url { url, token } => {
                let http = Arc::new(Http::new(
                    url,
                    token.as_deref(),
                    &options.headers,
                    Arc::clone(&self.standing),
                )?);
                let sending = Arc::clone(&http);
                self.carrying = Some(tokio::spawn(async move { sending.send_each(replies).await }));
                Transport::Http(http, Handle::current())
            }
        };
        Ok(self.session.insert(Session { transport, inbox, is_stateless: false }).clone())
    }

    fn adopt(
        &mut self,
        launched: Launched,
        replies: mpsc::Receiver<String>,
        inbox: &Arc<Inbox>,
    ) -> std::io::Result<Transport> {
        let (process, streams) = Process::adopt(launched)?;
        self.process = Some(process);
        // While the server does not read, callers wait here and can still give up.
        let (requests, unwritten) = mpsc::channel(4);
        let inbox = Arc::clone(inbox);
        let carrying = async move { pipes::carry(streams, unwritten, replies, &inbox).await };
        self.carrying = Some(tokio::spawn(carrying));
        Ok(Transport::Pipes(requests))
    }

    /// Returns what may explain a failure.
    async fn end(self) -> Vec<String> {
        if let Some(carrying) = self.carrying {
            carrying.abort();
        }
        if let Some(Session { transport, inbox, .. }) = self.session {
            let was_open = !inbox.has_ended();
            inbox.end(&Failure::Lost("it was stopped".to_owned()));
            if let (Transport::Http(http, _), true) = (transport, was_open) {
                http.end_session().await;
            }
        }
        match self.process {
            Some(process) => process.end().await,
            None => Vec::new(),
        }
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
    introduction: &Value,
    state: &watch::Sender<ServerState>,
) -> Result<Infallible, PortError> {
    let mut watched = state.subscribe();
    loop {
        drop(timeout(REREAD_INTERVAL, watched.wait_for(|state| state.stale)).await);
        // Cleared first, so that a change during the read is not lost.
        state.send_modify(|state| state.rereading = std::mem::take(&mut state.stale));
        match timeout(REREAD_TIMEOUT, read_offer(session, introduction)).await {
            Ok(Ok(offer)) => state.send_modify(|state| state.take_offer(offer)),
            // The attempt is about to hear why.
            _ if session.inbox.has_ended() => {}
            // The session is still good, and another would only add to the requests.
            Ok(Err(Failure::Throttled { .. })) => {}
            // It may only be busy, and a restart would lose the calls that are running.
            _ if session.inbox.has_calls() => {
                state.send_modify(|state| state.stale |= state.rereading);
            }
            Err(_) => return Err("it stopped answering".into()),
            Ok(Err(error)) => return Err(error.into()),
        }
        state.send_modify(|state| state.rereading = false);
        sleep(FIRST_PAUSE).await;
    }
}
