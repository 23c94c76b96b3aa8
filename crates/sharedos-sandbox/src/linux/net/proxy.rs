//! The HTTP proxy: tunnels by `CONNECT`, and plain requests for an absolute URI.
//!
//! Each request is decided, so a client that keeps its connection to the proxy alive gains nothing
//! by it.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{HOST, HeaderValue};
use hyper::{Method, Request, Response, Uri, upgrade};
use hyper_util::rt::TokioIo;
use sharedos_net::Destination;
use tokio::net::{TcpListener, TcpStream};

use super::client::{Client, Clients};
use super::content::Content;
use super::dial::{Stream, Traffic};
use super::echo::Echoes;
use super::exchange::Origin;
use super::gate::Route;
use super::inside::{self, Conversation, converse, prepare};
use super::passage::{Body, Guarded};
use super::refusal::Refusal;
use super::splice::splice;

const USAGE: Refusal = Refusal::Malformed(
    "this is a proxy; send CONNECT HOST:PORT, or a request for http://HOST/PATH",
);

/// Never returns.
pub(super) async fn serve(listener: TcpListener, clients: &Clients) {
    clients
        .accept(listener, |client, stream: TcpStream| converse(client, stream, false, answer))
        .await;
}

async fn answer(
    conversation: Arc<Conversation>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    if request.method() != Method::CONNECT {
        return relay(&conversation, request).await;
    }
    let destination = destination_of(request.uri(), None)?;
    let upgraded = async { upgrade::on(request).await.ok().map(TokioIo::new) };
    join_to(&conversation.courier.client, destination, upgraded).await?;
    Ok(Response::default())
}

/// Decides a connection to `destination`, and serves it in a task once the stream from `inside` is there.
pub(super) async fn join_to<S: Stream + 'static>(
    client: &Client,
    destination: Destination,
    inside: impl Future<Output = Option<S>> + Send + 'static,
) -> Result<(), Refusal> {
    let served = client.clone();
    match client.gate.route(&destination).await? {
        Route::Inside => client.spawn(async move {
            if let Some(stream) = inside.await {
                inside::serve(served, stream, destination).await;
            }
        }),
        Route::Tunnel(mut passage) => {
            let (outside, _) = client.gate.open(&mut passage, Traffic::Any).await?;
            let outside = Guarded::new(outside, &client.gate, &passage);
            client.carry(passage, async move {
                splice(inside.await?, outside, Echoes::default(), &served.slots).await.ok()
            });
        }
    }
    Ok(())
}

async fn relay(
    conversation: &Conversation,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let authority =
        request.uri().authority().filter(|_| request.uri().scheme_str() == Some("http"));
    let host = authority.and_then(|it| HeaderValue::from_str(it.as_str()).ok()).ok_or(USAGE)?;
    let origin = Origin { destination: destination_of(request.uri(), Some(80))?, is_tls: false };
    // The client's own could choose another site that is served from the same address.
    request.headers_mut().insert(HOST, host);

    let courier = &conversation.courier;
    match courier.client.gate.route(&origin.destination).await? {
        Route::Inside => conversation.decide_and_send(&origin, request).await,
        Route::Tunnel(passage) => {
            let (mut head, body) = request.into_parts();
            prepare(&mut head, true)?;
            courier
                .send(&origin, passage, (head, Content::Streaming(body)), Echoes::default())
                .await
        }
    }
}

fn destination_of(uri: &Uri, default_port: Option<u16>) -> Result<Destination, Refusal> {
    let authority = uri.authority().ok_or(USAGE)?.as_str();
    if authority.contains('@') {
        return Err(Refusal::Malformed("send credentials in a header, and not before the host"));
    }
    Destination::parse(authority, default_port)
        .ok_or(Refusal::Malformed("give a host's name or address, and then a port from 1 to 65535"))
}
