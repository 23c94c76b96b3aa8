//! A git remote whose credentials stay outside the sandbox, and a push to it as a person sees it.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sharedos_net::remotes::{RemoteUrl, TOOL};
use sharedos_ports::{Escalation, Segment};

/// Given a bare repository and the ids of some objects in it, says which of those no process may read, each
/// with the reason. It may block.
pub type FetchCheck =
    Arc<dyn Fn(&Path, &[String]) -> Result<BTreeMap<String, String>, String> + Send + Sync>;

/// A remote of the project's repository. Inside, git talks to a mirror of it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Remote {
    /// What git calls it, and the name after `remotes:/`.
    pub name: Segment,
    /// Where the owner's git fetches from and pushes to.
    pub url: RemoteUrl,
    /// A folder for this URL alone, which no process can see. It is made at the first use.
    pub folder: PathBuf,
    /// For how long the remote may stay silent; two minutes by default.
    pub timeout: Duration,
    /// How many MiB one push may bring; 512 by default.
    pub max_push_mib: NonZeroU32,
    /// What can withhold a ref from a fetch.
    pub check: Option<FetchCheck>,
}

impl Remote {
    /// The default of [`timeout`](Self::timeout).
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);
    /// The default of [`max_push_mib`](Self::max_push_mib).
    pub const DEFAULT_MAX_PUSH_MIB: NonZeroU32 = NonZeroU32::new(512).unwrap();

    /// A remote from which nothing is withheld.
    pub fn new(name: Segment, url: RemoteUrl, folder: PathBuf) -> Self {
        let (timeout, max_push_mib) = (Self::DEFAULT_TIMEOUT, Self::DEFAULT_MAX_PUSH_MIB);
        Self { name, url, folder, timeout, max_push_mib, check: None }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("name", &self.name).finish_non_exhaustive()
    }
}

/// The arguments of a call of `remotes.push`. An agent has written its texts, so escape them before
/// you show them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Push {
    /// The remote's name.
    pub remote: String,
    /// Its URL.
    pub url: String,
    /// What changes there.
    pub refs: Vec<PushedRef>,
}

/// One ref of a [`Push`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct PushedRef {
    /// Its whole name, such as `refs/heads/fix`.
    pub name: String,
    /// `push`, `force` or `delete`.
    pub action: String,
    /// Its id on the remote, unless it is new.
    pub old: Option<String>,
    /// The id that it gets, unless it is deleted.
    pub new: Option<String>,
    /// A line for each commit that it gains, newest first. For a new ref, the default branch's are left out.
    pub commits: Vec<String>,
    /// The same for the commits that it loses.
    pub dropped: Vec<String>,
    /// The patch, with the files that a rule objects to first.
    pub diff: String,
    /// Whether one of the last three was too long, and has lost its end.
    pub is_cut: bool,
}

impl Push {
    /// The push that `request` would allow, if it is for one.
    pub fn of(request: &Escalation) -> Option<Self> {
        // An agent can name any tool in a request of its own, but that then asks for nothing.
        let call = request.call.as_ref().filter(|_| !request.capabilities().is_empty())?;
        call.tool.as_ref().filter(|tool| **tool == TOOL)?;
        Self::deserialize(call.arguments.as_ref()?).ok()
    }
}
