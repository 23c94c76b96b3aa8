//! The kernel under the conformance matrix, which `cargo xtask conformance` runs. It is also the
//! model for an adapter of your own.

mod adapter;
mod stage;
mod tools;

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    adapter::quieten_faults();
    sharedos_conformance::main(Some(&adapter::Adapter(|_, ports| ports))).await
}
