//! Whether a change of the settings takes anything from a process that is running.

use super::clients::ClientSettings;
use super::sandbox::SandboxSettings;
use super::settings::Settings;

/// Whether a process that was started with `old` may go on under `new`. It gets nothing that `new`
/// adds. The patterns name every field, so a new setting does not compile until it is weighed here.
pub(crate) fn takes_nothing_away(old: &Settings, new: &Settings) -> bool {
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
        clients,
        sandbox,
    } = old;
    let keeps_client = |(name, client): (_, &ClientSettings)| {
        let ClientSettings { actor, pass_env, servers: _ } = client;
        new.clients.get(name).is_some_and(|new| {
            let passed = new.pass_env.as_deref().unwrap_or_default();
            new.actor == *actor && is_within(pass_env.as_deref().unwrap_or_default(), passed)
        })
    };
    (file, main_file, owner, tenant) == (&new.file, &new.main_file, &new.owner, &new.tenant)
        && (store, root, state) == (&new.store, &new.root, &new.state)
        && (notify.is_none() || *notify == new.notify)
        && servers.iter().all(|(name, server)| new.servers.get(name) == Some(server))
        && clients.iter().all(keeps_client)
        && keeps_sandbox(sandbox, &new.sandbox)
}

fn keeps_sandbox(old: &SandboxSettings, new: &SandboxSettings) -> bool {
    let SandboxSettings { read, pass_env, env, direct, max_processes, max_tmp_mib } = old;
    // A cap that is not given has its default, which may be higher or lower than one that is.
    let is_no_lower =
        |old: &Option<_>, new: &Option<_>| old.is_some() == new.is_some() && old <= new;
    is_within(read, &new.read)
        && is_within(pass_env, &new.pass_env)
        && is_within(direct, &new.direct)
        && env.iter().all(|(name, value)| new.env.get(name) == Some(value))
        && is_no_lower(max_processes, &new.max_processes)
        && is_no_lower(max_tmp_mib, &new.max_tmp_mib)
}

fn is_within<T: PartialEq>(some: &[T], all: &[T]) -> bool {
    some.iter().all(|one| all.contains(one))
}
