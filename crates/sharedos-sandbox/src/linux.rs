//! Confinement, with bubblewrap, a FUSE view of the project and a proxy.

mod accept;
mod barrier;
mod channel;
mod doctor;
mod git_gate;
mod git_settings;
mod hard_links;
mod helper;
mod launch;
mod mount;
mod needs;
mod net;
mod offering;
mod pause;
mod processes;
mod project;
mod recorder;
mod relay;
mod remotes;
mod rest_of_tree;
mod seccomp;
mod settler;
mod supervise;
mod suspension;
mod system;
mod terminal;
mod view;
mod views;

pub use doctor::{diagnose, diagnose_outside};
pub use helper::run_helper_if_asked;
pub(crate) use net::NetworkSettings;
pub(crate) use supervise::{start, warm_up};
pub use system::describe_machine;
pub use terminal::alert;
pub(crate) use views::IdleViews;
