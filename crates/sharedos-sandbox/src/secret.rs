//! A key that stays outside the sandbox, and the placeholder that stands for it inside.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sharedos_net::Destination;
use sharedos_ports::{Action, Digest, Namespace, Requirement, ResourceRef, Segment};

/// Clients tell the kind of a key by these, so a placeholder keeps them. A longer one comes first.
const KNOWN_PREFIXES: [&str; 19] = [
    "sk-ant-api03-",
    "sk-ant-oat01-",
    "sk-ant-",
    "sk-or-v1-",
    "sk-proj-",
    "sk-",
    "github_pat_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "glpat-",
    "npm_",
    "pypi-",
    "hf_",
    "xoxb-",
    "xoxp-",
    "AIza",
    "",
];
const TIME_BETWEEN_RENEWALS: Duration = Duration::from_mins(1);
const MAX_VALUE_BYTES: usize = 16 << 10;

/// Gives a secret's value, which is empty if there is none, or says why it cannot. It may block, and
/// its error must not quote the value.
pub type SecretSource = Arc<dyn Fn() -> Result<String, String> + Send + Sync>;

/// Where a [`Secret`] may go.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SecretTerms {
    /// The variable that holds its placeholder inside.
    pub variable: String,
    /// The only hosts that are sent it.
    pub hosts: Vec<Destination>,
    /// The only header that carries it, in lower case; `authorization` by default.
    pub header: String,
    /// The segments of the path at which those hosts serve GraphQL.
    pub graphql: Option<Vec<String>>,
    /// The keys of a query in which those hosts take a credential.
    pub query_keys: Vec<String>,
    /// Whether a grant of `connect` is enough to carry it.
    pub any_request: bool,
}

impl SecretTerms {
    /// A secret for the header `authorization` of requests to `hosts`.
    pub fn new(variable: String, hosts: Vec<Destination>) -> Self {
        let header = "authorization".to_owned();
        Self { variable, hosts, header, graphql: None, query_keys: Vec::new(), any_request: false }
    }
}

/// A key that the proxy puts in the place of its placeholder, under a grant of `use` on
/// `secrets:/NAME`.
pub struct Secret {
    pub(crate) name: Segment,
    pub(crate) terms: SecretTerms,
    /// What follows the prefix in its placeholder.
    mark: String,
    source: SecretSource,
    known: Mutex<Option<Known>>,
    was_rejected: AtomicBool,
}

struct Known {
    value: Result<Option<Arc<str>>, String>,
    /// The source is not asked again before this.
    not_before: Instant,
}

impl Secret {
    /// Its placeholder depends on `name` and `project`, and on no more of the value than its kind.
    pub fn new(name: Segment, project: &Digest, terms: SecretTerms, source: SecretSource) -> Self {
        let digest = Digest::of_bytes(format!("{project} {name}")).to_string();
        let mark = "sharedos".chars().chain(digest.chars().take(32)).collect();
        Self {
            name,
            terms,
            mark,
            source,
            known: Mutex::default(),
            was_rejected: AtomicBool::default(),
        }
    }

    /// The name after `secrets:/`.
    pub fn name(&self) -> &Segment {
        &self.name
    }

    /// Where it may go.
    pub fn terms(&self) -> &SecretTerms {
        &self.terms
    }

    /// What stands for it inside. There is none if its source is empty. It may block.
    pub fn placeholder(&self) -> Result<Option<String>, String> {
        Ok(self.value()?.map(|value| format!("{}{}", known_prefix(&value), self.mark)))
    }
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "there is no proxy there"))]
impl Secret {
    pub(crate) fn requirement(&self) -> Requirement {
        let namespace = Namespace::literal(sharedos_net::SECRETS);
        let resource = ResourceRef::new(namespace, [self.name.clone()].into());
        Requirement::new(resource, Action::literal(sharedos_net::USE))
    }

    /// Its variable's value. If the source fails, a request with that value is told why.
    pub(crate) fn for_inside(&self) -> Option<String> {
        self.placeholder().unwrap_or_else(|_| Some(self.mark.clone()))
    }

    /// With any prefix, since the value may have changed its kind since the placeholder was given.
    pub(crate) fn is_placeholder(&self, text: &str) -> bool {
        text.strip_suffix(&self.mark).is_some_and(|prefix| KNOWN_PREFIXES.contains(&prefix))
    }

    /// Has the source asked again before the next use, since a host has answered 401.
    pub(crate) fn note_rejection(&self) {
        self.was_rejected.store(true, Ordering::Relaxed);
    }

    /// It blocks while the source is asked.
    pub(crate) fn value(&self) -> Result<Option<Arc<str>>, String> {
        let mut known = self.known.lock();
        if let Some(Known { value, not_before }) = &*known {
            let is_good =
                matches!(value, Ok(Some(_))) && !self.was_rejected.load(Ordering::Relaxed);
            if is_good || Instant::now() < *not_before {
                return value.clone();
            }
        }
        let value = (self.source)().and_then(|value| checked(&value));
        self.was_rejected.store(false, Ordering::Relaxed);
        // The first value may be renewed at once.
        let is_first = known.is_none() && matches!(value, Ok(Some(_)));
        let pause = if is_first { Duration::ZERO } else { TIME_BETWEEN_RENEWALS };
        *known = Some(Known { value: value.clone(), not_before: Instant::now() + pause });
        value
    }
}

fn checked(value: &str) -> Result<Option<Arc<str>>, String> {
    let value = value.trim_start_matches('\u{feff}').trim();
    if value.len() > MAX_VALUE_BYTES || !value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("its value must be one word of up to 16 KiB, in ASCII, and nothing else".into());
    }
    Ok((!value.is_empty()).then(|| value.into()))
}

pub(crate) fn known_prefix(value: &str) -> &'static str {
    KNOWN_PREFIXES.into_iter().find(|prefix| value.starts_with(prefix)).unwrap_or_default()
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").field("name", &self.name).finish_non_exhaustive()
    }
}
