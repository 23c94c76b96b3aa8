//! Noticing an actor's name that is probably mistyped.

use sharedos_ports::Address;

use crate::host::Host;
use crate::warning::Warning;

impl Host {
    /// A warning if `actor` has never held a grant, and its name is one letter from one who has.
    pub async fn likely_slip_in(&self, actor: &Address) -> Option<Warning> {
        let holders = self.store.holders(&self.settings().tenant).await.ok()?;
        // Any two names of one letter are one edit apart.
        if holders.contains(actor) || actor.id().as_str().len() == 1 {
            return None;
        }
        let typed = actor.to_string().to_lowercase();
        let is_near = |known: &Address| {
            strsim::damerau_levenshtein(&typed, &known.to_string().to_lowercase()) <= 1
        };
        let known = holders.into_iter().find(is_near)?;
        Some(Warning::NearlyKnownActor { typed: actor.clone(), known })
    }
}
