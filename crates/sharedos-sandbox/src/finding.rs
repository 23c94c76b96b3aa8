//! What a diagnosis says.

/// One thing that a sandbox needs, and whether this machine has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What is needed: `Linux`, `bubblewrap`, `user namespaces` or `FUSE`.
    pub need: &'static str,
    /// What is wrong, with the remedy. There is none if the need is met.
    pub problem: Option<String>,
}
