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
    conformance: "docs/reference/conformance.md",
    deny_rules: "docs/reference/deny-rules.md",
    embedding: "docs/guides/embedding.md",
    limits_and_approvals: "docs/guides/limits-and-approvals.md",
    mcp: "docs/reference/mcp.md",
    host: "docs/guides/host.md",
    permission_model: "docs/reference/permission-model.md",
    undo: "docs/guides/undo.md",
    views: "docs/guides/views.md",
}
