//! `sharedos login` and `logout`.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use serde_json::json;
use sharedos_host::text::{list, safe};
use sharedos_host::{Begun, Host, LoggedOut, PendingLogin, stop_signal, wording};
use tokio::sync::{Mutex, mpsc};

use super::requests::drafts::can_ask;
use crate::browser::open_browser;
use crate::failure::{Result, Status};
use crate::show;

const PATIENCE: Duration = Duration::from_mins(10);

pub(super) async fn log_in(host: &Host, server: &str, no_open: bool, json: bool) -> Result {
    if let Begun::Pending(pending) = host.begin_login(server).await? {
        if json {
            show::json(
                &json!({ "url": pending.url(), "scopes": Vec::from_iter(pending.scopes()) }),
            )?;
        } else {
            let scopes = list(pending.scopes().map(safe), ", ");
            let scopes =
                if scopes.is_empty() { scopes } else { format!(", with the scopes {scopes}") };
            note!("To log in to {server}{scopes}, visit:");
            say!("{}", pending.url());
            note!("If your browser is on another machine, paste here the URL at which it ends up.");
        }
        if !no_open && let Err(error) = open_browser(&host.settings().programs(), pending.url()) {
            note!("No browser was opened ({error}), so paste the link into one.");
        }
        let failed = |error| Status::Failed.saying(format!("not logged in to {server}: {error}"));
        let answer = tokio::select! {
            arrived = pending.wait() => arrived.map_err(failed)?,
            pasted = pasted_answer(&pending) => pasted,
            () = stop_signal()? => return Err(Status::Failed.saying("not logged in")),
            () = tokio::time::sleep(PATIENCE) => {
                return Err(Status::Failed.saying("no answer came in ten minutes; run the command again"));
            }
        };
        pending.finish(&answer).await.map_err(failed)?;
    }

    let status = host.server_status(server).await?;
    if json {
        return Ok(show::json(&json!({ "loggedIn": server, "status": status }))?);
    }
    match status.trouble {
        Some(trouble) => {
            Err(Status::Failed
                .saying(format!("you are logged in, but {server} is down: {trouble}")))
        }
        None => {
            say!(
                "Logged in to {server}, which has {}.",
                super::changes::count(status.tools.len(), "tool")
            );
            Ok(())
        }
    }
}

/// Never resolves once standard input has ended.
async fn pasted_answer(pending: &PendingLogin) -> String {
    // A read cannot be cancelled, so all the logins of one command share a reader.
    static LINES: LazyLock<Mutex<mpsc::Receiver<String>>> = LazyLock::new(|| {
        let (sender, lines) = mpsc::channel(1);
        // A job in the background would be stopped if it read.
        if !io::stdin().is_terminal() || can_ask() {
            thread::spawn(move || {
                io::stdin()
                    .lines()
                    .map_while(io::Result::ok)
                    .try_for_each(|it| sender.blocking_send(it))
            });
        }
        Mutex::new(lines)
    });
    while let Some(line) = LINES.lock().await.recv().await {
        if pending.is_answered_by(&line) {
            return line;
        } else if !line.trim().is_empty() {
            note!("That is not the URL for this login. Paste all of the browser's address bar.");
        }
    }
    std::future::pending().await
}

pub(super) async fn log_out(host: &Host, server: &str, json: bool) -> Result {
    let outcome = host.log_out(server).await?;
    if json {
        return Ok(show::json(
            &json!({ "loggedOut": server, "revoked": matches!(outcome, LoggedOut::Revoked) }),
        )?);
    }
    say!("{}", wording::logged_out(server, &outcome));
    if let LoggedOut::Forgotten(error) = outcome {
        show::warnings(error);
    }
    Ok(())
}
