//! All that an action on `net:/` has to be allowed as.

use sharedos_ports::{Action, Requirement, ResourcePath, ResourceRef, Segment};

use crate::host::Host;
use crate::url_path::SLASH;
use crate::{CONNECT, LISTEN, REQUESTS};

/// That of `net:/HOST/PORT`.
const DEPTH_OF_A_PORT: usize = 2;
/// No rule that lists the hosts which it spares can have this among them.
const UNLISTED: [Segment; 2] = [Segment::literal("unlisted.invalid"), Segment::literal("443")];

/// What a confined program needs for `action` on `resource`.
///
/// - A capability must name a private host and its port.
/// - `connect` meets any request, and rules see the connection as well as the request. They also
///   see the path with each `%2F` read as a slash.
/// - Rules see `listen` also as a connection to an unlisted host, since a page can reach any.
pub fn requirement(resource: ResourceRef, action: Action) -> Requirement {
    with_readings(resource, action, Requirement::or_wider)
}

/// As [`requirement`], for a request that `connect` does not meet because it carries a secret.
pub fn requirement_without_connect(resource: ResourceRef, action: Action) -> Requirement {
    with_readings(resource, action, Requirement::also_judged_as)
}

fn with_readings(
    resource: ResourceRef,
    action: Action,
    add_connection: fn(Requirement, ResourceRef, Action) -> Requirement,
) -> Requirement {
    let mut wanted = Requirement::new(resource.clone(), action.clone());
    let (crate::NAMESPACE, [host, port, below @ ..]) =
        (resource.namespace.as_str(), &*resource.path)
    else {
        return wanted;
    };
    let at = |path| ResourceRef { path, ..resource.clone() };
    let connect = Action::literal(CONNECT);
    if Host::parse(host.as_str()).is_some_and(|host| host.is_private()) {
        wanted = wanted.named_to_depth(DEPTH_OF_A_PORT);
    }
    if action == LISTEN {
        return wanted.also_judged_as(at(UNLISTED.into()), connect);
    }
    if !REQUESTS.contains(&action.as_str()) {
        return wanted;
    }
    wanted = add_connection(wanted, at([host.clone(), port.clone()].into()), connect);
    if below.iter().any(|segment| segment.as_str().contains(SLASH))
        && let Ok(split) =
            ResourcePath::new(resource.path.iter().flat_map(|it| it.as_str().split(SLASH)))
    {
        wanted = wanted.also_judged_as(at(split), action);
    }
    wanted
}
