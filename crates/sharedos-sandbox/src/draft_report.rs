//! What `shell.run` tells a model of its drafts.

use schemars::JsonSchema;
use serde::Serialize;
use sharedos_files::journal::{Settled, Standing};
use sharedos_ports::{EscalationStatus, Receipt};

const MAX_PATHS: usize = 20;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DraftReport {
    /// The first 20 that wait for a person's approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    offered: Vec<String>,
    /// The first 20 that stay yours, and that no one is asked about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    listed: Vec<String>,
    /// The first 20 that are gone, since someone else has changed their files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    set_aside: Vec<String>,
    /// The request that offers them, and an earlier one that has just been rejected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requests: Vec<Receipt>,
    /// What to do about them.
    advice: String,
}

impl DraftReport {
    /// There is none if there is nothing to tell.
    pub(crate) fn new(settled: &Settled, requests: Vec<Receipt>) -> Option<Self> {
        let with = |standing| first(settled.with(standing).map(|draft| &draft.path));
        let (offered, listed) = (with(Standing::Offered), with(Standing::Listed));
        let set_aside = first(settled.set_aside.iter().flat_map(|aside| &aside.paths));
        let is_rejected = requests.iter().any(|it| it.status == EscalationStatus::Rejected);
        let advice = [
            (
                is_rejected,
                "A person has rejected your earlier drafts, which are gone. Do not try another way.",
            ),
            (!set_aside.is_empty(), "Read the files of `setAside` again before you change them."),
            (
                !offered.is_empty(),
                "The files of `offered` are protected, so only you see your changes to them until \
                a person approves. Go on working, tell your user, and do not try another way.",
            ),
            (!listed.is_empty(), "Only you see the files of `listed`."),
        ];
        let advice: Vec<_> =
            advice.into_iter().filter_map(|(is_due, it)| is_due.then_some(it)).collect();
        (!advice.is_empty()).then(|| Self {
            offered,
            listed,
            set_aside,
            requests,
            advice: advice.join(" "),
        })
    }
}

fn first<'a>(paths: impl Iterator<Item = &'a String>) -> Vec<String> {
    paths.take(MAX_PATHS).cloned().collect()
}
