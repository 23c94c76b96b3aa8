//! The ports that a program writes in its own language. Each stands beside the built-in one.

mod audit;
mod grants;
mod policy;

pub(crate) use audit::BothSinks;
pub(crate) use grants::BothSources;
pub(crate) use policy::Policies;
