//! Applying the drafts that a request offers, and dropping them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use sharedos_admin::text::{list, shell_word};
use sharedos_admin::{Error, Result, fingerprint};
use sharedos_files::journal::{Action, Applied, Author, Drafts, Dropped, Selection};
use sharedos_ports::{Address, EscalationStatus, Id, Receipt};
use sharedos_store::sql::Request;

use super::find::offered;
use crate::changes::{ProtectedCommit, blocking};
use crate::host::Host;
use crate::warning::Warning;

/// What rejecting drafts has done. Escape its paths before you show them.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rejected {
    /// The paths of the drafts that are gone.
    pub dropped: Vec<String>,
    /// The entries of the journal that still hold them.
    pub set_aside: Vec<String>,
    /// The files that had been moved into a draft, and are in their old places again.
    pub put_back: Vec<String>,
    /// The session's commits that hold one of the drafts, newest first.
    pub commits: Vec<ProtectedCommit>,
    /// What could not be done.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
    /// The request for the session's other drafts, if it has some.
    pub request: Option<Receipt>,
}

impl Rejected {
    /// The entries that made its commits, newest first. Undoing one takes those back.
    pub fn entries(&self) -> Vec<&str> {
        let mut entries: Vec<_> = self.commits.iter().map(|it| it.entry.as_str()).collect();
        entries.dedup();
        entries
    }
}

impl Host {
    /// Writes the drafts that `request` offers to the host, with the very bytes that its
    /// [review](Self::review) shows. With `paths`, it writes only those at or below them. It is the
    /// owner's act, and can be undone.
    ///
    /// It also gives the new request for the drafts that are left. It fails, and leaves `request`
    /// waiting, if none can be applied.
    pub async fn apply_drafts(
        &self,
        request: &Request,
        paths: &[String],
    ) -> Result<(Applied, Option<Receipt>)> {
        self.require_trust()?;
        let request = self.request_as_shown(&fingerprint(request)).await?;
        let all = offered(&request)?;
        let takes_some = |top: &&String| {
            *top == "." || all.changes().any(|(_, path)| Path::new(path).starts_with(top))
        };
        if let Some(stray) = paths.iter().find(|top| !takes_some(top)) {
            return Err(Error::invalid(format!(
                "the request has no draft at {stray:?}; `sharedos requests` lists those that it has"
            )));
        }
        let (drafts, offer) = self.offer_in(&request).await?;
        let (planning, paths) = (offer.clone(), paths.to_vec());
        let (plan, paths) = blocking(move || Ok((planning.plan(&paths)?, paths))).await?;
        if plan.paths.is_empty() {
            let reasons = plan.left.into_iter().map(Warning::from);
            let id = shell_word(&request.escalation.id);
            return Err(Error::failed(format!(
                "nothing was applied: {}; to drop the drafts, run `sharedos reject {id}`",
                list(reasons, "; ")
            )));
        }

        self.accept_drafts(&request, &plan.paths).await?;
        let author = self.answering(&request);
        let applied = blocking(move || offer.apply(&paths, author)).await?;
        Ok((applied, self.offer_the_rest(&drafts, &request).await?))
    }

    /// Turns `request` down, and takes the drafts that it offers away from their session. It puts back
    /// what was moved into one, and unstages them. The agent is told `reason`.
    pub async fn reject_drafts(&self, request: &Request, reason: &str) -> Result<Rejected> {
        let offer = offered(request)?.clone();
        self.reject_exactly(request, reason).await?;
        let Some(drafts) = self.drafts_behind(request).await? else {
            return Ok(Rejected::default());
        };
        let (own, author) = (drafts.clone(), self.answering(request));
        let is_offered = move |path: &str| offer.changes().any(|(_, offered)| offered == path);
        let mut receipt = Receipt::new(request.escalation.id.clone(), EscalationStatus::Rejected);
        receipt.reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        let dropped = blocking(move || {
            own.drop_all(is_offered, author)
                .and_then(|it| own.note_rejection(&receipt).map(|()| it))
        })
        .await?;

        let mut rejected = Rejected {
            dropped: dropped.drafts.iter().map(|draft| draft.path.clone()).collect(),
            warnings: dropped.in_use.iter().cloned().map(Warning::DraftInUse).collect(),
            request: self.offer_the_rest(&drafts, request).await?,
            ..Rejected::default()
        };
        // Only the journal's entries tell what the session has moved, staged and committed.
        if let Err(undo_is_off) = self.undo_journal() {
            rejected.warnings.push(Warning::StillStaged(undo_is_off));
        } else if !rejected.dropped.is_empty() {
            let (own, paths, author) =
                (drafts.clone(), rejected.dropped.clone(), self.answering(request));
            let unstaged = blocking(move || own.unstage(&paths, author)).await;
            rejected.warnings.extend(unstaged.err().map(Warning::StillStaged));
            rejected.put_back = self.put_back(&drafts, &dropped).await?;
            rejected.commits =
                self.commits_holding(drafts.root(), drafts.selection(), &rejected.dropped).await?;
        }
        Ok(Rejected { set_aside: dropped.entries, ..rejected })
    }

    /// Undoes the removal of each file that was moved into a draft. The draft itself will not do, since
    /// the agent may have written to it what it could not have written at the old path.
    async fn put_back(&self, drafts: &Drafts, dropped: &Dropped) -> Result<Vec<String>> {
        let (journal, drafts) = (self.undo_journal()?, drafts.clone());
        let sources: Vec<_> =
            dropped.drafts.iter().filter_map(|it| it.moved_from.clone()).collect();
        let plans = blocking(move || {
            let mut by_entry = BTreeMap::<_, Selection>::new();
            for source in sources {
                let mut latest = Selection::default();
                latest.paths.push(source.clone());
                let plan = journal.plan_undo(drafts.root(), &latest, false)?;
                if let ([entry], [restore]) = (&*plan.entries, &*plan.restores)
                    && entry.author.identity.actor == *drafts.actor()
                    && restore.action == Action::Recreate
                {
                    let selection = by_entry.entry(entry.id.clone()).or_default();
                    selection.id = Some(entry.id.clone());
                    selection.paths.push(source);
                }
            }
            let plans = by_entry.values().map(|it| journal.plan_undo(drafts.root(), it, false));
            plans.collect::<std::io::Result<Vec<_>>>()
        });
        let mut put_back = Vec::new();
        for plan in plans.await? {
            let mut keys: Vec<_> = plan.restores.iter().map(|it| it.key.clone()).collect();
            let undone = self.undo(plan, drop).await?;
            keys.retain(|key| undone.left.iter().all(|left| left.key != *key));
            put_back.extend(keys.iter().filter_map(|key| key.in_work_tree()).map(str::to_owned));
        }
        Ok(put_back)
    }

    /// Moves all of a session's drafts to the journal, and gives the entries that hold them.
    pub(crate) async fn clear_drafts(&self, actor: &Address, session: &Id) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        for drafts in self.drafts_of(actor, session).await? {
            self.withdraw_offer_of(&drafts).await?;
            let author = self.owner_as_author();
            entries.extend(blocking(move || drafts.drop_all(|_| true, author)).await?.entries);
        }
        Ok(entries)
    }

    /// The owner, under the ids that give an entry of the journal the id of the answer in the log.
    fn answering(&self, request: &Request) -> Author {
        let mut author = self.owner_as_author();
        author.identity.trace_id = request.identity.trace_id.clone();
        author.operation_id = request.escalation.id.clone();
        author
    }
}
