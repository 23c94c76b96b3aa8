use sharedos_ports::{AccessContext, CapabilityGrant};

fn smuggle(context: AccessContext, grants: Vec<CapabilityGrant>) -> AccessContext {
    AccessContext { grants, ..context }
}

fn main() {}
