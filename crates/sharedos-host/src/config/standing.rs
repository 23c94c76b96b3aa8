//! `[[grant]]` tables, and what each of them means.

use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_admin::input::{parse_actions, parse_duration, parse_period, parse_resource};
use sharedos_admin::{Error, Result};
use sharedos_policy::Words;
use sharedos_ports::{
    Address, Amount, ArgumentSchema, Capability, Constraints, Digest, Scope, Timestamp, View,
};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GrantTable {
    to: Spanned<Words>,
    actions: Spanned<Words>,
    resources: Spanned<Words>,
    #[serde(default)]
    exact: bool,
    #[serde(rename = "for")]
    length: Option<Spanned<String>>,
    until: Option<Spanned<toml::Value>>,
    uses: Option<NonZeroU64>,
    amount: Option<Amount>,
    per: Option<Spanned<String>>,
    if_arguments: Option<Spanned<Value>>,
    view: Option<Spanned<Words>>,
    waive: Option<Spanned<Words>>,
    purpose: Option<Spanned<Words>>,
    delegable: Option<u32>,
    from: Option<String>,
    edition: Option<NonZeroU64>,
}

/// What a table gives to one holder on one resource. A table is taken apart like this so that
/// adding to one of its lists leaves its other grants as they are.
#[derive(Clone)]
pub(crate) struct StandingGrant {
    pub(crate) holder: Address,
    pub(crate) capability: Capability,
    pub(crate) constraints: Constraints,
    /// The id, or the start of the id, of the grant that it is derived from.
    pub(crate) parent: Option<String>,
    /// For how long it lasts, from when it is issued.
    pub(crate) length: Option<Duration>,
    /// What it is known by, whatever its spelling and its place in the file.
    pub(crate) meaning: Digest,
    /// The byte of the file at which its table begins.
    pub(crate) offset: usize,
    /// Whether that file is the personal layer.
    pub(crate) is_personal: bool,
}

/// A problem, and the byte of the file at which it begins.
pub(super) type Mistake = (usize, Error);

/// The grants of all the `tables`, each once.
pub(super) fn standing_grants(
    tables: &[Spanned<GrantTable>],
    owner: &Address,
) -> Result<Vec<StandingGrant>, Mistake> {
    let mut grants = Vec::new();
    for table in tables {
        grants.extend(table.get_ref().grants(table.span().start, owner)?);
    }
    let mut seen = std::collections::HashSet::new();
    grants.retain(|grant| seen.insert(grant.meaning));
    Ok(grants)
}

impl GrantTable {
    pub(super) fn rename_waived(&mut self, rename: impl Fn(&str) -> Result<String>) -> Result {
        if let Some(waived) = self.waive.as_mut().map(Spanned::get_mut) {
            let names = waived.as_slice().iter().map(|name| rename(name));
            *waived = Words::Several(names.collect::<Result<_>>()?);
        }
        Ok(())
    }

    fn grants(&self, offset: usize, owner: &Address) -> Result<Vec<StandingGrant>, Mistake> {
        let holders: Vec<Address> = read(&self.to, names)?;
        let resources = read(&self.resources, |words| each(words, parse_resource))?;
        let mut actions = read(&self.actions, |words| each(words, parse_actions))?.concat();
        actions.sort();
        actions.dedup();
        let scope = if self.exact { Scope::Exact } else { Scope::Descendants };
        let view = read_if_given(&self.view, view)?;
        let length = read_if_given(&self.length, |text| parse_duration(text))?;
        let constraints = self.constraints(offset)?;
        let parent = self.from.as_ref().map(|id| id.trim().to_owned());

        let mut grants = Vec::new();
        for holder in &holders {
            for resource in &resources {
                let mut capability = Capability::new(resource.clone(), actions.clone(), scope);
                capability.view = view.clone();
                // Stores keep this digest, so another form would issue every grant anew.
                let meaning = Digest::of_exact_json(&json!({
                    "owner": owner,
                    "to": holder,
                    "capability": capability,
                    "constraints": constraints,
                    "for": length,
                    "from": parent,
                    "edition": self.edition.unwrap_or(NonZeroU64::MIN),
                }));
                let meaning = meaning.map_err(|error| (offset, error.into()))?;
                grants.push(StandingGrant {
                    holder: holder.clone(),
                    capability,
                    constraints: constraints.clone(),
                    parent: parent.clone(),
                    length,
                    meaning,
                    offset,
                    is_personal: false,
                });
            }
        }
        Ok(grants)
    }

    fn constraints(&self, offset: usize) -> Result<Constraints, Mistake> {
        if self.length.is_some() && self.until.is_some() {
            return Err((offset, Error::invalid("a grant has `for` or `until`; remove one")));
        }
        if self.per.is_some() && self.uses.is_none() && self.amount.is_none() {
            let problem = "`per` needs a limit to renew; add `uses` or `amount`";
            return Err((offset, Error::invalid(problem)));
        }
        let mut constraints = Constraints::default();
        constraints.arguments = read_if_given(&self.if_arguments, schema)?;
        constraints.delegation_depth = self.delegable.filter(|depth| *depth > 0);
        constraints.expires_at = read_if_given(&self.until, instant)?;
        constraints.max_amount = self.amount;
        constraints.max_uses = self.uses;
        constraints.per = read_if_given(&self.per, |text| parse_period(text))?;
        constraints.purposes = read_if_given(&self.purpose, names)?;
        constraints.waives = read_if_given(&self.waive, names)?;
        Ok(constraints)
    }
}

fn read<W, T>(value: &Spanned<W>, parse: impl Fn(&W) -> Result<T>) -> Result<T, Mistake> {
    parse(value.get_ref()).map_err(|problem| (value.span().start, problem))
}

fn read_if_given<W, T>(
    value: &Option<Spanned<W>>,
    parse: impl Fn(&W) -> Result<T>,
) -> Result<Option<T>, Mistake> {
    value.as_ref().map(|value| read(value, parse)).transpose()
}

fn each<T>(words: &Words, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    if words.as_slice().is_empty() {
        return Err(Error::invalid("the list is empty; name at least one"));
    }
    words.as_slice().iter().map(|word| parse(word.trim())).collect()
}

/// In order, and each once.
fn names<T: FromStr<Err: std::fmt::Display> + ToString>(words: &Words) -> Result<Vec<T>> {
    let mut names: Vec<T> = each(words, |word| word.parse().map_err(Error::invalid))?;
    names.sort_by_key(T::to_string);
    names.dedup_by_key(|name| name.to_string());
    Ok(names)
}

fn view(words: &Words) -> Result<View> {
    let lists = words.as_slice().iter();
    let mut fields: Vec<_> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
    fields.sort_unstable();
    fields.dedup();
    View::new(fields).map_err(Error::invalid)
}

fn instant(written: &toml::Value) -> Result<Timestamp> {
    match written {
        toml::Value::String(text) => text.trim().parse().map_err(Error::invalid),
        toml::Value::Datetime(time) => time.to_string().parse().map_err(Error::invalid),
        _ => Err(Error::invalid("write `until` as a time, such as 2027-01-31T17:00:00Z")),
    }
}

/// A table, or JSON in a string.
fn schema(written: &Value) -> Result<ArgumentSchema> {
    let schema = match written {
        Value::String(text) => sharedos_ports::json::parse(text.as_bytes())
            .map_err(|error| Error::invalid(format!("`if_arguments` is not JSON: {error}")))?,
        table => table.clone(),
    };
    ArgumentSchema::new(schema).map_err(Error::invalid)
}
