//! The HTTP proxy: tunnels by `CONNECT`, and plain requests for an absolute URI.
//!
//! Each request is decided, and gets a connection of its own to its host. So a client that keeps
//! its connection to the proxy alive gains nothing by it.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HOST, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, Uri, Version, client, server, upgrade};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::client::{Client, Clients};
use super::destination::{Destination, Host};
use super::refusal::Refusal;
use super::splice::splice;

pub(super) const MAX_HEAD_BYTES: usize = 64 * 1024;
/// For a request's head, and so also for a connection that is idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// For sending a plain request and getting the head of its response.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);

/// Headers about one hop. `Transfer-Encoding` stays, since hyper frames each body anew by it.
const HOP_HEADERS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "upgrade",
];

const USAGE: Refusal = Refusal::Malformed(
    "this is a proxy; send CONNECT HOST:PORT, or a request for http://HOST/PATH",
);

type Body = Either<Incoming, Full<Bytes>>;

/// Never returns.
pub(super) async fn serve(listener: TcpListener, clients: &Clients) {
    clients.accept(listener, converse).await;
}

async fn converse(client: Client, stream: TcpStream) {
    let service = service_fn(move |request| answer(client.clone(), request));
    let connection = server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .preserve_header_case(true)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    // Hyper has already told the client of any error that it could be told of.
    drop(connection.await);
}

async fn answer(client: Client, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    let answered = if request.method() == Method::CONNECT {
        tunnel(&client, request).await
    } else {
        relay(&client, request).await
    };
    Ok(answered.unwrap_or_else(|refusal| explain(&refusal)))
}

async fn tunnel(client: &Client, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
    let destination = destination_of(request.uri(), None)?;
    let (outside, passage) = client.gate.open(destination).await?;
    let slots = client.slots.clone();
    client.carry(passage, async move {
        let inside = upgrade::on(request).await.map_err(io::Error::other)?;
        splice(TokioIo::new(inside), outside, &slots).await
    });
    Ok(Response::new(Either::Right(Full::default())))
}

async fn relay(client: &Client, mut request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
    if request.uri().scheme_str() != Some("http") {
        return Err(USAGE);
    }
    let destination = destination_of(request.uri(), Some(80))?;
    address_to_origin(&mut request).ok_or(USAGE)?;
    let (outside, passage) = client.gate.open(destination).await?;

    let mut builder = client::conn::http1::Builder::new();
    let handshake = builder.preserve_header_case(true).handshake(TokioIo::new(outside));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    client.carry(passage, connection);

    let sending = timeout(RESPONSE_TIMEOUT, sender.send_request(request));
    let mut response = sending.await.map_err(io::Error::from)?.map_err(io::Error::other)?;
    remove_hop_headers(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Either::Left))
}

fn destination_of(uri: &Uri, default_port: Option<u16>) -> Result<Destination, Refusal> {
    let authority = uri.authority().ok_or(USAGE)?;
    if authority.as_str().contains('@') {
        return Err(Refusal::Malformed("send credentials in a header, and not before the host"));
    }
    let host = Host::parse(authority.host());
    let host = host.ok_or(Refusal::Malformed("the host is neither a name nor an address"))?;
    let has_port = authority.as_str() != authority.host();
    let port = if has_port { authority.port_u16() } else { default_port };
    let port = port.filter(|port| *port != 0);
    let port = port.ok_or(Refusal::Malformed("give a port from 1 to 65535 after the host"))?;
    Ok(Destination { host, port })
}

/// Makes a request to a proxy into one to its host. The client's own `Host` is dropped, because
/// it could choose another site that is served from the same address.
fn address_to_origin(request: &mut Request<Incoming>) -> Option<()> {
    let uri = request.uri();
    let host = HeaderValue::from_str(uri.authority()?.as_str()).ok()?;
    let target = match uri.query() {
        Some(query) => format!("{}?{query}", uri.path()),
        None => uri.path().to_owned(),
    };
    *request.uri_mut() = target.parse().ok()?;
    remove_hop_headers(request.headers_mut());
    request.headers_mut().insert(HOST, host);
    Some(())
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    let lists: Vec<HeaderValue> = headers.get_all(CONNECTION).iter().cloned().collect();
    let listed = lists.iter().flat_map(|list| list.to_str().unwrap_or_default().split(','));
    for name in listed.chain(HOP_HEADERS) {
        headers.remove(name.trim());
    }
}

fn explain(refusal: &Refusal) -> Response<Body> {
    let mut response = Response::new(Either::Right(format!("sharedos: {refusal}\n").into()));
    *response.status_mut() = refusal.status();
    let plain_text = HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, plain_text);
    response
}
