//! The arguments of `sharedos diff` and `undo`.

use std::path::PathBuf;

use clap::Args;
use sharedos_host::input::parse_past_time;
use sharedos_ports::{Address, Id, Timestamp};

use crate::parse::{entry_id, name};

#[derive(Args, Default)]
pub(crate) struct Selectors {
    /// An entry of `sharedos log` [default: the latest that changed a file]
    #[arg(value_parser = entry_id)]
    pub(crate) id: Option<String>,
    /// All changes from this time, or from this long ago
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    pub(crate) since: Option<Timestamp>,
    /// All of this actor's
    #[arg(long, value_name = "WHO", value_parser = name::<Address>)]
    pub(crate) actor: Option<Address>,
    /// All of this session's
    #[arg(long, value_name = "ID", value_parser = name::<Id>)]
    pub(crate) session: Option<Id>,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Diff {
    #[command(flatten)]
    pub(crate) selectors: Selectors,
    /// Only count the changed lines of each file
    #[arg(long)]
    pub(crate) stat: bool,
    /// Show the changes to protected files that only their agents see so far
    #[arg(long, conflicts_with_all = ["id", "since"])]
    pub(crate) drafts: bool,
}

#[derive(Args)]
pub(crate) struct Undo {
    #[command(flatten)]
    pub(crate) selectors: Selectors,
    /// Show the whole plan, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Also restore what someone else has changed since
    #[arg(long)]
    pub(crate) force: bool,
    /// Do not ask
    #[arg(long, short)]
    pub(crate) yes: bool,
}
