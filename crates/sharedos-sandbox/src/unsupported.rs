//! Every system but Linux, where nothing starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::confined::Confined;
use crate::error::Error;
use crate::finding::Finding;
use crate::start::Start;

const PROBLEM: &str = "the sandbox needs Linux. Run SharedOS in a Linux virtual machine";

#[derive(Default)]
pub(crate) struct IdleViews(());

pub(crate) async fn start(_: Start, _: Option<Arc<IdleViews>>) -> Result<Confined, Error> {
    Err(Error::Unavailable(PROBLEM.into()))
}

pub(crate) fn warm_up(_: &crate::SandboxOptions, _: &Arc<NetworkSettings>) {}

/// Does nothing, since no program is shown on a terminal.
pub fn alert(_text: &str) {}

/// Names this machine's operating system.
pub fn describe_machine() -> String {
    std::env::consts::OS.to_owned()
}

/// Says that a sandbox needs Linux.
pub async fn diagnose(_helper: &Path) -> Vec<Finding> {
    vec![Finding { need: "Linux", problem: Some(PROBLEM.into()) }]
}

/// Says the same as [`diagnose`].
pub async fn diagnose_outside(helper: &Path, _distrusted: &[PathBuf]) -> Vec<Finding> {
    diagnose(helper).await
}

/// Returns at once, since only Linux has helpers.
pub fn run_helper_if_asked() {}

pub(crate) struct NetworkSettings;

impl NetworkSettings {
    pub(crate) fn new(_: &crate::SandboxOptions) -> Self {
        Self
    }
}
