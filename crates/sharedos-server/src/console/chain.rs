//! Whether the audit chain holds, which is checked again for as long as a page shows it.

use std::time::Duration;

use axum::extract::State;
use axum::response::Redirect;
use maud::{Markup, html};
use sharedos_ports::Timestamp;

use super::page::{Context, Shared, loading, problem, stale_at};
use super::text::{code, time};

const LEAST_INTERVAL: Duration = Duration::from_secs(3);
/// A long trail is checked less often, so that checking takes about a twentieth of the time.
const REST_PER_WORK: u32 = 20;

pub(super) fn chain(shared: &Shared) -> Markup {
    let host = shared.host.clone();
    let lifetime = |took: Duration| LEAST_INTERVAL.max(took * REST_PER_WORK);
    let verify = async move { host.verify(None, |_, _| {}).await };
    let Some((at, verified)) = shared.chain.get_recent(lifetime, verify) else {
        return loading("Checking each event. A long trail takes some seconds.");
    };
    html! {
        @match verified {
            Ok(verified) => {
                p {
                    span.tag.good { "verified" } " At " (time(at)) " the chain held up to event " (verified.head.sequence)
                    ". Keep its head elsewhere, to show later that nothing was rewritten: " (code(verified.head.hash))
                }
                (stale_at(Timestamp::now().saturating_add(LEAST_INTERVAL)))
            }
            Err(error) => { (problem(error)) p.faint { "That was found at " (time(at)) "." } }
        }
        form.inline method="post" action="verify" { button { "Check again" } }
    }
}

pub(super) async fn verify_again(State(shared): Context) -> Redirect {
    shared.chain.forget();
    Redirect::to("overview")
}
