//! The options that name a tenant of an embedder's store, in place of a project.

use clap::Args;
use sharedos_ports::{Address, NamespaceId};

use crate::parse::name;

#[derive(Args)]
pub(crate) struct Embedded {
    /// With --tenant, an embedder's SQLite file or postgres:// URL [default: SHAREDOS_STORE]
    #[arg(long, global = true, value_name = "STORE", display_order = 101)]
    pub(crate) store: Option<String>,
    /// Work on this tenant of that store, with no configuration
    #[arg(long, global = true, value_name = "ID", display_order = 102)]
    #[arg(value_parser = name::<NamespaceId>)]
    pub(crate) tenant: Option<NamespaceId>,
    /// The tenant's owner, if it has several
    #[arg(long, global = true, value_name = "WHO", display_order = 103)]
    #[arg(value_parser = name::<Address>)]
    pub(crate) owner: Option<Address>,
}
