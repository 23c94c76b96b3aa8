//! Deciding one HTTP request, on a connection that the proxy looks into.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::Method;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, UPGRADE};
use hyper::http::request::Parts;
use serde_json::{Value, json};
use sharedos_kernel::{CallEnd, Foresight, ProcessCall};
use sharedos_net::{Destination, GET, requirement, requirement_without_connect, segments_of};
use sharedos_ports::{Action, Extent, ReadWrite, ReasonCode, Requirement};

use super::content::{Content, Held};
use super::exchange::Origin;
use super::gate::{Gate, request_for};
use super::passage::{Grounds, Passage};
use super::refusal::Refusal;
use super::{credentials, graphql};
use crate::FOREIGN_CREDENTIAL;
use crate::secret::Secret;

/// Servers take these for the method or the path, in the place of those that were decided.
const OVERRIDING_HEADERS: [&str; 5] = [
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];
/// A person is shown the text of a body up to this size.
const MAX_SHOWN_BYTES: usize = 64 << 10;
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(500);

const UNCLEAR_PATH: &str = "Its path can be read in more than one way, so it would need all of the host. \
    Write it without dot segments, `//`, `;`, backslashes or `%25`.";
const UNCLEAR_GRAPHQL: &str = "It cannot be told what this GraphQL request does, so it would need every mutation. \
    Send JSON of a stated length with one `query`, whose mutations have no comments or block strings, and no fragment at their top.";

/// A request that may be sent.
pub(super) struct Admitted {
    pub(super) passage: Passage,
    /// The secrets that it carries, and their values.
    pub(super) secrets: Vec<Arc<Secret>>,
    pub(super) values: Vec<Arc<str>>,
}

/// All that the kernel is asked about a request.
struct Wanted {
    destination: Destination,
    /// The first of `all`.
    first: Requirement,
    /// Its method on its path, or on each field of a mutation, and then the use of each secret.
    all: Vec<Requirement>,
    secrets: Vec<Arc<Secret>>,
    /// Why it asks for a whole subtree, if it does.
    unclear: Option<&'static str>,
}

/// Decides the request. A `get` without a secret is only counted, unless it `is_first` of its connection.
pub(super) async fn admit(
    gate: &Arc<Gate>,
    origin: &Origin,
    head: &Parts,
    content: &mut Content,
    is_first: bool,
) -> Result<Admitted, Refusal> {
    let wanted = Arc::new(Wanted::of(gate, origin, head, content).await?);
    let is_counted = wanted.first.action == GET && wanted.secrets.is_empty() && !is_first;
    let kind = if is_counted { ReadWrite::Read } else { ReadWrite::Write };

    let step = {
        let (wanted, head) =
            (Arc::clone(&wanted), Arc::new((head.headers.clone(), head.uri.clone())));
        move |gate: &Gate| {
            wanted.check_credentials(gate, &head.0, head.1.query().unwrap_or_default())?;
            match wanted.foresee(gate)? {
                Foresight::Access => wanted.access(gate, kind).map(Ok),
                foresight => Ok(Err(foresight)),
            }
        }
    };
    let deadline = Instant::now() + gate.settings.approval_wait;
    let foresight = loop {
        match gate.decide(step.clone()).await {
            Ok(Ok(admitted)) => return Ok(admitted),
            Ok(Err(foresight)) => break foresight,
            Err(refusal) if refusal.is_pending() && Instant::now() < deadline => {
                tokio::time::sleep(TIME_BETWEEN_LOOKS).await;
            }
            Err(refusal) => return Err(refusal),
        }
    };

    let mut call = request_for(wanted.all.clone());
    if foresight == Foresight::CallWithArguments {
        let body = content.hold(&gate.settings.spool_folder).await?;
        call = call.with_arguments(arguments(origin, head, &wanted.secrets, body));
    }
    wanted.call(gate, call, content.is_open() || head.headers.contains_key(UPGRADE)).await
}

impl Wanted {
    async fn of(
        gate: &Gate,
        origin: &Origin,
        head: &Parts,
        content: &mut Content,
    ) -> Result<Self, Refusal> {
        let destination = &origin.destination;
        let action = action_of(head)?;
        let declared = || gate.settings.secrets_for(destination);
        let secrets = credentials::called_for(&head.headers, declared().filter(|_| origin.is_tls));

        let path = segments_of(head.uri.path());
        let mut endpoints = declared().filter_map(|secret| secret.terms.graphql.as_ref());
        let endpoint = path.as_ref().and_then(|path| endpoints.find(|it| may_lead_to(path, it)));
        let mut unclear = None;
        let (action, paths) = match (path, endpoint) {
            (None, _) => {
                unclear = Some(UNCLEAR_PATH);
                (action, vec![Vec::new()])
            }
            (Some(path), Some(endpoint)) if action != GET => {
                // A path below the endpoint must not pass for the name of a mutation.
                let is_plain = path == *endpoint && is_plain_json_post(head) && content.is_short();
                let body = if is_plain {
                    content.hold(&gate.settings.spool_folder).await?.bytes()
                } else {
                    None
                };
                match body.and_then(graphql::mutated_fields) {
                    Some(fields) if fields.is_empty() => (GET, vec![path]),
                    Some(fields) => {
                        (action, fields.into_iter().map(|it| [&path[..], &[it]].concat()).collect())
                    }
                    None => {
                        unclear = Some(UNCLEAR_GRAPHQL);
                        let misspelt = (!path.starts_with(endpoint)).then_some(path);
                        (action, [endpoint.clone()].into_iter().chain(misspelt).collect())
                    }
                }
            }
            (Some(path), _) => (action, vec![path]),
        };

        let connect_suffices = secrets.iter().all(|secret| secret.terms.any_request);
        let requirement = if connect_suffices { requirement } else { requirement_without_connect };
        let extent = if unclear.is_some() { Extent::Subtree } else { Extent::Exact };
        let mut all = Vec::new();
        for path in paths {
            all.push(
                requirement(destination.resource(&path)?, Action::literal(action))
                    .with_extent(extent),
            );
        }
        let first = all.first().cloned().ok_or(Refusal::Malformed(UNCLEAR_GRAPHQL))?;
        all.extend(secrets.iter().map(|secret| secret.requirement()));
        Ok(Self { destination: destination.clone(), first, all, secrets, unclear })
    }

    /// A key of the program's own would let it hand data to a stranger's account on this host.
    fn check_credentials(
        &self,
        gate: &Gate,
        headers: &hyper::HeaderMap,
        query: &str,
    ) -> Result<(), Refusal> {
        let usable = gate.usable_secrets(&self.destination)?;
        let Some(place) = credentials::foreign(headers, query, &usable) else { return Ok(()) };
        let reason = ReasonCode::custom(FOREIGN_CREDENTIAL);
        gate.process.refuse(&self.first, reason.clone());
        let variables: Vec<_> =
            usable.iter().map(|secret| format!("${}", secret.terms.variable)).collect();
        let remedy = format!(
            "Your user has a secret for this host, so `{place}` may hold only the placeholder in {}.",
            variables.join(" or ")
        );
        Err(Refusal::denied(&self.first, reason, remedy))
    }

    fn foresee(&self, gate: &Gate) -> io::Result<Foresight> {
        if self.first.action == GET { Ok(Foresight::Access) } else { gate.foresee(&self.all) }
    }

    fn access(&self, gate: &Gate, kind: ReadWrite) -> Result<Admitted, Refusal> {
        let epoch = gate.process.epoch();
        for wanted in &self.all {
            gate.access(wanted, kind).map_err(|refusal| self.follow_up(gate, refusal))?;
        }
        let values = self.values()?;
        let is_sending = (self.first.action != GET).into();
        let grounds = Grounds::Accesses { all: self.all.clone(), kind, is_sending };
        Ok(self.admitted(grounds, epoch, values))
    }

    async fn call(
        self: Arc<Self>,
        gate: &Arc<Gate>,
        call: ProcessCall,
        is_sending: bool,
    ) -> Result<Admitted, Refusal> {
        let (process, epoch) = (&gate.process, gate.process.epoch());
        let attempt = || async {
            let decided = process.call(call.clone(), gate.settings.approval_wait).await;
            decided.map_err(|refused| Refusal::of_call(&process.context().actor, *refused))
        };
        let decided = gate.barrier.pause.retry(attempt).await;

        let (gate, wanted) = (Arc::clone(gate), Arc::clone(&self));
        let concluding = tokio::task::spawn_blocking(move || match decided {
            Ok(call) => Ok((call, wanted.values())),
            Err(refusal) if refusal.lacks_a_grant() => Err(wanted.follow_up(&gate, refusal)),
            Err(refusal) => Err(wanted.unclear.into_iter().fold(refusal, Refusal::saying)),
        });
        match concluding.await.map_err(io::Error::from)?? {
            (call, Ok(values)) => Ok(self.admitted(
                Grounds::Call { call: call.into(), is_sending: is_sending.into() },
                epoch,
                values,
            )),
            (call, Err(refusal)) => {
                call.end(CallEnd::NotBegun).await;
                Err(refusal)
            }
        }
    }

    /// Nobody is asked to open a whole subtree for a request that could be put more clearly.
    fn follow_up(&self, gate: &Gate, refusal: Refusal) -> Refusal {
        match self.unclear {
            Some(why) => refusal.saying(why),
            None => gate.ask_about(refusal, &self.destination),
        }
    }

    fn values(&self) -> Result<Vec<Arc<str>>, Refusal> {
        self.secrets.iter().map(|secret| credentials::value_of(secret)).collect()
    }

    fn admitted(
        &self,
        grounds: Grounds,
        epoch: sharedos_ports::Digest,
        values: Vec<Arc<str>>,
    ) -> Admitted {
        let (destination, wanted) = (self.destination.clone(), self.first.clone());
        let passage = Passage { destination, wanted, grounds: grounds.into(), way: None, epoch };
        Admitted { passage, secrets: self.secrets.clone(), values }
    }
}

fn action_of(head: &Parts) -> Result<&'static str, Refusal> {
    let overrides = |name: &hyper::header::HeaderName| {
        OVERRIDING_HEADERS.contains(&name.as_str().replace('_', "-").as_str())
    };
    if head.headers.keys().any(overrides)
        || credentials::query_pairs(head.uri.query().unwrap_or_default())
            .any(|(key, _)| key == "_method")
    {
        return Err(Refusal::Malformed(
            "a request to this host is decided by its method and path, so it cannot override them",
        ));
    }
    Ok(match head.method {
        Method::GET if head.headers.contains_key(UPGRADE) => "websocket",
        Method::GET | Method::HEAD | Method::OPTIONS => GET,
        Method::POST => "post",
        Method::PUT => "put",
        Method::PATCH => "patch",
        Method::DELETE => "delete",
        _ => {
            return Err(Refusal::Malformed(
                "only GET, HEAD, OPTIONS, POST, PUT, PATCH and DELETE can be sent to this host",
            ));
        }
    })
}

/// Whether a server that ignores case, or splits at an escaped slash, would find `endpoint` at the
/// start of `path`.
fn may_lead_to(path: &[String], endpoint: &[String]) -> bool {
    let mut names = path.iter().flat_map(|segment| segment.split('/'));
    endpoint.iter().all(|wanted| names.next().is_some_and(|it| it.eq_ignore_ascii_case(wanted)))
}

/// Whether a server can take the operation from nothing but the body, read as JSON in UTF-8.
fn is_plain_json_post(head: &Parts) -> bool {
    let mut kinds = head.headers.get_all(CONTENT_TYPE).iter();
    let kind = kinds.next().filter(|_| kinds.next().is_none()).and_then(|it| it.to_str().ok());
    let kind = kind.unwrap_or_default().to_ascii_lowercase().replace(' ', "");
    head.method == Method::POST
        && head.uri.query().is_none()
        && !head.headers.contains_key(CONTENT_ENCODING)
        && matches!(kind.as_str(), "application/json" | "application/json;charset=utf-8")
}

/// All that will be sent, with placeholders where the secrets will be.
fn arguments(origin: &Origin, head: &Parts, secrets: &[Arc<Secret>], body: &Held) -> Value {
    let mut headers = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in &head.headers {
        let text = value
            .to_str()
            .map_or_else(|_| value.as_bytes().escape_ascii().to_string(), str::to_owned);
        headers.entry(name.as_str()).or_default().push(text);
    }
    let headers: BTreeMap<_, _> =
        headers.into_iter().map(|(name, all)| (name, all.join(", "))).collect();
    let names: Vec<_> = secrets.iter().map(|secret| secret.name.as_str()).collect();
    let is_shown = |bytes: &&[u8]| {
        bytes.len() <= MAX_SHOWN_BYTES && !head.headers.contains_key(CONTENT_ENCODING)
    };
    let text = body.bytes().filter(is_shown).and_then(|bytes| str::from_utf8(bytes).ok());

    let mut arguments = serde_json::Map::new();
    arguments.insert("method".into(), head.method.as_str().into());
    arguments.insert("url".into(), format!("{origin}{}", head.uri).into());
    arguments.insert("headers".into(), json!(headers));
    arguments.extend((!names.is_empty()).then(|| ("secret".into(), names.join(",").into())));
    arguments.insert("bodyDigest".into(), hex::encode(body.digest).into());
    arguments.extend(text.map(|text| ("body".into(), text.into())));
    arguments.into()
}
