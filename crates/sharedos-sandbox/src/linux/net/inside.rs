//! Looking inside a connection: ending its TLS, and answering each request as it is decided.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{ACCEPT, CONTENT_TYPE, EXPECT, HOST, UPGRADE};
use hyper::http::request::Parts;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use sharedos_net::{CONNECT, Destination, Host};
use sharedos_ports::{Action, ReasonCode, Requirement};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::cleaning::remove_hop_headers;
use super::client::Client;
use super::content::Content;
use super::credentials;
use super::dial::Stream;
use super::exchange::{Courier, MAX_HEADERS, Origin};
use super::passage::Body;
use super::refusal::Refusal;
use super::request::{Admitted, admit};

pub(super) const MAX_HEAD_BYTES: usize = 64 * 1024;
/// For a request's head, and so also for a connection that is idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const TLS_HANDSHAKE: u8 = 0x16;

/// The requests of one client.
pub(super) struct Conversation {
    pub(super) courier: Courier,
    has_begun: AtomicBool,
}

/// Serves a connection to `destination`, which may speak TLS or plain HTTP.
pub(super) async fn serve(client: Client, stream: impl Stream + 'static, destination: Destination) {
    let Ok(Some((stream, is_tls, server_name))) =
        timeout(HEAD_TIMEOUT, greet(&client, stream, &destination.host)).await
    else {
        return;
    };
    let origin = Arc::new(Origin { destination, is_tls });
    let is_misdirected = server_name
        .is_some_and(|name| Host::parse(&name).as_ref() != Some(&origin.destination.host));
    converse(client, stream, is_tls, move |conversation, request| {
        let origin = Arc::clone(&origin);
        async move {
            if is_misdirected || !is_addressed_to(&request, &origin) {
                return Err(conversation.refuse_misdirected(&origin.destination)?);
            }
            conversation.decide_and_send(&origin, request).await
        }
    })
    .await;
}

/// Gives the stream of requests, whether it came through TLS, and the name that was asked for there.
async fn greet(
    client: &Client,
    stream: impl Stream + 'static,
    host: &Host,
) -> Option<(Box<dyn Stream>, bool, Option<String>)> {
    let mut stream = BufReader::new(stream);
    if *stream.fill_buf().await.ok()?.first()? != TLS_HANDSHAKE {
        return Some((Box::new(stream), false, None));
    }
    let server = client.gate.settings.trust().ok()?.authority.server_for(host).ok()?;
    let stream = TlsAcceptor::from(server).accept(stream).await.ok()?;
    let name = stream.get_ref().1.server_name().map(str::to_owned);
    Some((Box::new(stream), true, name))
}

/// Has `answer` answer each request on `stream`, and tells the client of each refusal.
pub(super) async fn converse<Answering>(
    client: Client,
    stream: impl Stream + 'static,
    is_tls: bool,
    answer: impl Fn(Arc<Conversation>, Request<Incoming>) -> Answering,
) where
    Answering: Future<Output = Result<Response<Body>, Refusal>>,
{
    let conversation =
        Arc::new(Conversation { courier: Courier::new(client), has_begun: false.into() });
    let service = service_fn(move |request: Request<Incoming>| {
        let mut kinds = [ACCEPT, CONTENT_TYPE]
            .into_iter()
            .filter_map(|it| request.headers().get(it)?.to_str().ok());
        let speaks_json = kinds.any(|kind| kind.contains("json"));
        let answering = answer(Arc::clone(&conversation), request);
        async move {
            answering.await.or_else(|refusal| match refusal {
                Refusal::Dropped => Err(refusal),
                refusal => Ok(refusal.to_response(speaks_json)),
            })
        }
    });
    let connection = Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .half_close(!is_tls)
        .preserve_header_case(true)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    // Hyper has already told the client of any error that it could be told of.
    drop(connection.await);
}

/// Another name could choose another site that is served from the same address.
fn is_addressed_to(request: &Request<Incoming>, origin: &Origin) -> bool {
    let is_it = |name: &str| {
        Destination::parse(name, Some(origin.default_port())).is_some_and(
            |Destination { host, port }| {
                let is_forwarded = origin.destination.host == Host::Localhost && host.is_loopback();
                port == origin.destination.port && (host == origin.destination.host || is_forwarded)
            },
        )
    };
    let mut hosts = request.headers().get_all(HOST).iter();
    hosts.next().is_some_and(|host| host.to_str().is_ok_and(is_it))
        && hosts.next().is_none()
        && request.uri().authority().is_none_or(|it| is_it(it.as_str()))
}

/// Makes a request's head what the host is to get. `Upgrade` stays if `keeps_upgrade`.
pub(super) fn prepare(head: &mut Parts, keeps_upgrade: bool) -> Result<(), Refusal> {
    let host = head.headers.get(HOST).cloned();
    remove_hop_headers(&mut head.headers, keeps_upgrade);
    // `Connection` may have named it. Strict servers refuse a request that has it twice.
    if let Some(host) = host {
        head.headers.insert(HOST, host);
    }
    let target = match head.uri.query() {
        Some(query) => format!("{}?{query}", head.uri.path()),
        None => head.uri.path().to_owned(),
    };
    let path = Uri::builder().path_and_query(target).build();
    head.uri = path.map_err(|_| Refusal::Malformed("the request has no path"))?;
    Ok(())
}

impl Conversation {
    pub(super) async fn decide_and_send(
        &self,
        origin: &Origin,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let (mut head, body) = request.into_parts();
        let waits_to_send = head.headers.contains_key(EXPECT);
        // After any other upgrade, requests could follow that nobody decides.
        let is_websocket = head.method == hyper::Method::GET
            && head
                .headers
                .get(UPGRADE)
                .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"));
        prepare(&mut head, is_websocket)?;

        let mut content = Content::Streaming(body);
        let is_first = !self.has_begun.swap(true, Ordering::Relaxed);
        let admitted =
            admit(&self.courier.client.gate, origin, &head, &mut content, is_first).await;
        let Admitted { passage, secrets, values } = match admitted {
            Ok(admitted) => admitted,
            Err(refusal) => {
                if !waits_to_send {
                    content.drain().await;
                }
                return Err(refusal);
            }
        };

        let echoes = credentials::fill_in(&mut head.headers, &secrets, &values);
        let answer = self.courier.send(origin, passage, (head, content), echoes).await?;
        if answer.status() == StatusCode::UNAUTHORIZED {
            secrets.iter().for_each(|secret| secret.note_rejection());
        }
        Ok(answer)
    }

    fn refuse_misdirected(&self, destination: &Destination) -> Result<Refusal, Refusal> {
        let wanted = Requirement::new(destination.top()?, Action::literal(CONNECT));
        let reason = ReasonCode::custom("misdirected_request");
        self.courier.client.gate.process.refuse(&wanted, reason.clone());
        let remedy =
            format!("The name in TLS and the header Host must both be those of {destination}.");
        Ok(Refusal::denied(&wanted, reason, remedy))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_gets_its_name_exactly_once() {
        for connection in ["keep-alive", "host"] {
            let request =
                Request::get("/").header(HOST, "a.example").header("connection", connection);
            let (mut head, ()) = request.body(()).unwrap().into_parts();
            assert!(prepare(&mut head, false).is_ok());
            assert_eq!(Vec::from_iter(head.headers.get_all(HOST)), ["a.example"], "{connection}");
        }
    }
}
