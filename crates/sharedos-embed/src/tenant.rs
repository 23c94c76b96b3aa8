//! One tenant, as its owner administers it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sharedos_admin::input::{parse_duration, parse_outcome, parse_past_time};
use sharedos_admin::{Approval, EventFilter, Owner, Request, default_approval};
use sharedos_policy::DenyRule;
use sharedos_ports::{Address, Amount, GrantId, Id, Namespace, NamespaceId, ToolName};
use sharedos_sandbox::shell;
use sharedos_store::sql::MemoryStore;

use crate::error::{Error, Result, no_such_method, read};
use crate::exchange::Exchange;
use crate::operation::Operation;
use crate::scope::Scope;
use crate::session::Session;
use crate::setup::Setup;
use crate::shown;
use crate::terms::{Terms, have_one_meaning};

/// One customer of a program, whose grants, labels and record no other sees. Clones are cheap.
#[derive(Clone)]
pub struct Tenant(Arc<Scope>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    id: NamespaceId,
    owner: String,
    files: Option<PathBuf>,
    #[serde(default)]
    rules: Vec<DenyRule>,
}

impl Tenant {
    pub(crate) fn new(
        setup: &Arc<Setup>,
        common: &sharedos_kernel::Kernel,
        options: Value,
    ) -> Result<Self> {
        let Written { id, owner, files, rules } = read(options)?;
        let kernel = match (&files, rules.as_slice()) {
            (None, []) => common.clone(),
            _ => setup.kernel(files.as_deref(), &rules)?,
        };
        let mut namespaces: BTreeSet<_> =
            setup.tools.values().map(|it| it.definition().namespace.clone()).collect();
        namespaces.insert(Namespace::literal("sharedos"));
        namespaces.extend(files.map(|_| Namespace::literal(sharedos_files::NAMESPACE)));
        namespaces.extend(setup.has_sandbox().then(|| Namespace::literal(shell::NAMESPACE)));
        let (setup, owner) = (Arc::clone(setup), owner.trim().parse()?);
        Ok(Self(Arc::new(Scope { setup, kernel, id, owner, namespaces })))
    }

    /// Reads an `actor` and an `id`, and a `purpose` and a `via` that the session may have.
    pub fn session(&self, options: Value) -> Result<Session> {
        Session::new(&self.0, options)
    }

    /// Begins one of these.
    ///
    /// | Method | Input | Returns |
    /// |---|---|---|
    /// | `grant` | The keys of a `[[grant]]` table, but `id` in place of `from` and `edition` | The grant |
    /// | `grants` | `all`, for those that have ended too | A list |
    /// | `revoke` | `id` | Whether it had not been revoked yet |
    /// | `requests` | Nothing | A list |
    /// | `approve` | `id`, `by`, and perhaps `for` and `amount` | The grant |
    /// | `reject` | `id`, and perhaps `by` and `reason` | Null |
    /// | `events` | Any of `actor`, `session`, `tool`, `outcome`, `since`, `until` and `limit` | A list |
    pub fn start(&self, method: &str, input: Value) -> Result<Operation> {
        match method {
            "grant" => self.begin(input, grant),
            "grants" => self.begin(input, grants),
            "revoke" => self.begin(input, revoke),
            "requests" => self.begin(input, requests),
            "approve" => self.begin(input, approve),
            "reject" => self.begin(input, reject),
            "events" => self.begin(input, events),
            _ => Err(no_such_method(method)),
        }
    }

    fn begin<I: DeserializeOwned, F: Future<Output = Result<Value>> + Send + 'static>(
        &self,
        input: Value,
        method: fn(Arc<Scope>, I) -> F,
    ) -> Result<Operation> {
        let work = method(Arc::clone(&self.0), read(input)?);
        Operation::returning(&self.0.setup.lease, |_| work)
    }
}

async fn grant(scope: Arc<Scope>, terms: Terms) -> Result<Value> {
    let wanted = terms.issued_by(&scope.id, &scope.owner)?;
    let asked = wanted.clone();
    let record =
        scope.administer(|owner| async move { Ok(owner.issue_once(asked).await?) }).await?;
    let id = &record.id;
    if record.grant.as_ref().is_ok_and(|known| !have_one_meaning(known, &wanted)) {
        return Err(Error::invalid(format!(
            "the id {id} belongs to another grant; choose a new one"
        )));
    }
    if let (status @ ("revoked" | "expired" | "spent"), Ok(exchange)) =
        (shown::status(&record), Exchange::current())
    {
        let holder = &record.subject;
        let message = format!(
            "the grant {id} to {holder} was issued before and is {status}, so it allows nothing; \
             give it a new `id` to issue it anew"
        );
        exchange.warn("grants", message);
    }
    Ok(shown::grant(&record))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    #[serde(default)]
    all: bool,
}

async fn grants(scope: Arc<Scope>, Listing { all }: Listing) -> Result<Value> {
    let records = scope.administer(|owner| async move { Ok(owner.grants().await?) }).await?;
    Ok(records.iter().filter(|record| all || !record.ended).map(shown::grant).collect())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Revocation {
    id: GrantId,
}

async fn revoke(scope: Arc<Scope>, Revocation { id }: Revocation) -> Result<Value> {
    let revoked = scope.administer(|owner| async move {
        // The command also takes the start of an id. From a program that would be another's id.
        let known = owner.grant_record(&id).await?;
        known.ok_or_else(|| Error::invalid(format!("no grant has the id {id:?}")))?;
        Ok(owner.revoke(id.as_str()).await?)
    });
    Ok((!revoked.await?.is_empty()).into())
}

async fn requests(scope: Arc<Scope>, _: Value) -> Result<Value> {
    let requests = scope.administer(|owner| async move { Ok(owner.requests().await?) }).await?;
    Ok(requests.iter().map(shown::request).collect())
}

async fn pending(owner: &Owner, id: &str) -> Result<Request> {
    let request = Some(owner.request(id).await?).filter(|request| request.escalation.id == id);
    request.ok_or_else(|| Error::invalid(format!("no pending request has the id {id:?}")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Yes {
    id: String,
    by: String,
    #[serde(rename = "for")]
    length: Option<String>,
    amount: Option<Amount>,
}

async fn approve(scope: Arc<Scope>, Yes { id, by, length, amount }: Yes) -> Result<Value> {
    let by: Address = by.trim().parse()?;
    let (owner, request) = scope
        .administer(|owner| async move {
            let request = pending(&owner, &id).await?;
            Ok((owner, request))
        })
        .await?;
    if by == request.identity.actor {
        return Err(Error::invalid(format!("{by} made the request; someone else must answer it")));
    }
    let approval = match (length.as_deref().map(parse_duration).transpose()?, amount) {
        (None, None) => default_approval(&request),
        (Some(length), None) => Approval::For(length),
        (Some(length), Some(amount)) => Approval::UpTo(amount, length),
        (None, Some(_)) => {
            return Err(Error::invalid("say `for` how long that amount may be spent"));
        }
    };
    // This loads the delegator's grants, perhaps from the program, and so is done here.
    let grant = owner.prepare_approval(&scope.kernel, &request, approval).await?;
    let approved = scope.administer(move |owner| async move {
        let id = grant.id.clone();
        let owner = owner.represented_by(by.to_string());
        owner.approve_with(&request, grant).await?;
        Ok(owner.grant_record(&id).await?)
    });
    Ok(approved.await?.as_ref().map(shown::grant).into())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct No {
    id: String,
    by: Option<String>,
    #[serde(default)]
    reason: String,
}

async fn reject(scope: Arc<Scope>, No { id, by, reason }: No) -> Result<Value> {
    let by = by.map_or_else(|| Ok(scope.owner.clone()), |by| by.trim().parse::<Address>())?;
    let rejected = scope.administer(move |owner| async move {
        let request = pending(&owner, &id).await?;
        Ok(owner.represented_by(by.to_string()).reject_exactly(&request, &reason).await?)
    });
    rejected.await.map(|()| Value::Null)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    actor: Option<String>,
    session: Option<Id>,
    tool: Option<ToolName>,
    outcome: Option<String>,
    since: Option<String>,
    until: Option<String>,
    limit: Option<usize>,
}

async fn events(scope: Arc<Scope>, wanted: Selection) -> Result<Value> {
    let mut filter = EventFilter::default();
    filter.actor = wanted.actor.map(|actor| actor.trim().parse()).transpose()?;
    (filter.session, filter.tool) = (wanted.session, wanted.tool);
    filter.outcome = wanted.outcome.as_deref().map(parse_outcome).transpose()?;
    filter.since = wanted.since.as_deref().map(parse_past_time).transpose()?;
    filter.until = wanted.until.as_deref().map(parse_past_time).transpose()?;
    let limit = wanted.limit.unwrap_or(MemoryStore::EVENTS_KEPT);
    let events = scope.setup.storage.events(scope.id.clone(), scope.owner.clone(), filter, limit);
    Ok(events.await?.iter().map(shown::event).collect())
}

impl fmt::Debug for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tenant").field("id", &self.0.id).finish_non_exhaustive()
    }
}
