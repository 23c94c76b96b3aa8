//! The port of the loopback to which the browser is sent back.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::Url;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_CONNECTIONS: usize = 32;
/// A browser opens connections ahead, on which it may send nothing.
const PATIENCE: Duration = Duration::from_secs(10);

const HEAD: &str = "content-type: text/plain; charset=utf-8\r\ncache-control: no-store\r\nconnection: close\r\n\r\n";
const TAKEN: &str =
    "SharedOS has the answer. You can close this tab, and see the outcome in your terminal.";
const NOT_TAKEN: &str = "This is not the login that SharedOS is waiting for.";

pub(crate) struct Callback {
    listener: TcpListener,
    pub(crate) url: Url,
}

impl Callback {
    /// With no `port`, it takes any that is free.
    pub(crate) async fn listen(port: Option<u16>) -> io::Result<Self> {
        let address = (Ipv4Addr::LOCALHOST, port.unwrap_or(0));
        let listener = TcpListener::bind(address).await.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot listen on port {} for the browser: {error}", address.1),
            )
        })?;
        let url = format!("http://{}/callback", listener.local_addr()?)
            .parse()
            .map_err(io::Error::other)?;
        Ok(Self { listener, url })
    }

    /// The URL of the first visit that `is_ours`. Any page can send the browser here, so others end nothing.
    pub(crate) async fn visit(&self, is_ours: impl Fn(&Url) -> bool) -> io::Result<Url> {
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if open.len() < MAX_CONNECTIONS => {
                    open.push(timeout(PATIENCE, self.answer(accepted?.0, &is_ours)));
                }
                Some(answered) = open.next() => {
                    if let Ok(Some(url)) = answered {
                        return Ok(url);
                    }
                }
            }
        }
    }

    async fn answer(&self, mut stream: TcpStream, is_ours: impl Fn(&Url) -> bool) -> Option<Url> {
        let mut lines = BufReader::new((&mut stream).take(MAX_HEAD_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        // A connection that is closed with bytes unread is reset.
        while !lines.next_line().await.ok()??.is_empty() {}
        let url =
            first.split(' ').nth(1).and_then(|target| self.url.join(target).ok()).filter(is_ours);
        let (status, text) =
            if url.is_some() { ("200 OK", TAKEN) } else { ("400 Bad Request", NOT_TAKEN) };
        drop(stream.write_all(format!("HTTP/1.1 {status}\r\n{HEAD}{text}\n").as_bytes()).await);
        url
    }
}
