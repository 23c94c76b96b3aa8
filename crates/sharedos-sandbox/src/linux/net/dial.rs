//! Making a connection that has been decided, directly or through the owner's own proxy.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::select_ok;
use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, StatusCode, Uri, upgrade};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use sharedos_net::Destination;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::sleep;

/// How long one address is tried alone before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// What goes over a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Traffic {
    /// A proxy takes these as they are, and seldom allows a tunnel to their port.
    PlainRequests,
    Any,
}

/// How a destination is reached.
#[derive(Debug, Clone)]
pub(super) enum Way {
    Direct(SocketAddr),
    /// The proxy resolves the name itself. `addresses` are what it leads to here, which may be none.
    ByProxy {
        proxy: Box<Intercept>,
        addresses: Vec<SocketAddr>,
    },
}

impl Way {
    /// Each address at which it may arrive.
    pub(super) fn addresses(&self) -> &[SocketAddr] {
        match self {
            Self::Direct(address) => std::slice::from_ref(address),
            Self::ByProxy { addresses, .. } => addresses,
        }
    }
}

/// The owner's proxy for `destination`, if there is one.
pub(super) fn proxy_for(
    proxies: &Matcher,
    destination: &Destination,
    traffic: Traffic,
) -> Option<Box<Intercept>> {
    let scheme = if traffic == Traffic::PlainRequests { "http" } else { "https" };
    let url: Uri = format!("{scheme}://{destination}").parse().ok()?;
    // To a proxy, the loopback is its own.
    proxies.intercept(&url).filter(|_| !destination.host.is_loopback()).map(Box::new)
}

/// Takes the first way that answers, so that a broken IPv6 route costs only a moment.
pub(super) async fn dial(
    ways: Vec<Way>,
    destination: &Destination,
    traffic: Traffic,
) -> io::Result<(Box<dyn Stream>, Way)> {
    if ways.is_empty() {
        return Err(io::Error::other("it has no address"));
    }
    let attempts = ways.into_iter().zip(0..).map(|(way, position)| {
        Box::pin(async move {
            if position > 0 {
                sleep(HEAD_START * position).await;
            }
            let stream = match &way {
                Way::Direct(address) => without_delay(TcpStream::connect(address).await?)?,
                Way::ByProxy { proxy, .. } => {
                    through(proxy, destination, traffic).await.map_err(|error| {
                        let name = proxy.uri().host().unwrap_or_default();
                        io::Error::new(
                            error.kind(),
                            format!("the machine's proxy {name} failed: {error}"),
                        )
                    })?
                }
            };
            io::Result::Ok((stream, way))
        })
    });
    let (first, _others) = select_ok(attempts).await?;
    Ok(first)
}

fn without_delay(stream: TcpStream) -> io::Result<Box<dyn Stream>> {
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

async fn through(
    proxy: &Intercept,
    destination: &Destination,
    traffic: Traffic,
) -> io::Result<Box<dyn Stream>> {
    let url = proxy.uri();
    if url.scheme_str() != Some("http") {
        return Err(io::Error::other(
            "SharedOS can use only a proxy whose URL starts with http://",
        ));
    }
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let stream = without_delay(TcpStream::connect((host, url.port_u16().unwrap_or(80))).await?)?;
    if traffic == Traffic::PlainRequests {
        return Ok(stream);
    }

    let target = destination.to_string();
    let mut request = Request::connect(&target).header(HOST, &target);
    if let Some(password) = proxy.basic_auth() {
        request = request.header(PROXY_AUTHORIZATION, password);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
    let (mut sender, connection) =
        http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    let asking = async {
        let answer = sender.send_request(request).await.map_err(io::Error::other)?;
        check_answer(answer.status())?;
        if !answer.status().is_success() {
            return Err(io::Error::other(format!("it answered {}", answer.status())));
        }
        upgrade::on(answer).await.map_err(io::Error::other)
    };
    let serving = async {
        // Whoever asks hears of any error.
        drop(connection.with_upgrades().await);
        Ok(())
    };
    let (tunnel, ()) = tokio::try_join!(asking, serving)?;
    Ok(Box::new(TokioIo::new(tunnel)))
}

/// Fails if the owner's proxy wants a password, which a program inside would take for our wish.
pub(super) fn check_answer(status: StatusCode) -> io::Result<()> {
    if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        let remedy = "it wants another password, as in HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT";
        return Err(io::Error::other(remedy));
    }
    Ok(())
}
