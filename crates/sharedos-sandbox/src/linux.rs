//! Confinement, with bubblewrap, a FUSE view of the project and a proxy.

mod channel;
pub(crate) mod doctor;
pub(crate) mod helper;
mod launch;
mod mount;
mod needs;
mod net;
mod seccomp;
mod terminal;
mod view;
