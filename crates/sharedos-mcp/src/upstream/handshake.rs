//! Finding out which revision a server speaks, and what it has.

use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use sharedos_ports::json::Object;
use tokio::time::timeout;

use super::inbox::Failure;
use super::session::{Session, Transport};
use crate::wire::{self, LAST_WITH_HANDSHAKE, RpcError, STATELESS};

/// After this long a server may be one that ignores `server/discover`, and is sent `initialize` too.
const DISCOVERY_WAIT: Duration = Duration::from_secs(1);

const OLD_SSE: &str = "it speaks the old HTTP with SSE, which the gateway does not; \
    use its URL for Streamable HTTP, which often ends in /mcp";

/// How a connection begins.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handshake {
    /// Ask which revisions the server speaks, and do not wait long.
    Hurried,
    /// Ask, and wait for the answer.
    Patient,
    /// Send `initialize` straight away. Some older servers fall over when they are asked.
    Initialize,
}

pub(super) enum Negotiated {
    /// With what the server said of itself.
    Ready(Session, Value),
    /// It was only slow, and has now accepted both. It must start anew, so that it speaks the same
    /// revision however fast it starts, and its pinned tools stay the same.
    Twice,
}

impl Handshake {
    pub(super) async fn negotiate(self, session: Session) -> Result<Negotiated, Failure> {
        if self == Self::Initialize {
            return initialize(session).await;
        }
        let stateless = Session { is_stateless: true, ..session.clone() };
        let mut discovery = pin!(discover(stateless));
        let may_hurry = self == Self::Hurried && matches!(session.transport, Transport::Pipes(_));
        let max_wait = if may_hurry { DISCOVERY_WAIT } else { Duration::MAX };
        match timeout(max_wait, &mut discovery).await {
            // An older server may want a login for all but its own greeting.
            Ok(Some(Err(login @ Failure::LoginRequired(_)))) => {
                initialize(session).await.or(Err(login))
            }
            Ok(Some(negotiated)) => negotiated,
            Ok(None) => initialize(session).await,
            Err(_) => {
                let mut initializing = pin!(initialize(session));
                tokio::select! {
                    biased;
                    Some(negotiated) = &mut discovery => match timeout(DISCOVERY_WAIT, initializing).await {
                        Ok(Ok(_)) => Ok(Negotiated::Twice),
                        _ => negotiated,
                    },
                    negotiated = &mut initializing => negotiated,
                }
            }
        }
    }
}

/// `None` if the server does not speak the stateless revision.
async fn discover(session: Session) -> Option<Result<Negotiated, Failure>> {
    let mut outcome = session.request("server/discover", Object::new()).await;
    // While a server is being upgraded, one instance can refuse the revision and still list it.
    if let Err(Failure::Refused(RpcError { data: Some(data), .. })) = &outcome
        && data
            .get("supported")
            .and_then(Value::as_array)
            .is_some_and(|it| it.contains(&json!(STATELESS)))
    {
        outcome = session.request("server/discover", Object::new()).await;
    }
    let introduction = match outcome {
        Ok(introduction) => introduction,
        Err(failure) => return failure.bars_every_request().then_some(Err(failure)),
    };
    let is_spoken = introduction.get("supportedVersions")?.as_array()?.contains(&json!(STATELESS));
    is_spoken.then_some(Ok(Negotiated::Ready(session, introduction)))
}

async fn initialize(session: Session) -> Result<Negotiated, Failure> {
    let params = [
        ("protocolVersion", json!(LAST_WITH_HANDSHAKE)),
        // This holds for all callers. A question for one who may not be asked is declined.
        ("capabilities", json!({ "elicitation": {} })),
        ("clientInfo", wire::implementation()),
    ];
    let params = params.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    let introduction = match (session.request("initialize", params).await, &session.transport) {
        (Err(Failure::Status { status, .. }), Transport::Http(http, _))
            if status.is_client_error() && http.speaks_old_sse().await =>
        {
            return Err(Failure::Unusable(OLD_SSE.to_owned()));
        }
        (introduction, _) => introduction?,
    };
    let chosen = introduction.get("protocolVersion").and_then(Value::as_str);
    if let Transport::Http(http, _) = &session.transport {
        http.agree_on(chosen.and_then(wire::known_revision).unwrap_or(LAST_WITH_HANDSHAKE));
    }
    session.notify("notifications/initialized").await?;
    Ok(Negotiated::Ready(session, introduction))
}
