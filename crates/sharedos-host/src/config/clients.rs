//! The `[clients.NAME]` tables, which `sharedos connect` writes.

use serde::{Deserialize, Deserializer, de};
use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_clients::{Client, references};
use sharedos_policy::Words;
use sharedos_ports::Address;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientSettings {
    #[serde(deserialize_with = "address")]
    pub(crate) actor: Address,
    /// For that actor's `sharedos run` alone. It is absent until the client is set up for the sandbox.
    #[serde(default, deserialize_with = "Words::optional")]
    pub(crate) pass_env: Option<Vec<String>>,
    /// The client's own names for its servers that are behind the gateway.
    #[serde(default, deserialize_with = "Words::list")]
    pub(crate) servers: Vec<String>,
}

impl ClientSettings {
    pub(super) fn check(&self, name: &str) -> Result {
        one_of("client", name, Client::ALL.map(Client::program))?;
        match self.pass_env.iter().flatten().find(|variable| !references::is_name(variable)) {
            Some(variable) => Err(Error::invalid(format!(
                "{variable:?} is not the name of a variable; write each name alone, as in \"CI\""
            ))),
            None => Ok(()),
        }
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Address, D::Error> {
    String::deserialize(deserializer)?.trim().parse().map_err(de::Error::custom)
}
