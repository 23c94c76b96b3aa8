//! Catching limits and waivers that would not do what they seem to.

use sharedos_policy::DenyRules;
use sharedos_ports::{Capability, Constraints};

use crate::config::Settings;
use crate::error::{Error, Result};
use crate::lookup::one_of;
use crate::warning::Warning;

pub(super) fn check_window(constraints: &Constraints) -> Result {
    let has_limit = constraints.max_uses.is_some() || constraints.max_amount.is_some();
    if constraints.per.is_some() && !has_limit {
        return Err(Error::invalid(
            "--per needs a limit to renew; add --uses or --amount, or end the grant with --for",
        ));
    }
    Ok(())
}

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
    if constraints.arguments.is_some() && *namespace == "net" {
        return Some(Warning::ConnectionsHaveNoArguments);
    }
    None
}
