//! What to do about a denial.

use sharedos_ports::{AccessContext, Capability, Label, ReasonCode, Scope};
use sharedos_store::sql::StoreError;

use crate::host::Host;
use crate::show::{self, word};

impl Host {
    /// What to do if the store is no longer the one at its path. It names no path or secret.
    pub(crate) fn store_notice(&self) -> Option<String> {
        self.store.is_replaced().then(|| StoreError::Replaced.to_string())
    }

    pub(crate) fn advice(
        &self,
        context: &AccessContext,
        code: &ReasonCode,
        rule: Option<&Label>,
        needs: &[Capability],
    ) -> String {
        if let Some(notice) = self.store_notice().filter(|_| code.is_infrastructure()) {
            return notice;
        }
        let (actor, file) = (word(&context.actor), self.settings().file.display());
        match code {
            ReasonCode::NoMatchingGrant | ReasonCode::GrantExhausted => {
                let from = if context.authority == context.owner { "" } else { " --from GRANT" };
                let commands = needs.iter().map(|Capability { actions, resource, scope }| {
                    let exact = if *scope == Scope::Exact { " --exact" } else { "" };
                    format!("\n  sharedos grant {actor} {} {}{exact}{from}", word(show::list(actions, ",")), word(resource))
                });
                format!("To allow it:{}", commands.collect::<String>())
            }
            ReasonCode::HostPolicyDenied => match rule.map(Label::as_str) {
                Some("sharedos-own-files") => "The configuration and the store are never within an agent's reach.".to_owned(),
                rule => format!("No grant can help. Change the rule {:?} in {file}, then run `sharedos trust`.", rule.unwrap_or_default()),
            },
            ReasonCode::ToolUnavailable => format!(
                "`sharedos tools --as {actor}` lists what it may use, and `sharedos audit --denied` gives the cause. \
                 To allow a tool, use `sharedos grant`."
            ),
            ReasonCode::DelegationChainInvalid | ReasonCode::DelegationChainUnverified => {
                "Find the grant's parent with `sharedos grants --all`, and derive it again from one that holds.".to_owned()
            }
            ReasonCode::HostPolicyUnavailable => self.live.rules().err().unwrap_or_else(|| "Try again.".to_owned()),
            ReasonCode::AuthorityUnavailable => "Look for a damaged grant with `sharedos grants`, and revoke it.".to_owned(),
            code if code.is_infrastructure() => "Check that the store can be written and that its disk has room.".to_owned(),
            ReasonCode::NotRegistered | ReasonCode::Other(_) => "`sharedos servers` shows which tools are withheld, and why.".to_owned(),
            ReasonCode::NamespaceDisabled => "Switch it on with `sharedos namespaces enable`.".to_owned(),
            _ => "Change the request, and try again.".to_owned(),
        }
    }
}
