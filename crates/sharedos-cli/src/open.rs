//! Opening the project. What a broken or untrusted configuration means depends on the command.

use sharedos_host::{Acting, Error, ErrorKind, Host, Project};
use sharedos_ports::Address;

use crate::failure::{Failure, Result, Status, usage};
use crate::{args, show};

/// For a command that could widen authority, which therefore stops.
pub(crate) async fn to_widen(project: &Project) -> Result<Host> {
    let host = project.open().await.map_err(for_the_operator)?;
    show::warnings(host.warnings());
    Ok(host)
}

/// For a command that only looks or takes away, which goes by the file as last trusted.
pub(crate) async fn to_look_or_narrow(project: &Project) -> Result<Host> {
    let (host, trouble) = project.open_as_last_trusted().await.map_err(for_the_operator)?;
    show::warnings(trouble);
    show::warnings(host.warnings());
    Ok(host)
}

/// For a command that acts for an agent, which the kernel then refuses on the record.
pub(crate) async fn to_act(project: &Project) -> Result<Host> {
    let (host, _trouble) = project.open_as_last_trusted().await.map_err(for_an_agent)?;
    show::warnings(host.warnings());
    Ok(host)
}

/// As [`to_act`], with a warning if the actor's name looks mistyped.
pub(crate) async fn to_act_as(project: &Project, acting: &Acting) -> Result<Host> {
    let host = to_act(project).await?;
    show::warnings(host.likely_slip_in(&acting.actor).await);
    Ok(host)
}

/// The actor that `--as` named, or else the configuration's.
pub(crate) fn actor(project: &Project, named: Option<Address>) -> Result<Address> {
    if let Some(actor) = named {
        return Ok(actor);
    }
    let configured = project.default_actor()?;
    configured.ok_or_else(|| {
        usage("say who acts with --as WHO, or set `actor` in the configuration and trust it")
    })
}

pub(crate) fn acting(project: &Project, asked: args::Acting) -> Result<Acting> {
    let mut acting = Acting::new(actor(project, asked.actor)?, asked.purpose);
    acting.via = asked.via;
    acting.session = asked.session;
    Ok(acting)
}

pub(crate) fn for_the_operator(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::Untrusted => usage(error),
        _ => error.into(),
    }
}

fn for_an_agent(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::StoreUnavailable | ErrorKind::StoreTooNew => Status::FailedClosed.saying(error),
        _ => error.into(),
    }
}
