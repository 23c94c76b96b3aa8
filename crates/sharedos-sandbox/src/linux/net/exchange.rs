//! Sending a request that has been allowed, and bringing its answer back.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper::header::{CONTENT_ENCODING, HeaderValue, PROXY_AUTHORIZATION, UPGRADE};
use hyper::http::request;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use sharedos_kernel::CallEnd;
use sharedos_net::{Destination, is_public};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::cleaning::{remove_hop_headers, without_echoes};
use super::client::Client;
use super::content::Content;
use super::dial::{Stream, Traffic, Way, check_answer};
use super::echo::Echoes;
use super::gate::OPENING_TIMEOUT;
use super::passage::{Body, Grounds, Guarded, Passage, Sending};
use super::refusal::Refusal;
use super::splice::splice;

pub(super) const MAX_HEADERS: usize = 512;
/// A plain client may have half closed, so it cannot be told whether it still waits.
const PLAIN_RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a kept connection gets to finish with its last request.
const TIME_TO_BE_READY: Duration = Duration::from_millis(100);

/// Where requests go. It is shown as the start of their URLs.
#[derive(Clone, PartialEq)]
pub(super) struct Origin {
    pub(super) destination: Destination,
    pub(super) is_tls: bool,
}

/// Sends the requests of one client, and keeps the connection of the last for the next.
pub(super) struct Courier {
    pub(super) client: Client,
    kept: Mutex<Option<Connection>>,
}

struct Connection {
    origin: Origin,
    way: Way,
    sender: SendRequest<Body>,
}

impl Origin {
    pub(super) fn default_port(&self) -> u16 {
        if self.is_tls { 443 } else { 80 }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_tls { "https://" } else { "http://" })?;
        match &self.destination {
            Destination { host, port } if *port == self.default_port() => {
                f.write_str(&host.in_url())
            }
            destination => destination.fmt(f),
        }
    }
}

impl Courier {
    pub(super) fn new(client: Client) -> Self {
        Self { client, kept: Mutex::default() }
    }

    /// Sends the request once, under `passage`, and gives the answer without the `echoes`.
    pub(super) async fn send(
        &self,
        origin: &Origin,
        passage: Passage,
        request: (request::Parts, Content),
        echoes: Echoes,
    ) -> Result<Response<Body>, Refusal> {
        let grounds = Arc::clone(&passage.grounds);
        let mut end = CallEnd::NotBegun;
        let answer = self.exchange(origin, passage, request, echoes, &mut end).await;
        if let Grounds::Call { call, .. } = &*grounds {
            call.end(end).await;
        }
        answer
    }

    async fn exchange(
        &self,
        origin: &Origin,
        mut passage: Passage,
        (mut head, content): (request::Parts, Content),
        mut echoes: Echoes,
        end: &mut CallEnd,
    ) -> Result<Response<Body>, Refusal> {
        let gate = &self.client.gate;
        let kept = self.take_kept(origin, &mut passage).await?;
        let is_reused = kept.is_some();
        let mut connection = match kept {
            Some(kept) => kept,
            None => self.connect(origin, &mut passage).await?,
        };
        gate.barrier.pass().await?;
        // Connecting takes a while, and only the body is guarded.
        if passage.epoch != gate.process.epoch() {
            passage = Arc::clone(gate).renew(passage).await?;
        }

        let (until_done, done) = oneshot::channel::<()>();
        self.client.carry(passage.clone(), done);
        let upgrade =
            head.extensions.remove::<OnUpgrade>().filter(|_| head.headers.contains_key(UPGRADE));
        let sending = Arc::new(Sending(Arc::clone(&passage.grounds)));
        let upgrade = upgrade.map(|upgrade| (upgrade, Arc::clone(&sending)));
        let body = Guarded::new(content.into_body(), gate, &passage).into_body(sending);
        connection.address(&mut head)?;

        *end = CallEnd::Failed;
        let answering = connection.sender.try_send_request(Request::from_parts(head, body));
        let patience = if origin.is_tls { Duration::MAX } else { PLAIN_RESPONSE_TIMEOUT };
        let mut answer = match timeout(patience, answering).await.map_err(io::Error::from)? {
            Ok(answer) => answer,
            Err(mut error) => {
                if error.take_message().is_some() {
                    *end = CallEnd::NotBegun;
                }
                return Err(failure(error.into_error(), is_reused));
            }
        };
        *end = CallEnd::Done;
        if connection.is_to_a_proxy() {
            check_answer(answer.status())?;
            connection.hide_password(&answer, &mut echoes);
        }

        let is_switching = answer.status() == StatusCode::SWITCHING_PROTOCOLS;
        let outside = is_switching.then(|| hyper::upgrade::on(&mut answer));
        let (mut head, body) = answer.into_parts();
        head.version = Version::HTTP_11;
        remove_hop_headers(&mut head.headers, is_switching);
        let body = without_echoes(&mut head, body, &mut echoes)?;
        let Some(outside) = outside else {
            *self.kept.lock() = Some(connection);
            return Ok(Response::from_parts(
                head,
                Guarded::new(body, gate, &passage).into_body(until_done),
            ));
        };

        let unasked =
            || Refusal::BadGateway("the host has switched to another protocol unasked".into());
        let (inside, sending) = upgrade.ok_or_else(unasked)?;
        let client = self.client.clone();
        self.client.spawn(async move {
            let _kept = (until_done, sending);
            if let Ok((inside, outside)) = tokio::try_join!(inside, outside) {
                let outside = Guarded::new(TokioIo::new(outside), &client.gate, &passage);
                drop(
                    splice(TokioIo::new(inside), outside, echoes.in_frames(), &client.slots).await,
                );
            }
        });
        Ok(Response::from_parts(head, Body::default()))
    }

    /// The connection of the last request, if it is open and this one may take its way.
    async fn take_kept(
        &self,
        origin: &Origin,
        passage: &mut Passage,
    ) -> Result<Option<Connection>, Refusal> {
        let Some(mut kept) = self.kept.lock().take().filter(|kept| kept.origin == *origin) else {
            return Ok(None);
        };
        let addresses = kept.way.addresses();
        let is_open_to_all = !addresses.is_empty() && addresses.iter().all(|it| is_public(it.ip()));
        if !is_open_to_all && passage.wanted.least_depth == 0 {
            let (way, passage) = (kept.way.clone(), passage.clone());
            self.client.gate.decide(move |gate| gate.check_way(&way, &passage)).await?;
        }
        passage.way = Some(kept.way.clone());
        let is_ready = matches!(timeout(TIME_TO_BE_READY, kept.sender.ready()).await, Ok(Ok(())));
        Ok(is_ready.then_some(kept))
    }

    async fn connect(&self, origin: &Origin, passage: &mut Passage) -> Result<Connection, Refusal> {
        let gate = &self.client.gate;
        let traffic = if origin.is_tls { Traffic::Any } else { Traffic::PlainRequests };
        let (mut stream, way) = gate.open(passage, traffic).await?;
        if origin.is_tls {
            let connector = TlsConnector::from(gate.settings.trust()?.client()?);
            stream = start_tls(&connector, stream, &origin.destination).await?;
        }
        let handshake = Builder::new()
            .preserve_header_case(true)
            .max_headers(MAX_HEADERS)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        // The sender hears of any error.
        self.client.spawn(async { drop(connection.with_upgrades().await) });
        Ok(Connection { origin: origin.clone(), way, sender })
    }
}

impl Connection {
    fn is_to_a_proxy(&self) -> bool {
        !self.origin.is_tls && matches!(self.way, Way::ByProxy { .. })
    }

    /// A proxy's page of errors may quote the request, as it is or in a link.
    fn hide_password(&self, answer: &Response<Incoming>, echoes: &mut Echoes) {
        if let Way::ByProxy { proxy, .. } = &self.way
            && let Some(Ok(header)) = proxy.basic_auth().map(HeaderValue::to_str)
            && answer.status() >= StatusCode::BAD_REQUEST
            && !answer.headers().contains_key(CONTENT_ENCODING)
        {
            // A link escapes the signs of Base64, and leaves what is between them.
            let parts = header.trim_start_matches("Basic ").split(['+', '/', '=']);
            parts.filter(|part| part.len() > 3).for_each(|part| echoes.add(part, 0, "..."));
        }
    }

    /// Makes a request to a host into one to the owner's proxy, if it goes there.
    fn address(&self, head: &mut request::Parts) -> Result<(), Refusal> {
        head.version = Version::HTTP_11;
        if let Way::ByProxy { proxy, .. } = &self.way
            && self.is_to_a_proxy()
        {
            if head.method == Method::TRACE {
                return Err(Refusal::Malformed(
                    "TRACE would show your user's proxy to the sandbox",
                ));
            }
            head.uri = format!("{}{}", self.origin, head.uri).parse().map_err(io::Error::other)?;
            head.headers.extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())));
        }
        Ok(())
    }
}

async fn start_tls(
    connector: &TlsConnector,
    stream: Box<dyn Stream>,
    destination: &Destination,
) -> Result<Box<dyn Stream>, Refusal> {
    let name = ServerName::try_from(destination.host.to_string()).map_err(io::Error::other)?;
    match timeout(OPENING_TIMEOUT, connector.connect(name, stream))
        .await
        .map_err(io::Error::from)?
    {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(Refusal::BadGateway(format!(
            "TLS with {destination} has failed, so nothing was sent: {error}. If it has an authority of its own, \
             your user can name that in SSL_CERT_FILE, in a file outside the project"
        ))),
    }
}

fn failure(error: hyper::Error, is_reused: bool) -> Refusal {
    if error.is_parse() {
        Refusal::BadGateway(format!("the host's answer is not well-formed HTTP: {error}"))
    } else if is_reused {
        Refusal::Dropped
    } else {
        Refusal::BadGateway(format!("the host has given no answer: {error}"))
    }
}
