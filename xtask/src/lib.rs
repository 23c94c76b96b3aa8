//! What the workspace's tests share. It also runs the Rust in the README and `docs/` as doctests.
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

pub mod port;
pub mod postgres;
pub mod wait;

macro_rules! pages {
    ($($module:ident: $path:literal,)*) => {
        /// The pages whose code runs, by their path from the workspace's root.
        pub const TESTED_PAGES: &[&str] = &[$($path),*];

        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $module {}
        )*
    };
}

pages! {
    readme: "README.md",
    conformance: "docs/conformance.md",
    deny_rules: "docs/deny-rules.md",
    embedding: "docs/embedding.md",
    limits_and_approvals: "docs/limits-and-approvals.md",
    mcp: "docs/mcp.md",
    host: "docs/host.md",
    permission_model: "docs/permission-model.md",
    undo: "docs/undo.md",
    views: "docs/views.md",
}
