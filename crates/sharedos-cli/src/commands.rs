//! One module for each family of commands.

mod audit;
mod batch;
mod call;
mod changes;
mod check;
mod connect;
mod console;
mod diff;
mod doctor;
mod grants;
mod init;
mod log;
mod login;
mod mcp;
mod namespaces;
mod requests;
mod run;
mod secrets;
mod serve;
mod sessions;
mod stats;
mod tokens;
mod trust;
mod undo;

use clap::CommandFactory;
use sharedos_host::Host;

use crate::args::{Audit, Check, Cli, Command, Manage, SessionCommand, Switch, TokenCommand};
use crate::failure::Result;
use crate::{locate, open};

pub(crate) async fn run(Cli { config, embedded, json, command }: Cli) -> Result {
    let project = locate::project(config.as_deref(), embedded, &command)?.catching_signals();
    match command {
        Command::Connect(asked) => connect::run(&project, asked, json).await,
        Command::Init => init::run(&project, json).await,
        Command::Trust { yes, allow } => trust::run(&project, yes, &allow, json).await,
        Command::Secret(command) => secrets::run(&project, command, json).await,
        Command::Check(Check { grants: Some(file), .. }) => batch::run(&file).await,
        Command::Check(check) => check::run(&project, check, json).await,
        Command::Tools(acting) => {
            call::tools(&project, &open::acting(&project, acting)?, json).await
        }
        Command::Call(call) => call::run(&project, call, json).await,
        Command::Run(asked) => run::run(&project, asked, json).await,
        Command::Console { listen, no_open } => console::run(&project, listen, no_open, json).await,
        Command::Doctor { accept_git } => doctor::run(&project, accept_git, json).await,
        Command::Mcp(acting) => mcp::run(&project, open::acting(&project, acting)?).await,
        Command::Serve(options) => serve::run(&project, options).await,
        Command::Manage(Manage::Audit {
            report: Some(Audit::Verify { head, file: Some(file) }),
            ..
        }) => audit::verify_archive(&file, head, json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sharedos", &mut script);
            say!("{}", String::from_utf8_lossy(&script));
            Ok(())
        }
        Command::Manage(command) => {
            let host = if could_widen_authority(&command) {
                open::to_widen(&project).await?
            } else {
                open::to_look_or_narrow(&project).await?
            };
            let result = manage(&host, command, json).await;
            host.close().await;
            result
        }
    }
}

fn could_widen_authority(command: &Manage) -> bool {
    matches!(
        command,
        Manage::Grant(_)
            | Manage::Grants { import: Some(_), .. }
            | Manage::Approve(_)
            | Manage::Login { .. }
            | Manage::Sessions { command: Some(SessionCommand::Clear { .. }), .. }
            | Manage::Token(TokenCommand::Create { .. })
            | Manage::Namespaces { switch: Some(Switch::Enable { .. }) }
    )
}

async fn manage(host: &Host, command: Manage, json: bool) -> Result {
    match command {
        Manage::Grant(grant) => grants::grant(host, *grant, json).await,
        Manage::Grants { import: Some(file), .. } => grants::import(host, &file, json).await,
        Manage::Grants { all, .. } => grants::list(host, all, json).await,
        Manage::Revoke { ids, actor } => grants::revoke(host, &ids, actor, json).await,
        Manage::Servers => mcp::servers(host, json).await,
        Manage::Login { server, no_open } => login::log_in(host, &server, no_open, json).await,
        Manage::Logout { server } => login::log_out(host, &server, json).await,
        Manage::Token(command) => tokens::run(host, command, json).await,
        Manage::Requests { follow: false } => requests::list(host, json).await,
        Manage::Requests { follow: true } => requests::follow(host, json).await,
        Manage::Approve(options) => requests::approve(host, options, json).await,
        Manage::Reject { id, reason } => requests::reject(host, &id, reason.as_deref(), json).await,
        Manage::Sessions { command: Some(SessionCommand::Clear { id, actor, yes }), .. } => {
            sessions::clear(host, &actor, &id, yes, json).await
        }
        Manage::Sessions { command: None, actor } => {
            sessions::list(host, actor.as_ref(), json).await
        }
        Manage::Namespaces { switch } => namespaces::run(host, switch, json).await,
        Manage::Log(options) => log::run(host, options, json).await,
        Manage::Diff(options) => diff::run(host, options, json).await,
        Manage::Undo(options) => undo::run(host, options, json).await,
        Manage::Audit { report, filter, denied, follow } => match report {
            None => audit::events(host, filter.with_only_denied(denied), follow, json).await,
            Some(Audit::Stats(own)) => {
                // The options may come before the word `stats` or after it.
                stats::run(host, own.added_to(filter.with_only_denied(false)), json).await
            }
            Some(Audit::Archive { before, file }) => {
                audit::archive(host, before, &file, json).await
            }
            Some(Audit::Verify { head, .. }) => audit::verify(host, head, json).await,
        },
    }
}
