//! The arguments of `sharedos log` and `audit`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use sharedos_host::EventFilter;
use sharedos_host::input::{parse_outcome, parse_past_time, parse_resource, parse_tool};
use sharedos_ports::{Address, AuditOutcome, Digest, Id, ResourceRef, Timestamp, ToolName};

use crate::parse::name;

#[derive(Args)]
pub(crate) struct Filter {
    /// Only from this time, such as 08:10 or 2026-06-01, or this long ago
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    since: Option<Timestamp>,
    /// Only from before this time, or from longer ago than this
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    until: Option<Timestamp>,
    /// Only this actor's
    #[arg(long, value_name = "WHO", value_parser = name::<Address>)]
    actor: Option<Address>,
    /// Only this session's
    #[arg(long, value_name = "ID", value_parser = name::<Id>)]
    session: Option<Id>,
    /// Only this tool's, such as files.read or mcp__sharedos__files_read
    #[arg(long, value_name = "TOOL", value_parser = parse_tool)]
    tool: Option<ToolName>,
    /// Only what concerns this resource, or one below it
    #[arg(long, value_name = "RESOURCE", value_parser = parse_resource)]
    resource: Option<ResourceRef>,
    /// Only what ended so, such as failed
    #[arg(long, value_name = "OUTCOME", value_parser = parse_outcome)]
    outcome: Option<AuditOutcome>,
}

impl Filter {
    pub(crate) fn with_only_denied(self, only_denied: bool) -> EventFilter {
        let mut filter = self.added_to(EventFilter::default());
        filter.only_denied = only_denied;
        filter
    }

    pub(crate) fn added_to(self, mut filter: EventFilter) -> EventFilter {
        filter.since = self.since.or(filter.since);
        filter.until = self.until.or(filter.until);
        filter.actor = self.actor.or(filter.actor);
        filter.session = self.session.or(filter.session);
        filter.tool = self.tool.or(filter.tool);
        filter.resource = self.resource.or(filter.resource);
        filter.outcome = self.outcome.or(filter.outcome);
        filter
    }
}

#[derive(Args)]
pub(crate) struct Log {
    #[command(flatten)]
    pub(crate) filter: Filter,
    /// Only denials, and commands that were refused something
    #[arg(long)]
    pub(crate) denied: bool,
    /// Keep printing new entries
    #[arg(long, short)]
    pub(crate) follow: bool,
    /// List up to 1,000 of a command's changes, connections and refusals, and not 20 of each
    #[arg(long)]
    pub(crate) long: bool,
}

#[derive(Subcommand)]
pub(crate) enum Audit {
    /// Count what was allowed and refused, and find grants that policy overrides or nobody uses
    Stats(Filter),
    /// Check the hash chain, and print its head
    Verify {
        /// A head that you kept elsewhere, which the chain must still pass through
        #[arg(long, value_name = "HASH", value_parser = name::<Digest>)]
        head: Option<Digest>,
        /// Check this archive instead, which needs no configuration
        file: Option<PathBuf>,
    },
    /// Move old events to a file that can be verified by itself
    Archive {
        /// Those before this time, or from longer ago than this, such as 90d
        #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
        before: Timestamp,
        /// A new file
        file: PathBuf,
    },
}
