//! Confinement, with bubblewrap, a FUSE view of the project and a proxy.

mod net;
