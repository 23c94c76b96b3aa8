//! Which project a command works on: that of a file, or a tenant of an embedder's store.

use std::path::Path;

use sharedos_host::Project;

use crate::args::{Audit, Command, Embedded, Manage};
use crate::failure::{Result, usage};

pub(crate) fn project(
    config: Option<&Path>,
    Embedded { store, tenant, owner }: Embedded,
    command: &Command,
) -> Result<Project> {
    // clap cannot relate global options that stand on either side of the command's name.
    let Some(tenant) = tenant else {
        return match config {
            _ if store.is_some() => Err(usage("--store needs a tenant; add --tenant ID")),
            _ if owner.is_some() => Err(usage("--owner goes with --store and --tenant; add those")),
            Some(file) => Ok(Project::at(file)?),
            None if matches!(command, Command::Init) => Ok(Project::in_working_directory()?),
            None => Ok(Project::nearest()?),
        };
    };
    let from_variable = std::env::var_os("SHAREDOS_CONFIG");
    if config.is_some_and(|file| Some(file.as_os_str()) != from_variable.as_deref()) {
        return Err(usage(
            "--config names a project, and --tenant an embedder's store; give only one of them",
        ));
    }
    if !works_without_a_file(command) {
        return Err(usage(
            "this command needs a project, so it does not take --store or --tenant; \
             those work with console, requests, approve, reject and log, and to list grants, \
             sessions or the audit trail, and to revoke",
        ));
    }
    Ok(Project::of_tenant(store.as_deref(), tenant, owner)?)
}

fn works_without_a_file(command: &Command) -> bool {
    matches!(
        command,
        Command::Console { .. }
            | Command::Manage(
                Manage::Requests { .. }
                    | Manage::Approve(_)
                    | Manage::Reject { .. }
                    | Manage::Log(_)
                    | Manage::Grants { import: None, .. }
                    | Manage::Revoke { .. }
                    | Manage::Sessions { command: None, .. }
                    // An archive would take the events of every tenant.
                    | Manage::Audit { report: None | Some(Audit::Stats(_) | Audit::Verify { .. }), .. }
            )
    )
}
