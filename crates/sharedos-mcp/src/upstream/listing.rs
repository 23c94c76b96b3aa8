//! Reading a server's lists, within bounds.

use std::time::Duration;

use rmcp::model::{Prompt, Resource, ResourceTemplate, Tool};
use rmcp::service::ServiceError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sharedos_ports::PortError;
use sharedos_ports::json::Object;
use sharedos_ports::limits::MAX_MESSAGE_BYTES;

use super::offer::{Kind, Offer};
use super::session::Session;

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 1000;
const MAX_ITEMS: usize = 10_000;

/// Longer than the supervisor allows for all the lists, so that it is the one to give up.
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn read_offer(session: &Session) -> Result<Offer, PortError> {
    let info = session.peer.peer_info().ok_or("it did not introduce itself")?;
    let mut offer = Offer::default();
    if info.capabilities.tools.is_some() {
        for tool in all_pages(session, "tools/list", "tools", MAX_TOOLS).await? {
            add_tool(&mut offer, &tool);
        }
    }
    if info.capabilities.resources.is_some() {
        offer.has_resources = true;
        offer.resources = read_items::<Resource>(session, Kind::Resource).await?;
        offer.templates = read_items::<ResourceTemplate>(session, Kind::Template).await?;
    }
    if info.capabilities.prompts.is_some() {
        offer.prompts = read_items::<Prompt>(session, Kind::Prompt).await?;
    }
    Ok(offer)
}

fn add_tool(offer: &mut Offer, tool: &Value) {
    let name = tool.get("name").and_then(Value::as_str).unwrap_or("(unnamed)").to_owned();
    if offer.tools.contains_key(&name) || offer.unsound.contains_key(&name) {
        offer.tools.remove(&name);
        offer.unsound.insert(name, "two tools have this name".to_owned());
        return;
    }
    match known_fields::<Tool>(tool) {
        Ok(tool) => {
            offer.tools.insert(name, tool);
        }
        Err(error) => {
            offer.unsound.insert(name, error.to_string());
        }
    }
}

/// `item` with only the fields that `T` has, if a client could read it.
fn known_fields<T: DeserializeOwned + Serialize>(item: &Value) -> serde_json::Result<Value> {
    // Through text, which keeps an `f32` as short as it was written.
    let text = serde_json::to_string(&sharedos_ports::json::from_value::<T>(item.clone())?)?;
    serde_json::from_str(&text)
}

/// The items of one kind, by URI or name. One that no client could read is left out.
async fn read_items<T: DeserializeOwned + Serialize>(
    session: &Session,
    kind: Kind,
) -> Result<Object, ServiceError> {
    let (method, key_field) = match kind {
        Kind::Resource => ("resources/list", "uri"),
        Kind::Template => ("resources/templates/list", "uriTemplate"),
        Kind::Prompt => ("prompts/list", "name"),
    };
    let listed = match all_pages(session, method, kind.field(), MAX_ITEMS).await {
        Ok(listed) => listed,
        // A server that will not list these still has its tools.
        Err(error @ (ServiceError::McpError(_) | ServiceError::ListPaginationExceeded { .. })) => {
            tracing::debug!(error = ?error.to_string(), "a server's list is left out");
            Vec::new()
        }
        Err(error) => return Err(error),
    };
    let mut items = Object::new();
    for item in listed {
        if let Some(key) = item.get(key_field).and_then(Value::as_str)
            && let Ok(item) = known_fields::<T>(&item)
        {
            items.insert(key.to_owned(), item);
        }
    }
    Ok(items)
}

async fn all_pages(
    session: &Session,
    method: &str,
    field: &str,
    max_items: usize,
) -> Result<Vec<Value>, ServiceError> {
    let mut items = Vec::new();
    let mut params = json!({});
    let mut bytes = 0;
    for _ in 0..MAX_PAGES {
        let mut page = session.request(method, params, PAGE_TIMEOUT, None).await?;
        bytes += page.to_string().len();
        if let Some(Value::Array(listed)) = page.get_mut(field) {
            items.append(listed);
        }
        if items.len() > max_items || bytes > MAX_MESSAGE_BYTES {
            break;
        }
        let Some(cursor) = page.get("nextCursor").and_then(Value::as_str) else { return Ok(items) };
        params = json!({ "cursor": cursor });
    }
    Err(ServiceError::ListPaginationExceeded { max_pages: MAX_PAGES })
}
