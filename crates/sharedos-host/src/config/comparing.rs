//! Whether a change of the settings takes anything from a process that is running.

use std::collections::BTreeSet;

use sharedos_sandbox::{DEFAULT_MAX_PROCESSES, DEFAULT_MAX_TMP_MIB};

use super::clients::ClientSettings;
use super::sandbox::SandboxSettings;
use super::settings::Settings;

/// A table of the settings from which a process has nothing until it uses that.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Table {
    Server(String),
    Client(String),
}

impl Table {
    /// Whether `new` gives all that this table of `old` does.
    pub(crate) fn is_kept(&self, old: &Settings, new: &Settings) -> bool {
        match self {
            Self::Server(name) => old.servers.get(name) == new.servers.get(name),
            Self::Client(name) => {
                let both = old.clients.get(name).zip(new.clients.get(name));
                both.is_some_and(|(old, new)| keeps_client(old, new))
            }
        }
    }
}

/// Whether a process that was started with `old` may go on under `new`. It gets nothing that `new`
/// adds. The patterns name every field, so a new setting does not compile until it is weighed here.
pub(crate) fn takes_nothing_away(old: &Settings, new: &Settings, used: &BTreeSet<Table>) -> bool {
    let Settings {
        file,
        main_file,
        owner,
        tenant,
        store,
        root,
        state,
        approval_wait: _,
        notify,
        servers,
        clients: _,
        secrets,
        remotes,
        sandbox,
        undo,
    } = old;
    // Grants and approvals are checked against the bindings even of a server that is not started.
    let keeps_bindings = servers.iter().all(|(name, server)| {
        new.servers.get(name).is_none_or(|new| new.requires == server.requires)
    });
    (file, main_file, owner, tenant) == (&new.file, &new.main_file, &new.owner, &new.tenant)
        && (store, root, state) == (&new.store, &new.root, &new.state)
        && undo.keeps_all_of(&new.undo)
        && (notify.is_none() || *notify == new.notify)
        && keeps_bindings
        && secrets.iter().all(|(name, secret)| new.secrets.get(name) == Some(secret))
        && remotes.iter().all(|(name, remote)| new.remotes.get(name) == Some(remote))
        && used.iter().all(|table| table.is_kept(old, new))
        && keeps_sandbox(sandbox, &new.sandbox)
}

fn keeps_client(old: &ClientSettings, new: &ClientSettings) -> bool {
    let ClientSettings { actor, pass_env, servers: _ } = old;
    let passed = new.pass_env.as_deref().unwrap_or_default();
    *actor == new.actor && is_within(pass_env.as_deref().unwrap_or_default(), passed)
}

fn keeps_sandbox(old: &SandboxSettings, new: &SandboxSettings) -> bool {
    let SandboxSettings { read, pass_env, env, direct, repository, max_processes, max_tmp_mib } =
        old;
    let is_no_lower =
        |old: Option<_>, new: Option<_>, default| old.unwrap_or(default) <= new.unwrap_or(default);
    is_within(read, &new.read)
        && is_within(pass_env, &new.pass_env)
        // A view that does not know of a direct folder would let a file be hard-linked into it, where
        // a later process could write that file with no decision.
        && *direct == new.direct
        && (repository.is_none() || *repository == new.repository)
        && env.iter().all(|(name, value)| new.env.get(name) == Some(value))
        && is_no_lower(*max_processes, new.max_processes, DEFAULT_MAX_PROCESSES)
        && is_no_lower(*max_tmp_mib, new.max_tmp_mib, DEFAULT_MAX_TMP_MIB)
}

fn is_within<T: PartialEq>(some: &[T], all: &[T]) -> bool {
    some.iter().all(|one| all.contains(one))
}
