//! The owner's pages. Each shows what the host returns, and each form calls one of its methods.

mod activity;
mod asking;
mod chain;
mod changes;
mod chart;
mod diff;
mod door;
mod drafts;
mod entry;
mod fields;
mod grants;
mod network;
mod notices;
mod overview;
mod page;
mod peer;
mod pulse;
mod requests;
mod servers;
mod slow;
mod text;
mod undo;

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use sharedos_host::{Error, Host, Result};

use self::door::Door;
use self::page::Shared;
use crate::listen::Listener;

const STYLES: &str = concat!(
    include_str!("console/assets/console.css"),
    include_str!("console/assets/chart.css"),
    include_str!("console/assets/diff.css"),
    include_str!("console/assets/requests.css"),
);

/// The pages on which the owner answers requests, watches agents and manages grants.
#[derive(Debug)]
#[must_use]
pub struct Console {
    listener: Listener,
    routes: Router,
    door: Arc<Door>,
}

impl Console {
    /// Whoever reaches it can grant anything, so it fails unless `listener` is on loopback.
    pub fn new(host: Host, listener: Listener) -> Result<Self> {
        if !listener.address().ip().is_loopback() {
            return Err(Error::invalid(
                "the console listens on loopback alone; to use it from afar, forward its port by ssh",
            ));
        }
        let door = Arc::new(Door::new(listener.address())?);
        let routes = Router::new()
            .route(&door.prefix(), get(Redirect::to("requests")))
            .nest(&door.prefix(), pages().with_state(Shared::new(host)))
            .layer(middleware::from_fn_with_state(Arc::clone(&door), door::guard));
        Ok(Self { listener, routes, door })
    }

    /// The address that lets one browser in. It works once.
    pub fn link(&self) -> String {
        format!("{}{}", self.listener.url(), self.door.entrance())
    }

    /// Serves until `stop`. The host is left open.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) {
        self.listener.serve(self.routes, stop).await;
    }
}

fn pages() -> Router<Arc<Shared>> {
    Router::new()
        .route("/requests", requests::route())
        .route("/approve", post(requests::approve))
        .route("/reject", post(requests::reject))
        .route("/activity", get(activity::list))
        .route("/entry", entry::route())
        .route("/undo", undo::route())
        .route("/overview", get(overview::show))
        .route("/verify", post(chain::verify_again))
        .route("/grants", get(grants::list))
        .route("/grant", post(grants::issue))
        .route("/revoke", post(grants::revoke))
        .route("/stop", post(grants::stop_actor))
        .route("/servers", get(servers::list))
        .route("/start", post(servers::start_again))
        .route("/clear", post(servers::clear_session))
        .route("/network", get(network::show))
        .route("/ask", post(network::ask_sources_again))
        .route("/logout", post(network::log_out))
        .route("/pulse", get(page::pulse))
        .route("/console.css", asset("text/css", STYLES))
        .route("/console.js", asset("text/javascript", include_str!("console/assets/console.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("console/assets/icon.svg")))
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Arc<Shared>> {
    get(([(CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], text))
}
