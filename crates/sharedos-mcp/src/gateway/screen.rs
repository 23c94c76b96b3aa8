//! Refusing a message with an ambiguous key, which can no longer be seen once rmcp has parsed it.

use std::io;

use rmcp::ErrorData;
use rmcp::model::RequestId;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_ports::json::check_keys;
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream,
};
use tokio::sync::Mutex;

const BUFFER_BYTES: usize = 64 * 1024;

/// The answer to `message`, if it is not to be read.
pub(super) fn refusal(message: &[u8]) -> Option<Value> {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }

    let problem = check_keys(message).err()?;
    let message = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message);
    let id = serde_json::from_slice(message).ok().map(|Identified { id }| id);
    let error = ErrorData::invalid_request(problem.to_string(), None);
    Some(json!({ "jsonrpc": "2.0", "id": id, "error": error }))
}

/// A stream for rmcp to serve, and the work of carrying lines between it and the client. That work
/// ends when the stream is dropped.
pub(super) fn lines(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> (DuplexStream, impl Future<Output = io::Result<()>>) {
    let (screened, near_end) = tokio::io::duplex(BUFFER_BYTES);
    let carry = async move {
        let (answers, mut requests) = tokio::io::split(near_end);
        let output = Mutex::new(output);
        let inwards = async {
            // However the input ends, what was asked before is still answered.
            drop(pass_requests(input, &mut requests, &output).await);
            requests.shutdown().await
        };
        tokio::select! {
            ended = pass_answers(answers, &output) => ended,
            Err(error) = inwards => Err(error),
        }
    };
    (screened, carry)
}

async fn pass_requests(
    input: impl AsyncRead + Unpin,
    requests: &mut (impl AsyncWrite + Unpin),
    output: &Mutex<impl AsyncWrite + Unpin>,
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let mut starts_line = true;
    loop {
        let mut piece = Vec::new();
        let mut bounded = (&mut input).take(DEFAULT_MAX_LINE_LENGTH as u64 + 1);
        if bounded.read_until(b'\n', &mut piece).await? == 0 {
            return Ok(());
        }
        // A line that takes several pieces is too long for rmcp, which refuses it unread.
        let ends_line = piece.ends_with(b"\n");
        let refused = if starts_line && ends_line { refusal(&piece) } else { None };
        match refused {
            Some(answer) => write_line(output, format!("{answer}\n").as_bytes()).await?,
            None => requests.write_all(&piece).await?,
        }
        starts_line = ends_line;
    }
}

async fn pass_answers(
    answers: impl AsyncRead + Unpin,
    output: &Mutex<impl AsyncWrite + Unpin>,
) -> io::Result<()> {
    let mut answers = BufReader::with_capacity(BUFFER_BYTES, answers);
    loop {
        let mut line = Vec::new();
        if answers.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        write_line(output, &line).await?;
    }
}

async fn write_line(output: &Mutex<impl AsyncWrite + Unpin>, line: &[u8]) -> io::Result<()> {
    let mut output = output.lock().await;
    output.write_all(line).await?;
    output.flush().await
}
