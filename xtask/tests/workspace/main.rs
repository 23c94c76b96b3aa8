//! Checks on the workspace as a whole.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod layers;
mod modules;
mod pages;

use std::path::Path;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
