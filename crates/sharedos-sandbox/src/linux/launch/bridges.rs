//! Links between the sandbox's `HOME` and the paths at which tools are known outside.
//!
//! A venv names its Python, and `node_modules` names pnpm's store. Each works on both sides only if
//! that path is the same on both.

use std::ffi::OsString;
use std::path::Path;

use super::HOME;
use super::layout::Layout;
use super::machine::{Machine, matching};

const UV_PYTHONS: &str = ".local/share/uv/python";
const PNPM_HOME: &str = ".local/share/pnpm";
/// Where pnpm writes as it installs.
const PNPM_FOLDERS: [&str; 4] = ["store", ".tools", "nodejs", "package-manager-store"];
const PLAYWRIGHT: &str = ".cache/ms-playwright";

#[derive(Default)]
pub(super) struct Bridges {
    pub(super) env: Vec<(OsString, OsString)>,
    /// To be made in `HOME`.
    pub(super) folders: Vec<OsString>,
    /// To be made in `HOME` where nothing is, each with its target.
    pub(super) links: Vec<(OsString, OsString)>,
}

impl Bridges {
    /// `home` is the machine's folder that is the sandbox's `HOME`.
    pub(super) fn build(machine: &Machine, layout: &mut Layout, home: &Path) -> Self {
        let mut bridges = Self::default();
        let inside = Path::new(HOME);

        // A Python that uv downloads goes by the path that it has on the machine. If the user has
        // Pythons of uv's, the variable names those instead.
        if machine.has_program("uv") && layout.add_link(home, inside) {
            bridges.env.push(("UV_PYTHON_INSTALL_DIR".into(), home.join(UV_PYTHONS).into()));
        }

        // The store has the path of the user's, and is the session's own.
        if machine.has_program("pnpm")
            && let Some(pnpm_home) = machine.place_of("PNPM_HOME", PNPM_HOME)
            && !layout.shows(&pnpm_home.join("store"))
        {
            for name in PNPM_FOLDERS {
                let own = inside.join(PNPM_HOME).join(name);
                if layout.add_link(&pnpm_home.join(name), &own) {
                    bridges.folders.push(own.into());
                }
            }
            bridges.env.push(("PNPM_HOME".into(), pnpm_home.into()));
        }

        // With links in place of a variable, Playwright can still download another browser.
        let cache = machine.place_of("PLAYWRIGHT_BROWSERS_PATH", PLAYWRIGHT);
        for browser in cache.iter().flat_map(|cache| matching(cache, "*")) {
            if let Some(name) = browser.file_name().filter(|_| layout.shows(&browser)) {
                bridges.links.push((inside.join(PLAYWRIGHT).join(name).into(), browser.into()));
            }
        }
        bridges
    }
}
