//! A tree of source files to work on.

use std::fs;
use std::path::Path;

use crate::Result;

/// Writes `count` files of 4 KB under `root/code`, 50 to a folder. One in 400 holds `needle`.
pub fn write(root: &Path, count: usize) -> Result {
    for n in 0..count {
        let folder = root.join(format!("code/crate{}/module{}", n / 1000, n / 50));
        let line =
            |line| format!("    let value_{line} = compute(input_{n}, {line}); // a comment\n");
        let mut text: String = (0..80).map(line).collect();
        if n % 400 == 0 {
            text.push_str("needle\n");
        }
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("file{n}.rs")), text)?;
    }
    Ok(())
}
