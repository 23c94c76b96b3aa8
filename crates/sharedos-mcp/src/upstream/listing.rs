//! Reading a server's lists, within bounds.

use serde_json::Value;
use sharedos_ports::json::{Object, weigh};

use super::definition::{INSTRUCTIONS, as_offered, local_name};
use super::inbox::Failure;
use super::offer::{Kind, Offer};
use super::session::{MAX_LISTED_VALUES, Session, Transport};
use super::withheld::Withheld;
use crate::wire::headers::check_marks;

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 1000;
const MAX_ITEMS: usize = 10_000;
/// Of one whole list, once it is parsed.
const MAX_LIST_MEBIBYTES: usize = 256;
const MAX_INSTRUCTIONS_BYTES: usize = 64 << 10;

/// `introduction` is the server's answer to the greeting.
pub(super) async fn read_offer(session: &Session, introduction: &Value) -> Result<Offer, Failure> {
    let has = |capability: &str| {
        introduction.pointer(&format!("/capabilities/{capability}")).is_some_and(Value::is_object)
    };
    let mut offer = Offer::default();
    if has("tools") {
        for tool in all_pages(session, "tools/list", "tools", MAX_TOOLS).await? {
            add_tool(&mut offer, tool, session);
        }
    }
    offer.has_resources = has("resources");
    offer.has_completions = has("completions");
    if offer.has_resources {
        offer.resources = read_items(session, Kind::Resource, &mut offer).await?;
        offer.templates = read_items(session, Kind::Template, &mut offer).await?;
    }
    if has("prompts") {
        offer.prompts = read_items(session, Kind::Prompt, &mut offer).await?;
    }
    match introduction.get("instructions").and_then(Value::as_str).unwrap_or_default() {
        "" => {}
        text if text.len() > MAX_INSTRUCTIONS_BYTES => {
            let reason = Withheld::OverLimit("they are over 64 KiB".to_owned());
            offer.left_out.insert(INSTRUCTIONS.to_owned(), reason);
        }
        text => _ = offer.definitions.insert(INSTRUCTIONS.to_owned(), text.into()),
    }
    Ok(offer)
}

fn add_tool(offer: &mut Offer, tool: Value, session: &Session) {
    let name = local_name(tool.get("name").and_then(Value::as_str).unwrap_or("(unnamed)"));
    let is_taken = offer.definitions.contains_key(&name) || offer.unsound.contains_key(&name);
    if is_taken {
        offer.definitions.remove(&name);
        offer.unsound.insert(name, "two tools have this name".to_owned());
        return;
    }
    let sends_headers = session.is_stateless && matches!(session.transport, Transport::Http(..));
    let schema = tool.get("inputSchema").filter(|_| sends_headers);
    let marks = schema.map_or(Ok(()), |schema| check_marks(schema, &mut Vec::new()));
    match marks.and_then(|()| as_offered(tool)) {
        Ok(tool) => _ = offer.definitions.insert(name, tool),
        Err(problem) => _ = offer.unsound.insert(name, problem),
    }
}

/// The items of one kind, by URI or name. A server that will not list these still has its tools.
async fn read_items(session: &Session, kind: Kind, offer: &mut Offer) -> Result<Object, Failure> {
    let (method, key_field) = match kind {
        Kind::Resource => ("resources/list", "uri"),
        Kind::Template => ("resources/templates/list", "uriTemplate"),
        Kind::Prompt => ("prompts/list", "name"),
    };
    let listed = match all_pages(session, method, kind.field(), MAX_ITEMS).await {
        Ok(listed) => listed,
        Err(Failure::Refused(_)) => Vec::new(),
        Err(Failure::Unusable(why)) => {
            offer.left_out.insert(format!("({})", kind.field()), Withheld::OverLimit(why));
            Vec::new()
        }
        Err(failure) => return Err(failure),
    };
    let mut items = Object::new();
    for mut item in listed {
        // For one item that it cannot read, a client would lose the items of every server.
        if let Some(fields) = item.as_object_mut()
            && fields.get("name").is_some_and(Value::is_string)
            && let Some(key) = fields.get(key_field).and_then(Value::as_str).map(String::from)
        {
            fields.retain(|_, value| !value.is_null());
            items.insert(key, item);
        }
    }
    Ok(items)
}

async fn all_pages(
    session: &Session,
    method: &str,
    field: &str,
    max_items: usize,
) -> Result<Vec<Value>, Failure> {
    let over = |limit: String| Err(Failure::Unusable(format!("its list of {field} {limit}")));
    let mut items = Vec::new();
    let mut params = Object::new();
    let mut weight = 0;
    for _ in 0..MAX_PAGES {
        let mut page = session.request(method, params).await?;
        weight += weigh(page.to_string().as_bytes(), MAX_LISTED_VALUES).unwrap_or_default();
        if let Some(Value::Array(listed)) = page.get_mut(field) {
            items.append(listed);
        }
        if items.len() > max_items {
            return over(format!("has more than {max_items}"));
        }
        if weight > MAX_LIST_MEBIBYTES << 20 {
            return over(format!("takes more than {MAX_LIST_MEBIBYTES} MiB of memory"));
        }
        let Some(cursor) = page.get("nextCursor").and_then(Value::as_str) else { return Ok(items) };
        params = Object::from_iter([("cursor".to_owned(), cursor.into())]);
    }
    over(format!("has more than {MAX_PAGES} pages"))
}
