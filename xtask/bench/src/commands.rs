//! Whole commands, from their start to their exit.

use crate::Result;
use crate::binary::DATABASES;
use crate::report::{Report, in_turns};

const COMMANDS: [&str; 4] = [
    "grant agent:a stat files:/",
    "check stat files:/ --as agent:a",
    r#"call files.stat {"path":"."} --as agent:a"#,
    "log",
];

pub fn measure(report: &mut Report) -> Result {
    for store in DATABASES {
        let project = store.project("")?;
        for words in COMMANDS {
            let [time] = in_turns(15, [&mut || project.run(words).map(|_| String::new())])?;
            let command = words.split(' ').next().unwrap_or_default();
            report.figure(format!("sharedos {command}, on {}", store.name), time, "ms");
        }
    }
    Ok(())
}
