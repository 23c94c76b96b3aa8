//! What is so for every page: whether the store answers, what waits, and whether agents are refused.

use std::time::Duration;

use maud::{Markup, html};
use serde_json::{Value, json};
use sharedos_host::{Error, Host, Result};
use sharedos_ports::Digest;

use super::text::sentence;

/// Less than the script waits, so that it can tell a silent store from a silent console.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Pulse {
    pub(super) waiting: usize,
    /// While it stays the same, nothing has been done. There is none while the store is down.
    version: Option<Digest>,
    pub(super) banners: Markup,
}

impl Pulse {
    pub(super) async fn of(host: &Host) -> Self {
        let silent = |_| Err(Error::failed("the store does not answer"));
        let store = tokio::time::timeout(PATIENCE, read_store(host)).await.unwrap_or_else(silent);
        let distrust = host.require_trust().err();
        let banners = html! {
            div #banners data-live {
                @if let Err(trouble) = &store {
                    p.notice.bad role="alert" {
                        b { "The store cannot be read, so this page is out of date and agents are refused. " }
                        (sentence(trouble))
                    }
                }
                @if let Some(trouble) = &distrust {
                    p.notice.warn { b { "Agents are refused, and nothing can be granted. " } (sentence(trouble)) }
                }
            }
        };
        let (waiting, state) = store.ok().unzip();
        let version = state.map(|it| Digest::of_bytes(json!([it, distrust.is_some()]).to_string()));
        Self { waiting: waiting.unwrap_or(0), version, banners }
    }

    /// What the script is told each second.
    pub(super) fn into_json(self) -> Value {
        json!({ "waiting": self.waiting, "version": self.version, "banners": self.banners.into_string() })
    }
}

async fn read_store(host: &Host) -> Result<(usize, Value)> {
    let (requests, last_event) = (host.requests().await?, host.last_event().await?);
    let ids: Vec<_> = requests.iter().map(|request| &request.escalation.id).collect();
    Ok((requests.len(), json!([last_event, ids])))
}
