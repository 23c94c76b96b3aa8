//! Runs the conformance matrix against a program.

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    sharedos_conformance::main(None).await
}
