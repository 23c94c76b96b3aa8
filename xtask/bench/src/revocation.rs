//! How soon a revocation reaches a file that is open, in a view that has very many names to review.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use serde_json::Value;

use crate::Result;
use crate::binary::{Project, Running};
use crate::report::Report;
use crate::report::Target::AtMost;

const FOLDERS: usize = 2000;
const FILES_IN_EACH: usize = 200;

const READER: &str = "
import os, subprocess, time
subprocess.run(['find', 'many', '-size', '+1M'], check=True)
file = os.open('open/file', os.O_RDONLY)
print(os.pread(file, 7, 0).decode(), flush=True)
try:
    for _ in range(6000):
        os.pread(file, 7, 0)
        time.sleep(0.01)
except PermissionError:
    print('refused', flush=True)
";

pub fn measure(report: &mut Report) -> Result {
    let project = Project::new("")?;
    for folder in (0..FOLDERS).map(|n| project.root().join(format!("many/{n}"))) {
        fs::create_dir_all(&folder)?;
        (0..FILES_IN_EACH).try_for_each(|n| fs::write(folder.join(n.to_string()), ""))?;
    }
    project.natively("mkdir open; echo reading >open/file")?;
    project.run("grant agent:a run shell:/")?;
    project.run("grant agent:a @read files:/many")?;
    let grant: Value =
        serde_json::from_str(&project.run("grant agent:a @read files:/open --json")?)?;
    let grant = grant["id"].as_str().ok_or("no id")?;

    let mut command = project.command("run --as agent:a -- python3 -I -c")?;
    let mut reader =
        Running(command.arg(READER).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    let mut lines = BufReader::new(reader.0.stdout.take().ok_or("no pipe")?).lines();
    let mut hear = |word: &str| -> Result {
        let is_heard = lines.next().transpose()?.is_some_and(|line| line == word);
        if is_heard { Ok(()) } else { Err(format!("the reader did not say {word:?}").into()) }
    };
    hear("reading")?;
    let revoked = Instant::now();
    project.run(&format!("revoke {grant}"))?;
    hear("refused")?;
    report.ratio("revocation_seconds", revoked.elapsed().as_secs_f64(), AtMost(2.0));
    Ok(reader.0.wait().map(drop)?)
}
