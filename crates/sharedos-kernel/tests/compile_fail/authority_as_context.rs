use sharedos_kernel::{Kernel, ResolvedAuthority};

async fn reuse(kernel: Kernel, authority: ResolvedAuthority) {
    kernel.open_turn(authority).await;
}

fn main() {}
