//! The arguments of `sharedos connect`.

use clap::Args;
use sharedos_host::Client;
use sharedos_ports::Address;

use crate::parse::name;

#[derive(Args)]
pub(crate) struct Connect {
    /// claude, codex, gemini or opencode
    #[arg(value_parser = name::<Client>)]
    pub(crate) client: Client,
    /// Who it acts as [default: agent:CLIENT]
    #[arg(long = "as", value_name = "WHO", value_parser = name::<Address>)]
    pub(crate) actor: Option<Address>,
    /// Leave it outside the sandbox, with the gateway in place of its own tools
    #[arg(long)]
    pub(crate) gateway_only: bool,
    /// Accept the plan without asking. This accepts nothing that came with the repository
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
}
