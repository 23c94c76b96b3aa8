//! The command line.

mod changes;
mod connect;
mod embedded;
mod secret;
mod trail;

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use sharedos_host::input::{parse_duration, parse_period, parse_resource};
use sharedos_ports::{
    Action, Address, Amount, ArgumentSchema, Id, Period, Purpose, ResourceRef, RuleName, Timestamp,
    ToolName, View,
};

pub(crate) use self::changes::{Diff, Selectors, Undo};
pub(crate) use self::connect::Connect;
pub(crate) use self::embedded::Embedded;
pub(crate) use self::secret::{AddSecret, SecretCommand};
pub(crate) use self::trail::{Audit, Filter, Log};
use crate::parse::{name, schema};

const EXAMPLES: &str = "\
Examples:
  sharedos init
  sharedos grant agent:coder @read files:/
  sharedos call files.read '{\"path\": \"README.md\"}' --as agent:coder
  sharedos audit stats

Exit status: 0 done or allowed, 1 failed, 2 bad usage or configuration, 3 denied, 4 failed closed.
Set RUST_LOG=debug for logs on standard error.";

/// Puts a deny-by-default permission kernel between an AI agent and your files and MCP servers.
#[derive(Parser)]
#[command(name = "sharedos", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    /// The configuration [default: the nearest sharedos.toml, here or above]
    #[arg(long, global = true, env = "SHAREDOS_CONFIG", value_name = "FILE", display_order = 100)]
    pub(crate) config: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) embedded: Embedded,
    /// Print JSON
    #[arg(long, global = true, display_order = 100)]
    pub(crate) json: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Set an agent client up to run under grants, with its MCP servers behind the gateway
    #[command(after_help = "Example:\n  sharedos connect claude\n  sharedos run -- claude")]
    Connect(Connect),
    /// Write a sharedos.toml here, and trust it
    Init,
    /// Check the configuration, show what has changed, and accept it
    Trust {
        /// Accept without asking
        #[arg(long, short)]
        yes: bool,
        /// Also accept this new or changed secret or remote, which --yes does not; may be repeated
        #[arg(long, value_name = "NAME")]
        allow: Vec<String>,
    },
    /// Add or list the keys that agents can use, and never see
    #[command(
        subcommand,
        after_help = "Examples:\n  sharedos secret add github\n  sharedos secret add npm --host registry.npmjs.org --from-env NPM_TOKEN"
    )]
    Secret(SecretCommand),
    #[command(flatten)]
    Manage(Manage),
    /// List the tools that an actor may use
    #[command(after_help = "Example:\n  sharedos tools --as agent:coder")]
    Tools(Acting),
    /// Call a tool as an actor
    #[command(
        after_help = "Example:\n  sharedos call files.list '{\"path\": \".\"}' --as agent:coder"
    )]
    Call(Call),
    /// Run a program in the sandbox, with only what an actor is granted
    #[command(after_help = "Example:\n  sharedos run --as agent:coder -- sh -c 'npm test'")]
    Run(Run),
    /// Decide a request without acting or charging, and explain why
    #[command(after_help = "Examples:\n  \
            sharedos check read files:/src/main.rs --as agent:coder\n  \
            sharedos check --tool files.stat --arguments '{\"path\": \"src\"}' --as agent:coder\n  \
            sharedos check --grants grants.json --batch < requests.jsonl")]
    Check(Check),
    /// Serve an actor's tools to an MCP client, on standard input and output
    #[command(
        after_help = "Example:\n  sharedos mcp --as agent:coder --config /path/to/sharedos.toml"
    )]
    Mcp(Acting),
    /// Serve the HTTP API, and MCP at /mcp, to holders of a token
    #[command(after_help = "Examples:\n  \
            sharedos serve\n  \
            sharedos serve --listen 0.0.0.0:7420 --behind-proxy --host agents.example.com")]
    Serve(Serve),
    /// Open a page in your browser, on which to answer requests and watch agents
    Console {
        /// Where to listen, on loopback
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: String,
        /// Only print the link
        #[arg(long)]
        no_open: bool,
    },
    /// Check that this machine can confine a process, and that git holds no secret
    Doctor {
        /// Let commands use git, whatever secrets it holds now
        #[arg(long)]
        accept_git: bool,
    },
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

/// The commands that work on the store.
#[derive(Subcommand)]
pub(crate) enum Manage {
    /// Allow an actor some actions on a resource and all below it
    #[command(after_help = "Examples:\n  \
            sharedos grant agent:coder @read files:/\n  \
            sharedos grant agent:coder @write files:/src --for 8h\n  \
            sharedos grant agent:desk refund orders:/ --amount 500 --per 1d\n  \
            sharedos grant agent:coder request sharedos:/escalation")]
    Grant(Box<Grant>),
    /// List grants, or import some
    Grants {
        /// Include those that are spent, have expired or were revoked
        #[arg(long)]
        all: bool,
        /// Issue the JSON array of grants in this file, all or none
        #[arg(long, value_name = "FILE", conflicts_with = "all")]
        import: Option<PathBuf>,
    },
    /// End a grant, and all that was derived from it
    #[command(
        after_help = "Examples:\n  sharedos revoke 3fa9\n  sharedos revoke --actor agent:coder"
    )]
    Revoke {
        /// Each grant's id, or the start of it
        #[arg(required_unless_present = "actor", value_name = "ID")]
        ids: Vec<String>,
        /// Revoke all that this actor holds
        #[arg(long, value_name = "WHO", conflicts_with = "ids", value_parser = name::<Address>)]
        actor: Option<Address>,
    },
    /// List the requests that wait for an answer
    Requests {
        /// Show each as it comes and, on a terminal, take the answer with one key
        #[arg(long, short)]
        follow: bool,
    },
    /// Grant exactly what a request asks for, or apply the drafts that it offers
    #[command(
        after_help = "Examples:\n  sharedos approve 3fa9\n  sharedos approve 3fa9 --for 8h\n  sharedos approve 3fa9 -- .github"
    )]
    Approve(Approve),
    /// Turn a request down, and drop the drafts that it offers
    Reject {
        /// The request's id, or the start of it
        id: String,
        /// What to tell the agent
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// List the labels of each session with the call that raised each, or clear a session
    #[command(
        after_help = "Examples:\n  sharedos sessions\n  sharedos sessions clear default --actor agent:coder"
    )]
    Sessions {
        #[command(subcommand)]
        command: Option<SessionCommand>,
        /// Only this actor's
        #[arg(long, value_name = "WHO", value_parser = name::<Address>)]
        actor: Option<Address>,
    },
    /// List the tool namespaces, or switch one
    Namespaces {
        #[command(subcommand)]
        switch: Option<Switch>,
    },
    /// Show the state of each MCP server, and why any tool is withheld
    Servers,
    /// Log in to an MCP server that is reached by URL
    Login {
        /// The server's name in the configuration
        server: String,
        /// Print the URL to visit, and open no browser
        #[arg(long)]
        no_open: bool,
    },
    /// Forget the login to an MCP server, and have it revoked
    Logout {
        /// The server's name in the configuration
        server: String,
    },
    /// Create, list or revoke the bearer tokens for `serve`
    #[command(
        subcommand,
        after_help = "Example:\n  sharedos token create --as agent:coder --for 30d"
    )]
    Token(TokenCommand),
    /// Show what agents did, one line for each call or command
    #[command(after_help = "Examples:\n  sharedos log --since 2h\n  sharedos log --follow")]
    Log(Log),
    /// Show how agents changed files, as a patch
    #[command(
        after_help = "Examples:\n  sharedos diff\n  sharedos diff --since 10m --stat\n  sharedos diff 3fa9c01b7e -- src"
    )]
    Diff(Diff),
    /// Take back changes to files, and leave the work of others
    #[command(
        after_help = "Examples:\n  sharedos undo\n  sharedos undo --since 10m --dry-run\n  sharedos undo 3fa9c01b7e -- src"
    )]
    Undo(Undo),
    /// Show the audit trail
    #[command(
        after_help = "Examples:\n  sharedos audit --denied --since 2h\n  sharedos audit verify"
    )]
    Audit {
        #[command(subcommand)]
        report: Option<Audit>,
        #[command(flatten)]
        filter: Filter,
        /// Only denials
        #[arg(long)]
        denied: bool,
        /// Keep printing new events
        #[arg(long, short)]
        follow: bool,
    },
}

#[derive(Args)]
pub(crate) struct Grant {
    /// Such as agent:coder
    #[arg(value_parser = name::<Address>)]
    pub(crate) who: Address,
    /// A comma list. @read is list,stat,read,search,grep; @write is create,replace,append,delete
    pub(crate) actions: String,
    /// Such as files:/src. Several make one grant, and share its limits
    #[arg(required = true, value_name = "RESOURCE", value_parser = parse_resource)]
    pub(crate) resources: Vec<ResourceRef>,
    /// Cover each resource alone, and nothing below it
    #[arg(long)]
    pub(crate) exact: bool,
    /// End after this long, such as 2h
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    pub(crate) length: Option<Duration>,
    /// End at this time, such as 2027-01-31T17:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "length", value_parser = name::<Timestamp>)]
    pub(crate) until: Option<Timestamp>,
    /// Allow only this many calls. All the accesses of a confined program count as one
    #[arg(long, value_name = "N")]
    pub(crate) uses: Option<NonZeroU64>,
    /// Allow calls whose amounts add up to no more than this, such as 500 or 12.50
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = name::<Amount>)]
    pub(crate) amount: Option<Amount>,
    /// Count --uses and --amount over any span of this length, such as 1d, and not for all time
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    pub(crate) per: Option<Period>,
    /// Allow only calls whose arguments fit this JSON Schema
    #[arg(long, value_name = "SCHEMA", value_parser = schema)]
    pub(crate) if_arguments: Option<ArgumentSchema>,
    /// Disclose only these fields of each result, such as name,address.city
    #[arg(long, value_name = "FIELDS", value_parser = name::<View>)]
    pub(crate) view: Option<View>,
    /// Need no approval from this rule, which has `ask = true`; may be repeated
    #[arg(long, value_name = "RULE", value_parser = name::<RuleName>)]
    pub(crate) waive: Vec<RuleName>,
    /// Serve only this purpose; may be repeated
    #[arg(long, value_name = "P", value_parser = name::<Purpose>)]
    pub(crate) purpose: Vec<Purpose>,
    /// Let it be passed on, up to N links deep
    #[arg(long, value_name = "N")]
    pub(crate) delegable: Option<u32>,
    /// Derive it from this grant, in the name of that grant's holder
    #[arg(long, value_name = "GRANT")]
    pub(crate) from: Option<String>,
}

#[derive(Args)]
pub(crate) struct Acting {
    /// The actor, such as agent:coder [default: the configuration's `actor`]
    #[arg(long = "as", value_name = "WHO", value_parser = name::<Address>)]
    pub(crate) actor: Option<Address>,
    /// What it acts for
    #[arg(long, value_name = "P", default_value = "general", value_parser = name::<Purpose>)]
    pub(crate) purpose: Purpose,
    /// Whose grants it uses [default: the owner's]
    #[arg(long, value_name = "WHO", value_parser = name::<Address>)]
    pub(crate) via: Option<Address>,
    /// Its session, which has its own labels and its own home in the sandbox [default: default]
    #[arg(long, value_name = "ID", value_parser = name::<Id>)]
    pub(crate) session: Option<Id>,
}

#[derive(Args)]
pub(crate) struct Call {
    /// Such as files.read
    #[arg(value_parser = name::<ToolName>)]
    pub(crate) tool: ToolName,
    /// A JSON object
    #[arg(value_name = "JSON", default_value = "{}")]
    pub(crate) arguments: String,
    #[command(flatten)]
    pub(crate) acting: Acting,
}

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    pub(crate) acting: Acting,
    /// Let this machine reach a server in the sandbox on this port; may be repeated
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) publish: Vec<u16>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub(crate) words: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Check {
    /// Such as read
    #[arg(required_unless_present_any = ["batch", "tool"], requires = "resource")]
    #[arg(value_parser = name::<Action>)]
    pub(crate) action: Option<Action>,
    /// Such as files:/src/main.rs
    #[arg(value_parser = parse_resource)]
    pub(crate) resource: Option<ResourceRef>,
    /// The tool to go through; with no action, its whole call is decided [default: the usual one]
    #[arg(long, value_name = "TOOL", value_parser = name::<ToolName>)]
    pub(crate) tool: Option<ToolName>,
    /// The call's arguments, as a JSON object
    #[arg(long, value_name = "JSON")]
    pub(crate) arguments: Option<String>,
    #[command(flatten)]
    pub(crate) acting: Acting,
    /// Decide each line {context, resource, action} of standard input, with no configuration
    #[arg(long, requires = "grants", conflicts_with_all = ["action", "actor", "tool", "arguments"])]
    pub(crate) batch: bool,
    /// The JSON array of grants for --batch
    #[arg(long, value_name = "FILE", requires = "batch")]
    pub(crate) grants: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum SessionCommand {
    /// Remove a session's labels and empty its home, once the agent has forgotten what it was shown
    Clear {
        /// The session's whole id, such as default
        #[arg(value_parser = name::<Id>)]
        id: Id,
        /// Whose session it is
        #[arg(long, value_name = "WHO", value_parser = name::<Address>)]
        actor: Address,
        /// Empty its home in the sandbox without asking
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum Switch {
    /// Switch a namespace on
    Enable { name: String },
    /// Switch a namespace off, for every actor
    Disable { name: String },
}

#[derive(Args)]
pub(crate) struct Serve {
    /// Where to listen. Beyond loopback it takes a certificate, or --behind-proxy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420")]
    pub(crate) listen: String,
    /// A name by which clients reach this server; may be repeated
    #[arg(long, value_name = "NAME")]
    pub(crate) host: Vec<sharedos_server::Authority>,
    /// The certificate chain, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,
    /// State that a proxy ends TLS, so that plain HTTP is safe here
    #[arg(long)]
    pub(crate) behind_proxy: bool,
}

#[derive(Subcommand)]
pub(crate) enum TokenCommand {
    /// Make a token, and print it once
    Create {
        /// The actor that it stands for [default: the configuration's `actor`]
        #[arg(long = "as", value_name = "WHO", value_parser = name::<Address>)]
        actor: Option<Address>,
        /// Whose grants it uses [default: the owner's]
        #[arg(long, value_name = "WHO", value_parser = name::<Address>)]
        via: Option<Address>,
        /// A purpose that it may claim; may be repeated, and the first is its default
        #[arg(long, value_name = "P", default_value = "general", value_parser = name::<Purpose>)]
        purpose: Vec<Purpose>,
        /// The session that its holder acts in [default: default]
        #[arg(long, value_name = "ID", value_parser = name::<Id>)]
        session: Option<Id>,
        /// End after this long, such as 30d
        #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
        length: Option<Duration>,
    },
    /// List the live tokens
    List,
    /// End a token at once
    Revoke {
        /// Its id, or the start of it
        id: String,
    },
}

#[derive(Args)]
pub(crate) struct Approve {
    /// The request's id, or the start of it
    pub(crate) id: String,
    /// For one use within an hour, of that very call if it names one (the default for an agent)
    #[arg(long, conflicts_with_all = ["length", "amount", "always"])]
    pub(crate) once: bool,
    /// For any number of uses during this time (1h is the default for a process)
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    pub(crate) length: Option<Duration>,
    /// The most that the calls in that time may add up to
    #[arg(long, value_name = "N", requires = "length", value_parser = name::<Amount>)]
    pub(crate) amount: Option<Amount>,
    /// Until it is revoked, for a host that a process asked for
    #[arg(long, conflicts_with_all = ["length", "amount"])]
    pub(crate) always: bool,
    /// Do not ask for confirmation, as of drafts or if there are warnings
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// Apply only the drafts of these files and folders
    #[arg(last = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}
