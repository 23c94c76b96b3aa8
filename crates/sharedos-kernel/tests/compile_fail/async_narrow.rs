use sharedos_ports::*;

struct Waiting;

impl HostCeiling for Waiting {
    type Policy = ();

    async fn narrow(
        &self,
        decision: AllowedDecision,
        _: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict, PortError> {
        Ok(HostCeilingVerdict::Allow(decision))
    }
}

fn main() {}
