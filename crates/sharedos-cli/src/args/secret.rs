//! The arguments of `sharedos secret`.

use clap::{Args, Subcommand};
use sharedos_ports::Address;

use crate::parse::name;

#[derive(Subcommand)]
pub(crate) enum SecretCommand {
    /// Add a secret to the configuration, and trust that change
    Add(Box<AddSecret>),
    /// Show each secret's hosts and whether its source answers, and never its value
    List,
}

#[derive(Args)]
pub(crate) struct AddSecret {
    /// The name after secrets:/. The name github is a preset, and needs no more
    pub(crate) name: String,
    /// A host that is sent it, with its port unless that is 443; may be repeated
    #[arg(long)]
    pub(crate) host: Vec<String>,
    /// The variable that holds its placeholder in the sandbox [default: that of --from-env]
    #[arg(long, value_name = "NAME")]
    pub(crate) env: Option<String>,
    /// The header that carries it [default: authorization]
    #[arg(long, value_name = "NAME")]
    pub(crate) header: Option<String>,
    /// The path at which the hosts serve GraphQL
    #[arg(long, value_name = "PATH")]
    pub(crate) graphql: Option<String>,
    /// Take its value from this variable of yours
    #[arg(long, value_name = "NAME")]
    pub(crate) from_env: Option<String>,
    /// Take its value from what this prints, such as 'op read op://work/npm/token'
    #[arg(long, value_name = "LINE", conflicts_with = "from_env")]
    pub(crate) command: Option<String>,
    /// Who is granted its use [default for a preset: the configuration's `actor`]
    #[arg(long = "as", value_name = "WHO", value_parser = name::<Address>)]
    pub(crate) actor: Option<Address>,
}
