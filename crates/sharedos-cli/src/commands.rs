//! One module for each family of commands.

mod act;
mod archive;
mod audit;
mod batch;
mod check;
mod family;
mod grants;
mod init;
mod mcp;
mod namespaces;
mod requests;
mod stats;
mod tokens;
mod trust;

use clap::CommandFactory;

use crate::args::{Audit, Check, Cli, Command, Filter, Manage, Switch, TokenCommand};
use crate::config::Source;
use crate::failure::Result;
use crate::host::{Host, Stale};

pub(crate) async fn run(Cli { config, json, command }: Cli) -> Result {
    let source = Source::new(config)?;
    match command {
        Command::Init => init::run(&source, json).await,
        Command::Trust { yes } => trust::run(source, yes, json).await,
        Command::Check(Check { grants: Some(file), .. }) => batch::run(&file).await,
        Command::Check(check) => check::run(source, check, json).await,
        Command::Tools(acting) => act::tools(source, &acting, json).await,
        Command::Call(call) => act::call(source, call, json).await,
        Command::Mcp(acting) => mcp::run(source, acting).await,
        Command::Serve(options) => crate::serve::run(source, options).await,
        Command::Manage(Manage::Audit {
            report: Some(Audit::Verify { head, file: Some(file) }),
            ..
        }) => audit::verify_archive(&file, head, json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sharedos", &mut script);
            say!("{}", String::from_utf8(script)?);
            Ok(())
        }
        Command::Manage(command) => {
            let widens = matches!(
                command,
                Manage::Grant(_)
                    | Manage::Grants { import: Some(_), .. }
                    | Manage::Approve { .. }
                    | Manage::Token(TokenCommand::Create { .. })
                    | Manage::Namespaces { switch: Some(Switch::Enable { .. }) }
            );
            let host = Host::open(source, if widens { Stale::Refuse } else { Stale::Warn }).await?;
            let result = manage(&host, command, json).await;
            host.store.close().await;
            result
        }
    }
}

async fn manage(host: &Host, command: Manage, json: bool) -> Result {
    match command {
        Manage::Grant(grant) => grants::grant(host, grant, json).await,
        Manage::Grants { import: Some(file), .. } => grants::import(host, &file, json).await,
        Manage::Grants { all, .. } => grants::list(host, all, json).await,
        Manage::Revoke { id, actor } => grants::revoke(host, id, actor, json).await,
        Manage::Servers => mcp::servers(host, json).await,
        Manage::Token(command) => tokens::run(host, command, json).await,
        Manage::Requests => requests::list(host, json).await,
        Manage::Approve { id, length, .. } => requests::approve(host, &id, length, json).await,
        Manage::Reject { id } => requests::reject(host, &id, json).await,
        Manage::Namespaces { switch } => namespaces::run(host, switch, json).await,
        Manage::Audit { report, filter, denied, follow } => match report {
            None => audit::events(host, &filter, denied, follow, json).await,
            Some(Audit::Stats(Filter { since, actor })) => {
                stats::run(
                    host,
                    &Filter { since: since.or(filter.since), actor: actor.or(filter.actor) },
                    json,
                )
                .await
            }
            Some(Audit::Archive { before, file }) => archive::run(host, before, &file, json).await,
            Some(Audit::Verify { head, .. }) => audit::verify(host, head, json).await,
        },
    }
}
