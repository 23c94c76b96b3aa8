//! `cargo xtask codegen`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::cargo::{Cargo, execute, root};
use crate::{confinement, conformance};

const SCHEMAS: &str = "conformance/schemas";
const REPORT: &str = "conformance/report.md";

pub(crate) fn run(cargo: &Cargo, check: bool) -> io::Result<()> {
    let fresh = root().join("target/codegen");
    drop(fs::remove_dir_all(&fresh));
    execute(conformance::runner(cargo).arg("--schemas").arg(fresh.join(SCHEMAS)))?;
    let mut printed = vec![("docs/openapi.json", cargo.example("openapi"), None)];
    match confinement::obstacle(cargo)? {
        None => printed.push((REPORT, conformance::runner(cargo), Some("--markdown"))),
        Some(obstacle) => {
            eprintln!("warning: {REPORT} is left as it is, since one row cannot run here.");
            eprintln!("{obstacle}");
        }
    }

    let mut files = BTreeMap::new();
    for (path, mut command, option) in printed {
        execute(command.args(option).stdout(fs::File::create(fresh.join("printed"))?))?;
        files.insert(PathBuf::from(path), Some(fs::read(fresh.join("printed"))?));
    }
    for entry in
        [root(), &fresh].into_iter().flat_map(|base| fs::read_dir(base.join(SCHEMAS))).flatten()
    {
        let path = Path::new(SCHEMAS).join(entry?.file_name());
        files.insert(path.clone(), fs::read(fresh.join(path)).ok());
    }

    fs::create_dir_all(root().join(SCHEMAS))?;
    for (path, wanted) in files {
        let file = root().join(&path);
        match wanted {
            _ if fs::read(&file).ok() == wanted => {}
            _ if check => {
                return Err(io::Error::other(format!(
                    "{path:?} is stale; run `cargo xtask codegen`"
                )));
            }
            Some(bytes) => fs::write(file, bytes)?,
            None => fs::remove_file(file)?,
        }
    }
    Ok(())
}
