//! The Python and npm packages, as they are installed. The scripts in `packages` do the timing.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;

use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, quantile};
use crate::{Result, scratch};

struct Language {
    name: &'static str,
    /// The variable that names its interpreter.
    interpreter: &'static str,
    script: &'static str,
    /// Arguments with which the interpreter prints the milliseconds that importing takes.
    import: [&'static str; 2],
    /// The keys of the ratio to Cedar, of the import and of the growth in memory.
    keys: [&'static str; 3],
}

const PYTHON: Language = Language {
    name: "Python",
    interpreter: "PACKAGES_PYTHON",
    script: "calls.py",
    import: [
        "-c",
        "from time import perf_counter as now; t = now(); import sharedos; print((now() - t) * 1e3)",
    ],
    keys: ["python_vs_cedarpy", "python_import_ms", "python_memory_growth"],
};

const NODE: Language = Language {
    name: "Node.js",
    interpreter: "PACKAGES_NODE",
    script: "calls.mjs",
    import: [
        "-e",
        "const t = performance.now(); import('sharedos').then(() => console.log(`${performance.now() - t}`))",
    ],
    keys: ["node_vs_cedar", "node_import_ms", "node_memory_growth"],
};

/// Each key that a script may print, with its name in the report.
const TIMES: [(&str, &str); 7] = [
    ("cedar", "Cedar's decision"),
    ("call", "a guarded call"),
    ("async", "a call of an async function"),
    ("denied", "a denied call"),
    ("budget", "a call under a budget"),
    ("sqlite", "a call on SQLite"),
    ("large", "a call with 2,000 lines"),
];

pub fn measure(report: &mut Report) -> Result {
    [PYTHON, NODE].iter().try_for_each(|language| language.measure(report))
}

impl Language {
    fn measure(&self, report: &mut Report) -> Result {
        let (name, [versus_cedar, import, growth]) = (self.name, self.keys);
        let (installed, stores) = (env::var("PACKAGES")?, scratch()?);
        let script = format!("{installed}/{}", self.script);

        let times: BTreeMap<String, f64> = self.run([&script, "times"], stores.path())?;
        for (key, what) in TIMES {
            if let Some(time) = times.get(key) {
                report.figure(format!("{name}, {what}"), *time, "µs");
            }
        }
        report.ratio(versus_cedar, times["cedar"] / times["call"], AtLeast(2.0));

        let imports = (0..15).map(|_| self.run(self.import, installed.as_ref()));
        let mut imports = imports.collect::<Result<Vec<f64>>>()?;
        report.ratio(import, quantile(&mut imports, 0.5), AtMost(50.0));

        let sizes: BTreeMap<String, f64> = self.run([&script, "memory"], stores.path())?;
        let early = report.figure(format!("{name}, after 100,000 calls"), sizes["early"], "MB");
        let late = report.figure(format!("{name}, after a million"), sizes["late"], "MB");
        report.ratio(growth, late / early, AtMost(1.2));
        Ok(())
    }

    fn run<T: DeserializeOwned>(&self, arguments: [&str; 2], folder: &Path) -> Result<T> {
        let mut command = Command::new(env::var(self.interpreter)?);
        command.args(arguments).current_dir(folder).env_remove("PYTHONPATH");
        let output = command.stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(format!("{} failed on {arguments:?} ({})", self.name, output.status).into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
