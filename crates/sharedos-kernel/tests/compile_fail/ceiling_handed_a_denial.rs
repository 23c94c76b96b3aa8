use sharedos_ports::{AccessContext, AuthorizationRequest, Denial, HostCeiling};

fn appeal(
    ceiling: impl HostCeiling,
    denial: Denial,
    request: &AuthorizationRequest<'_>,
    context: &AccessContext,
) {
    let _ = ceiling.narrow(denial, request, context, None);
}

fn main() {}
