use sharedos_kernel::{CapabilityAuthorizer, ResolvedAuthority};

fn forge(authorizer: CapabilityAuthorizer) -> ResolvedAuthority {
    ResolvedAuthority { authorizer }
}

fn main() {}
