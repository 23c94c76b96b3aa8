//! A grant as a program writes it, with the keys of a `[[grant]]` table.

use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use sharedos_admin::input::{parse_actions, parse_duration, parse_period, parse_resource};
use sharedos_policy::Words;
use sharedos_ports::{
    AccessContext, Address, Amount, ArgumentSchema, Capability, CapabilityGrant, Constraints,
    Digest, GrantId, InvalidValue, NamespaceId, Scope, Timestamp, View,
};

use crate::error::{Error, Result};

/// The key of a grant's metadata under which its meaning is kept.
const MEANING: &str = "meaning";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Terms {
    to: Option<String>,
    actions: Words,
    resources: Words,
    #[serde(default)]
    exact: bool,
    #[serde(rename = "for")]
    length: Option<String>,
    until: Option<Timestamp>,
    uses: Option<NonZeroU64>,
    amount: Option<Amount>,
    per: Option<String>,
    if_arguments: Option<Value>,
    view: Option<Words>,
    waive: Option<Words>,
    purpose: Option<Words>,
    delegable: Option<u32>,
    pub(crate) id: Option<GrantId>,
}

impl Terms {
    pub(crate) fn holder(&self) -> Result<Address> {
        let holder =
            self.to.as_ref().ok_or_else(|| Error::invalid("say who is to hold the grant"))?;
        Ok(holder.trim().parse()?)
    }

    pub(crate) fn capabilities(&self) -> Result<Vec<Capability>> {
        let mut actions = parse_actions(&self.actions.as_slice().join(","))?;
        actions.sort();
        let scope = if self.exact { Scope::Exact } else { Scope::Descendants };
        let view =
            self.view.as_ref().map(|fields| View::new(sorted::<String>(fields)?)).transpose()?;
        let mut capabilities = Vec::new();
        for resource in self.resources.as_slice() {
            let mut capability = Capability::new(parse_resource(resource)?, actions.clone(), scope);
            capability.view.clone_from(&view);
            capabilities.push(capability);
        }
        capabilities.sort();
        capabilities.dedup();
        Ok(capabilities)
    }

    /// All of its bounds but its [`length`](Self::length).
    pub(crate) fn constraints(&self) -> Result<Constraints> {
        let mut constraints = Constraints::default();
        constraints.arguments = self.if_arguments.clone().map(ArgumentSchema::new).transpose()?;
        constraints.delegation_depth = self.delegable.filter(|depth| *depth > 0);
        constraints.expires_at = self.until;
        constraints.max_amount = self.amount;
        constraints.max_uses = self.uses;
        constraints.per = self.per.as_deref().map(parse_period).transpose()?;
        constraints.purposes = self.purpose.as_ref().map(sorted).transpose()?;
        constraints.waives = self.waive.as_ref().map(sorted).transpose()?;
        Ok(constraints)
    }

    /// For how long it lasts, from when it is issued.
    pub(crate) fn length(&self) -> Result<Option<Duration>> {
        if self.length.is_some() && self.until.is_some() {
            return Err(Error::invalid("a grant has `for` or `until`; remove one"));
        }
        Ok(self.length.as_deref().map(parse_duration).transpose()?)
    }

    /// The grant that `owner` issues on these terms. Unless they name its id, that comes from its
    /// meaning, so that asking for it again adds no second budget.
    pub(crate) fn issued_by(
        &self,
        tenant: &NamespaceId,
        owner: &Address,
    ) -> Result<CapabilityGrant> {
        self.grant(tenant, owner, self.holder()?)
    }

    /// The grant that the program's own source means by these terms, when asked about `context`.
    pub(crate) fn supplied_to(&self, context: &AccessContext) -> Result<CapabilityGrant> {
        if self.length.is_some() {
            return Err(Error::invalid("`for` would start again at each call; give `until`"));
        }
        if context.authority != context.owner {
            return Err(Error::invalid(
                "a delegate holds only what was delegated to it; give no grants where the \
                 context's `authority` is not its `owner`",
            ));
        }
        let holder = if self.to.is_some() { self.holder()? } else { context.actor.clone() };
        let mut grant = self.grant(&context.namespace_id, &context.owner, holder)?;
        // The same at each call, so that the hash of the actor's authority is too.
        grant.issued_at = "1970-01-01T00:00:00Z".parse()?;
        Ok(grant)
    }

    fn grant(
        &self,
        tenant: &NamespaceId,
        owner: &Address,
        holder: Address,
    ) -> Result<CapabilityGrant> {
        let (mut capabilities, constraints, length) =
            (self.capabilities()?, self.constraints()?, self.length()?);
        // Stores keep this digest, so another form would issue every grant anew.
        let mut meaning = json!([owner, holder, capabilities, constraints, length]);
        sharedos_ports::json::respell_whole_numbers(&mut meaning);
        let meaning = Digest::of_exact_json(&meaning).map_err(Error::invalid)?;
        let id = self.id.clone().map_or_else(|| format!("{meaning:.22}").parse(), Ok)?;

        for capability in &mut capabilities {
            capability.resource.owner = Some(owner.clone());
        }
        let mut grant =
            CapabilityGrant::new(id, tenant.clone(), owner.clone(), holder, capabilities);
        grant.constraints = constraints;
        if let Some(length) = length {
            grant.constraints.expires_at = Some(grant.issued_at.saturating_add(length));
        }
        grant.metadata.get_or_insert_default().insert(MEANING.to_owned(), json!(meaning));
        sharedos_kernel::validate_grant(&grant)?;
        Ok(grant)
    }
}

/// Whether two grants were issued on the same terms.
pub(crate) fn have_one_meaning(one: &CapabilityGrant, other: &CapabilityGrant) -> bool {
    let meaning = |grant: &CapabilityGrant| grant.metadata.as_ref()?.get(MEANING).cloned();
    meaning(one) == meaning(other)
}

fn sorted<T: FromStr<Err: std::fmt::Display> + Ord>(words: &Words) -> Result<Vec<T>, InvalidValue> {
    let parse = |word: &String| {
        word.trim()
            .parse()
            .map_err(|error: T::Err| InvalidValue::text("name", word, error.to_string()))
    };
    let mut names = words.as_slice().iter().map(parse).collect::<Result<Vec<T>, _>>()?;
    names.sort();
    names.dedup();
    Ok(names)
}
