//! Catching limits and waivers that would not do what they seem to.

use sharedos_admin::lookup::one_of;
use sharedos_admin::{Error, Result};
use sharedos_net::{CONNECT, GET, LISTEN};
use sharedos_policy::DenyRules;
use sharedos_ports::{Action, Capability, Constraints};

use crate::config::Settings;
use crate::warning::Warning;

/// Fails unless each rule that is waived exists, and asks.
pub(super) fn check_waivers(constraints: &Constraints, rules: &DenyRules) -> Result {
    for waived in constraints.waives.iter().flatten() {
        one_of("rule", waived.as_str(), rules.names())?;
        if !rules.asking().any(|asking| asking == waived) {
            return Err(Error::invalid(format!(
                "the rule {:?} refuses outright; only a rule with `ask = true` can be waived",
                waived.as_str()
            )));
        }
    }
    Ok(())
}

/// A warning, if the requests for `capability` lack what one of the limits reads.
pub(super) fn unmeetable_limit(
    settings: &Settings,
    capability: &Capability,
    constraints: &Constraints,
) -> Option<Warning> {
    let namespace = &capability.resource.namespace;
    if constraints.max_amount.is_some() && !settings.has_amounts_in(namespace.as_str()) {
        return Some(Warning::NoAmountStated(namespace.clone()));
    }
    let has_none = |action: &Action| [CONNECT, LISTEN, GET].contains(&action.as_str());
    if constraints.arguments.is_some()
        && *namespace == sharedos_net::NAMESPACE
        && capability.actions.iter().all(has_none)
    {
        return Some(Warning::ConnectionsHaveNoArguments);
    }
    None
}
