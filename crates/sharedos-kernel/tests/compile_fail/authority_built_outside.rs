use sharedos_kernel::ResolvedAuthority;

fn forge() -> ResolvedAuthority {
    ResolvedAuthority {}
}

fn main() {}
