use sharedos_kernel::KernelBuilder;
use sharedos_ports::{HostCeiling, PolicySource};

struct Rules;
struct Quotas;

fn install(
    builder: KernelBuilder,
    source: impl PolicySource<Policy = Rules> + 'static,
    ceiling: impl HostCeiling<Policy = Quotas> + 'static,
) {
    let _ = builder.policy(source, ceiling);
}

fn main() {}
