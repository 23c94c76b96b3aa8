//! A request with all that a person needs to answer it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Serialize, Serializer};
use sharedos_admin::text::{shell_word, short_id};
use sharedos_admin::{Result, fingerprint};
use sharedos_files::journal::FileDiff;
use sharedos_kernel::Approval;
use sharedos_ports::{Amount, Digest, RaisedLabel};
use sharedos_store::sql::Request;

use super::reach::{REACH_OF_APPLYING, reach_of_approval, reach_of_rejection};
use crate::host::Host;
use crate::project::Project;
use crate::warning::Warning;

const AN_HOUR: Duration = Duration::from_hours(1);

/// A pending request, and what bears on its answer. It serializes as `sharedos requests --json`
/// prints it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RequestReview {
    /// The request.
    pub request: Request,
    /// What approving it would write, if it offers drafts.
    pub drafts: Arc<[FileDiff]>,
    /// What the asking session has been shown, which may be where the request really comes from.
    pub labels: Vec<RaisedLabel>,
    /// What to know before giving the [default approval](crate::default_approval).
    pub warnings: Vec<Warning>,
    /// What else to know before approving it for longer than one use.
    pub wider_warnings: Vec<Warning>,
    /// The usual ways to approve it, the narrowest first.
    pub approvals: Vec<Approval>,
    /// Whether only an approval with an amount of the person's choosing can answer it.
    pub needs_an_amount: bool,
    project: Project,
}

impl Host {
    /// Gathers what bears on the answer to `request`.
    pub async fn review(&self, request: Request) -> Result<RequestReview> {
        let asker = &request.identity;
        let needs_an_amount = self.needs_an_amount(&request).await?;
        let (drafts, warnings) = match request.escalation.drafts {
            Some(_) => self.review_drafts(&request).await,
            None => (Vec::new(), self.request_warnings(&request).await?),
        };
        let mut wider_warnings = self.approval_warnings(&request, Approval::For(AN_HOUR)).await?;
        wider_warnings.retain(|new| warnings.iter().all(|old| old.to_string() != new.to_string()));
        Ok(RequestReview {
            labels: self.session_labels(&asker.actor, &asker.session).await?,
            drafts: drafts.into(),
            warnings,
            wider_warnings,
            approvals: if needs_an_amount { Vec::new() } else { usual_approvals(&request) },
            needs_an_amount,
            request,
            project: self.project().clone(),
        })
    }
}

fn usual_approvals(Request { escalation, .. }: &Request) -> Vec<Approval> {
    let mut approvals = Vec::new();
    if escalation.capabilities().is_empty() {
        return approvals;
    }
    if !escalation.from_process {
        approvals.push(Approval::Once);
    }
    match escalation.call.as_ref().and_then(|call| call.amount) {
        None => approvals.push(Approval::For(AN_HOUR)),
        Some(Amount::UNKNOWN) => {}
        Some(amount) => approvals.push(Approval::UpTo(amount, AN_HOUR)),
    }
    if Approval::Always.fits(escalation) {
        approvals.push(Approval::Always);
    }
    approvals
}

impl RequestReview {
    /// A hash of all that the request says. An agent can choose a request's id, but not this.
    pub fn fingerprint(&self) -> Digest {
        fingerprint(&self.request)
    }

    /// Each command that can answer it, after a word for what that does.
    pub fn commands(&self) -> Vec<(&'static str, String)> {
        self.answers().into_iter().map(|it| (it.label, it.command)).collect()
    }

    /// Each usual answer, with its command and how far it reaches.
    pub fn answers(&self) -> Vec<OfferedAnswer> {
        let id = shell_word(short_id(self.request.escalation.id.as_str()));
        let approve = format!("approve {id}");
        let offer = |label, words: &str, reach| OfferedAnswer {
            label,
            command: self.project.command(words),
            reach,
        };
        let reach = |approval| reach_of_approval(&self.request, approval);
        let mut answers = Vec::new();
        if self.request.escalation.drafts.is_some() {
            answers.push(offer("apply", &approve, REACH_OF_APPLYING.to_owned()));
        }
        if self.needs_an_amount {
            let words = format!("{approve} --for 1h --amount AMOUNT");
            answers.push(offer("an hour", &words, reach(Approval::UpTo(Amount::ZERO, AN_HOUR))));
        }
        for approval in &self.approvals {
            let (label, words) = match approval {
                Approval::Once => ("once", approve.clone()),
                Approval::UpTo(most, _) => {
                    ("an hour", format!("{approve} --for 1h --amount {most}"))
                }
                Approval::Always => ("always", format!("{approve} --always")),
                _ => ("an hour", format!("{approve} --for 1h")),
            };
            answers.push(offer(label, &words, reach(*approval)));
        }
        answers.push(offer("no", &format!("reject {id}"), reach_of_rejection(&self.request)));
        answers
    }
}

/// One way to answer a request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct OfferedAnswer {
    /// A word or two for it, such as "once".
    pub label: &'static str,
    /// The command that gives it.
    pub command: String,
    /// What it allows or holds back, in which sessions and for which purposes. It quotes the agent's names.
    pub reach: String,
}

impl Serialize for RequestReview {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Listed<'a> {
            #[serde(flatten)]
            request: &'a Request,
            labels: &'a [RaisedLabel],
            warnings: Vec<String>,
            commands: Vec<String>,
        }
        let listed = Listed {
            request: &self.request,
            labels: &self.labels,
            warnings: self.warnings.iter().map(ToString::to_string).collect(),
            commands: self.commands().into_iter().map(|(_, command)| command).collect(),
        };
        listed.serialize(serializer)
    }
}
