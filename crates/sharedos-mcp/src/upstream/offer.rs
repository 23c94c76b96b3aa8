//! What a server lists.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::model::{Prompt, Resource, ResourceTemplate};
use rmcp::service::ServiceError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sharedos_ports::json::Object;
use sharedos_ports::limits::MAX_MESSAGE_BYTES;
use sharedos_ports::{
    Action, CapabilityRequirement, InvalidValue, Namespace, PortError, ResourcePath, ResourceRef,
};

use super::session::Session;
use super::supervisor::PATIENCE;

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 1000;
const MAX_ITEMS: usize = 10_000;

/// All but the unreserved characters of RFC 3986.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What a server has besides tools.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Resource,
    Template,
    Prompt,
}

impl Kind {
    /// The field of a listing that holds them.
    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
            Self::Prompt => "prompts",
        }
    }

    /// What it takes to use the one whose URI or name is `key`.
    pub(crate) fn requirement(
        self,
        server: &Namespace,
        key: &str,
    ) -> Result<CapabilityRequirement, InvalidValue> {
        let (path, action) = match self {
            Self::Prompt => (ResourcePath::new(["prompts", key])?, "get"),
            _ => (
                ResourcePath::new(["resources", &utf8_percent_encode(key, ENCODED).to_string()])?,
                "read",
            ),
        };
        Ok(CapabilityRequirement {
            resource: ResourceRef::new(server.clone(), path),
            action: Action::literal(action),
        })
    }
}

#[derive(Default, PartialEq)]
pub(super) struct Offer {
    /// By name, and only the parts that a client would be shown.
    pub(super) tools: Object,
    /// The tools that could not be read, each with the reason.
    pub(super) unsound: BTreeMap<String, String>,
    pub(super) has_resources: bool,
    resources: Object,
    templates: Object,
    prompts: Object,
}

impl Offer {
    pub(super) fn items(&self, kind: Kind) -> &Object {
        match kind {
            Kind::Resource => &self.resources,
            Kind::Template => &self.templates,
            Kind::Prompt => &self.prompts,
        }
    }

    pub(super) async fn read(session: &Session) -> Result<Self, PortError> {
        let has =
            session.peer.peer_info().ok_or("it did not introduce itself")?.capabilities.clone();
        let mut offer = Self { has_resources: has.resources.is_some(), ..Self::default() };
        if has.tools.is_some() {
            for tool in list(session, "tools/list", "tools", MAX_TOOLS).await? {
                offer.add_tool(&tool);
            }
        }
        if offer.has_resources {
            offer.resources = keyed::<Resource>(
                list(session, "resources/list", Kind::Resource.field(), MAX_ITEMS).await,
                "uri",
            )?;
            let templates =
                list(session, "resources/templates/list", Kind::Template.field(), MAX_ITEMS).await;
            offer.templates = keyed::<ResourceTemplate>(templates, "uriTemplate")?;
        }
        if has.prompts.is_some() {
            offer.prompts = keyed::<Prompt>(
                list(session, "prompts/list", Kind::Prompt.field(), MAX_ITEMS).await,
                "name",
            )?;
        }
        Ok(offer)
    }

    fn add_tool(&mut self, tool: &Value) {
        let name = tool.get("name").and_then(Value::as_str).unwrap_or("(unnamed)").to_owned();
        let repeated = self.tools.remove(&name).is_some() || self.unsound.contains_key(&name);
        match sound::<rmcp::model::Tool>(tool) {
            _ if repeated => drop(self.unsound.insert(name, "two tools have this name".to_owned())),
            Ok(tool) => drop(self.tools.insert(name, tool)),
            Err(error) => drop(self.unsound.insert(name, error.to_string())),
        }
    }
}

/// `item` with only the fields that `T` has, if a client could read it.
fn sound<T: DeserializeOwned + Serialize>(item: &Value) -> serde_json::Result<Value> {
    // Through text, which keeps an `f32` as short as it was written.
    serde_json::from_str(&serde_json::to_string(&T::deserialize(item)?)?)
}

/// A server that will not list these still has its tools.
fn keyed<T: DeserializeOwned + Serialize>(
    items: Result<Vec<Value>, ServiceError>,
    key: &str,
) -> Result<Object, ServiceError> {
    let items = match items {
        Err(error @ (ServiceError::McpError(_) | ServiceError::ListPaginationExceeded { .. })) => {
            tracing::debug!(error = ?error.to_string(), "a server's list is left out");
            Vec::new()
        }
        items => items?,
    };
    Ok(items
        .iter()
        .filter_map(|item| Some((item.get(key)?.as_str()?.to_owned(), sound::<T>(item).ok()?)))
        .collect())
}

async fn list(
    session: &Session,
    method: &str,
    field: &str,
    most: usize,
) -> Result<Vec<Value>, ServiceError> {
    let (mut items, mut params, mut bytes) = (Vec::new(), json!({}), 0);
    for _ in 0..MAX_PAGES {
        let mut page = session.request(method, params, 2 * PATIENCE, None).await?;
        bytes += page.to_string().len();
        items.append(page.get_mut(field).and_then(Value::as_array_mut).unwrap_or(&mut Vec::new()));
        params = match page.get("nextCursor").and_then(Value::as_str) {
            _ if items.len() > most || bytes > MAX_MESSAGE_BYTES => break,
            Some(cursor) => json!({ "cursor": cursor }),
            None => return Ok(items),
        };
    }
    Err(ServiceError::ListPaginationExceeded { max_pages: MAX_PAGES })
}
