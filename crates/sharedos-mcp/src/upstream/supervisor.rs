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

use super::greeting::{Greeted, Greeting};
use super::http::Http;
use super::inbox::{Failure, Inbox};
use super::launcher::Launched;
use super::link::{Link, mark_stale};
use super::listing::read_offer;
use super::options::{Endpoint, ServerOptions};
use super::process::{self, Process};
use super::session::{Session, Transport};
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

pub(super) fn spawn(
    options: Arc<ServerOptions>,
    stop: CancellationToken,
) -> std::io::Result<watch::Receiver<Link>> {
    let (link, watched) = watch::channel(Link::default());
    let thread = std::thread::Builder::new().name(format!("mcp-{}", options.name));
    thread.spawn(move || {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(supervise(&options, &link, &stop));
            runtime.shutdown_background();
            Ok::<_, PortError>(())
        };
        let ended = catch_unwind(AssertUnwindSafe(run));
        if let Err(error) = ended.unwrap_or_else(|_| Err("its supervisor panicked".into())) {
            link.send_modify(|link| {
                link.session = None;
                link.trouble = Some(error.to_string());
            });
        }
    })?;
    Ok(watched)
}

/// One attempt to have the server running, with what must be ended after it.
#[derive(Default)]
struct Attempt {
    process: Option<Process>,
    session: Option<Session>,
    carrying: Option<JoinHandle<()>>,
}

/// How an attempt ends without trouble.
enum Restart {
    GreetedTwice,
    Expired,
}

async fn supervise(options: &ServerOptions, link: &watch::Sender<Link>, stop: &CancellationToken) {
    let mut pause = FIRST_PAUSE;
    let mut greeting = Greeting::Hurried;
    while !stop.is_cancelled() {
        if let Some(hindrance) = (options.hindrance)() {
            link.send_modify(|link| link.trouble = Some(hindrance));
            stop.run_until_cancelled(sleep(FIRST_PAUSE)).await;
            continue;
        }
        let began = Instant::now();
        let mut attempt = Attempt::default();
        let ended = stop.run_until_cancelled(attempt.attend(options, link, greeting)).await;
        let was_up = link.borrow().session.is_some();
        link.send_modify(|link| {
            link.session = None;
            link.stale = false;
            link.rereading = false;
        });
        let clues = attempt.end().await;
        let error = match ended {
            None => return,
            Some(Err(error)) => error,
            Some(Ok(Restart::GreetedTwice)) => {
                greeting = Greeting::Patient;
                continue;
            }
            Some(Ok(Restart::Expired)) => {
                sleep(FIRST_PAUSE.saturating_sub(began.elapsed())).await;
                continue;
            }
        };

        if !was_up {
            let has_tried_both = greeting == Greeting::Initialize;
            greeting = if has_tried_both { Greeting::Hurried } else { Greeting::Initialize };
            // A quick failure is no trouble until both have been tried.
            if !has_tried_both && began.elapsed() < START_TIMEOUT {
                continue;
            }
        }
        let trouble = describe_failure(options, &error, &clues);
        // The caller may be reading this log, and the last words of a server that has taken calls
        // may hold what a view hides.
        let logged = describe_failure(options, &error, if was_up { &[] } else { &clues });
        tracing::warn!(server = %options.name, trouble = ?logged, "an MCP server is down");
        link.send_modify(|link| link.trouble = Some(trouble));
        if was_up && began.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        stop.run_until_cancelled(sleep(pause)).await;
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
    async fn attend(
        &mut self,
        options: &ServerOptions,
        link: &watch::Sender<Link>,
        greeting: Greeting,
    ) -> Result<Restart, PortError> {
        let deadline = Instant::now() + START_TIMEOUT;
        let late = |_| format!("it did not start within {START_TIMEOUT:?}");
        let session = timeout_at(deadline, self.connect(options, link)).await.map_err(late)??;
        let inbox = Arc::clone(&session.inbox);

        let serving = async {
            let greeted = timeout_at(deadline, greeting.greet(session)).await.map_err(late)??;
            let Greeted::Ready(session, introduction) = greeted else {
                return Ok(Restart::GreetedTwice);
            };
            let offer = timeout_at(deadline, read_offer(&session, &introduction)).await;
            let offer = offer.map_err(late)??;
            link.send_modify(|link| {
                link.session = Some(session.clone());
                link.trouble = None;
                link.take_offer(offer);
            });
            let listening = async {
                session.listen().await;
                std::future::pending().await
            };
            let Err(error) = tokio::select! {
                failed = keep_current(&session, &introduction, link) => failed,
                never = listening => never,
            };
            Err(error)
        };
        tokio::select! {
            biased;
            why = inbox.ended() => match why {
                Failure::Expired if link.borrow().session.is_some() => Ok(Restart::Expired),
                why => Err(why.into()),
            },
            ended = serving => ended,
            status = exit_status(&mut self.process) => Err(format!("it ended with {status}").into()),
        }
    }

    async fn connect(
        &mut self,
        options: &ServerOptions,
        link: &watch::Sender<Link>,
    ) -> Result<Session, PortError> {
        let link = link.clone();
        let (inbox, replies) = Inbox::new(move || mark_stale(&link));
        let inbox = Arc::new(inbox);
        let transport = match &options.endpoint {
            Endpoint::Command { words, env, folder } => {
                self.adopt(process::spawn(words, env, folder)?, replies, &inbox)?
            }
            Endpoint::Launcher(launcher) => {
                self.adopt(launcher.launch().await?, replies, &inbox)?
            }
            Endpoint::Url { url, token } => {
                let http = Arc::new(Http::new(url, token.as_deref(), &options.headers)?);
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
                http.leave().await;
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
    link: &watch::Sender<Link>,
) -> Result<Infallible, PortError> {
    let mut watched = link.subscribe();
    loop {
        drop(timeout(REREAD_INTERVAL, watched.wait_for(|link| link.stale)).await);
        // Cleared first, so that a change during the read is not lost.
        link.send_modify(|link| link.rereading = std::mem::take(&mut link.stale));
        match timeout(REREAD_TIMEOUT, read_offer(session, introduction)).await {
            Ok(Ok(offer)) => link.send_modify(|link| link.take_offer(offer)),
            // The attempt is about to hear why.
            _ if session.inbox.has_ended() => {}
            // It may only be busy, and a restart would lose the calls that are running.
            _ if session.inbox.has_calls() => {
                link.send_modify(|link| link.stale |= link.rereading);
            }
            Err(_) => return Err("it stopped answering".into()),
            Ok(Err(error)) => return Err(error.into()),
        }
        link.send_modify(|link| link.rereading = false);
        sleep(FIRST_PAUSE).await;
    }
}
