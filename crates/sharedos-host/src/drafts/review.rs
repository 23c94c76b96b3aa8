//! What a person is shown of drafts.

use sharedos_admin::Result;
use sharedos_files::journal::{FileDiff, Selection};
use sharedos_ports::{Address, Id};
use sharedos_store::sql::Request;

use super::find::is_offer_of;
use crate::changes::blocking;
use crate::host::Host;
use crate::warning::Warning;

/// The drafts of one session, outside `.git`. Escape their paths and contents before you show them.
#[derive(Debug)]
#[non_exhaustive]
pub struct SessionDrafts {
    /// Who made them.
    pub actor: Address,
    /// The session that sees them.
    pub session: Id,
    /// The request that offers some of them.
    pub request: Option<Id>,
    /// What approving that would write. It is as it was offered, whatever the session has done since.
    pub offered: Vec<FileDiff>,
    /// The paths among those whose drafts have changed since.
    pub changed_since: Vec<String>,
    /// The drafts that no one is asked about, or not yet.
    pub others: Vec<FileDiff>,
}

impl Host {
    /// The drafts in the root, for each session that has some. Only the `actor`, the `session` and the
    /// `paths` of `selection` count.
    pub async fn drafts(&self, selection: &Selection) -> Result<Vec<SessionDrafts>> {
        let (root, requests) = (self.root()?, self.requests().await?);
        let mut all = self.all_drafts().await?;
        all.retain(|drafts| {
            drafts.root() == root
                && selection.actor.as_ref().is_none_or(|actor| actor == drafts.actor())
                && selection.session.as_ref().is_none_or(|session| session == drafts.session())
        });
        let selection = selection.clone();
        blocking(move || {
            let mut sessions = Vec::new();
            for drafts in all {
                let request = requests.iter().find(|request| is_offer_of(request, &drafts));
                let offer =
                    request.and_then(|it| drafts.offer(&it.escalation.drafts.as_ref()?.digest));
                let mut offered = offer.as_ref().map_or(Ok(Vec::new()), |offer| offer.diff())?;
                offered.retain(|file| selection.has_path(&file.path));
                let mut others = drafts.diff()?;
                others.retain(|FileDiff { path, .. }| {
                    selection.has_path(path)
                        && path.split('/').all(|name| name != ".git")
                        && offered.iter().all(|file| file.path != *path)
                });
                let paths = offered.iter().map(|file| file.path.clone());
                let is_stale =
                    |path: &String| offer.as_ref().is_some_and(|it| !it.is_current(path));
                sessions.push(SessionDrafts {
                    actor: drafts.actor().clone(),
                    session: drafts.session().clone(),
                    request: request.map(|request| request.escalation.id.clone()),
                    changed_since: paths.filter(is_stale).collect(),
                    offered,
                    others,
                });
            }
            sessions.retain(|it| !it.offered.is_empty() || !it.others.is_empty());
            Ok(sessions)
        })
        .await
    }

    /// What approving `request` would write, and what to know first.
    pub(crate) async fn review_drafts(&self, request: &Request) -> (Vec<FileDiff>, Vec<Warning>) {
        let reviewed = async {
            let (_, offer) = self.offer_in(request).await?;
            blocking(move || {
                let files = offer.diff()?;
                let stale = files.iter().filter(|file| !offer.is_current(&file.path));
                let mut warnings: Vec<_> =
                    stale.map(|file| Warning::DraftHasChanged(file.path.clone())).collect();
                warnings.extend(offer.plan(&[])?.left.into_iter().map(Warning::from));
                Ok((files, warnings))
            })
            .await
        };
        reviewed.await.unwrap_or_else(|error| (Vec::new(), vec![Warning::DraftsNotShown(error)]))
    }
}
