//! Clearing a session, with its home in the sandbox.

use std::io;
use std::path::PathBuf;

use sharedos_admin::text::{list, shell_word};
use sharedos_admin::{Acting, Error, ErrorKind, Result};
use sharedos_ports::{Address, Id, Label, Purpose};
use sharedos_sandbox::{Home, HomeLock};
use sharedos_store::sql::Session;

use crate::host::Host;

/// How many of an actor's sessions are named to someone who has mistyped one.
const MAX_SESSIONS_NAMED: usize = 5;

/// What a session had until it was cleared.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cleared {
    /// Its labels.
    pub labels: Vec<Label>,
    /// The entries of the journal that now hold its drafts.
    pub set_aside: Vec<String>,
}

impl Host {
    /// The session's `HOME` in the sandbox, unless it is known to hold nothing.
    pub fn session_home(&self, actor: &Address, id: &Id) -> Result<Option<PathBuf>> {
        let Some(home) = self.home_of(actor, id)? else { return Ok(None) };
        let is_empty = match home.path().read_dir() {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        Ok((!is_empty).then(|| home.path().to_owned()))
    }

    /// Deletes all in the session's [home](Self::session_home), moves its drafts to the journal, and then
    /// removes its labels, on the record.
    ///
    /// Call it only once the agent has forgotten what it was shown. It fails, and changes nothing,
    /// if the session has nothing to clear or a confined program still runs in it.
    pub async fn clear_session(&self, actor: &Address, id: &Id) -> Result<Cleared> {
        // Only the embedder knows where its sessions' homes are.
        self.project().require_file()?;
        self.require_trust()?;
        let sessions = self.sessions(Some(actor)).await?;
        let has_labels = sessions.iter().any(|session| session.id == *id);
        if !has_labels
            && self.session_home(actor, id)?.is_none()
            && !self.has_drafts(actor, id).await?
        {
            return Err(nothing_to_clear(actor, id, &sessions));
        }
        // The labels go last, so that a failure never leaves what was seen without its label.
        let _locked = match self.home_of(actor, id)? {
            Some(home) => Some(empty(home).await?),
            None => None,
        };
        let set_aside = self.clear_drafts(actor, id).await?;
        Ok(Cleared { labels: self.tenant.clear_session(actor, id).await?, set_aside })
    }

    /// A user with no state folder has no sandbox, and so no homes.
    fn home_of(&self, actor: &Address, id: &Id) -> Result<Option<Home>> {
        let settings = self.settings();
        let Ok(homes) = settings.homes() else { return Ok(None) };
        let mut acting = Acting::new(actor.clone(), Purpose::literal("administration"));
        acting.session = Some(id.clone());
        Ok(Some(Home::of(&homes, &self.context_with_all_namespaces(&acting))?))
    }
}

async fn empty(home: Home) -> Result<HomeLock> {
    let path = home.path().to_owned();
    let emptied = tokio::task::spawn_blocking(move || home.empty()).await.map_err(Error::failed)?;
    emptied.map_err(|error| match error.kind() {
        io::ErrorKind::ResourceBusy => Error::failed(
            "a confined program is running in this session, and remembers what it was shown; \
             stop it, then clear the session",
        ),
        _ => Error::failed(format!(
            "cannot empty {}: {error}; the labels stay, so delete that folder and try again",
            path.display()
        )),
    })
}

/// `labelled` are the actor's sessions that do have a label.
fn nothing_to_clear(actor: &Address, id: &Id, labelled: &[Session]) -> Error {
    let hint = if labelled.is_empty() {
        "`sharedos sessions` lists those that have labels".to_owned()
    } else {
        let ids = labelled.iter().take(MAX_SESSIONS_NAMED).map(|session| shell_word(&session.id));
        format!("it has labels in {}", list(ids, ", "))
    };
    let (actor, id) = (shell_word(actor), shell_word(id));
    Error::new(ErrorKind::NotFound, format!("{actor} has nothing to clear in session {id}; {hint}"))
}
