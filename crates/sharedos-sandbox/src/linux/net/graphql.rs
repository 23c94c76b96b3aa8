//! What a POST to a GraphQL endpoint would do.

use std::collections::BTreeSet;

use graphql_parser::query::{Definition, OperationDefinition, Selection, parse_query};
use serde::Deserialize;
use serde_json::Value;

/// One approval can name no more.
const MAX_FIELDS: usize = 32;

/// Any other key could choose a stored operation, which the text does not show.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Post {
    query: String,
    #[serde(rename = "variables")]
    _variables: Option<Value>,
    #[serde(rename = "operationName")]
    _operation_name: Option<String>,
}

/// The top fields of all the mutations in a JSON `body`, which are none if it only has queries. It is
/// `None` if that cannot be told.
pub(super) fn mutated_fields(body: &[u8]) -> Option<BTreeSet<String>> {
    // This refuses a repeated key, of which servers take the first or the last.
    let body: Value = sharedos_ports::json::parse(body).ok().filter(Value::is_object)?;
    let Post { query, .. } = Post::deserialize(body).ok()?;

    let (mut fields, mut mutations) = (BTreeSet::new(), 0);
    for definition in parse_query::<&str>(&query).ok()?.definitions {
        match definition {
            Definition::Operation(OperationDefinition::Mutation(mutation)) => {
                mutations += 1;
                for selection in mutation.selection_set.items {
                    let Selection::Field(field) = selection else { return None };
                    fields.insert(field.name.to_owned());
                }
            }
            Definition::Operation(OperationDefinition::Subscription(_)) => return None,
            Definition::Operation(_) | Definition::Fragment(_) => {}
        }
    }
    // Parsers differ on where a comment or a string ends. Another may find an operation in what this
    // one passed over, or a further field of a mutation.
    let words = query.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '_');
    let hides_nothing = words.filter(|word| *word == "mutation").count() == mutations
        && (mutations == 0 || !(query.contains('#') || query.contains("\"\"\"")));
    (hides_nothing && fields.len() <= MAX_FIELDS).then_some(fields)
}
