//! `sharedos trust`

use std::io::IsTerminal;

use serde_json::json;
use similar::TextDiff;

use crate::config::Source;
use crate::failure::{Result, usage};
use crate::show;

pub(super) async fn run(source: Source, yes: bool, json: bool) -> Result {
    let config = source.read()?;
    let before = source.trusted().ok().flatten().map(|trusted| trusted.text).unwrap_or_default();
    let changed = before != config.text || source.current().is_err();
    if changed {
        note!("{}", difference(&before, &config.text));
        if let Some(root) = &config.settings.root {
            note!("The file root is {}.", show::safe(root.display()));
        }
        confirm("this configuration", yes)?;
        source.trust(&config)?;
    }
    if json {
        return show::json(&json!({ "trusted": true, "changed": changed }));
    }
    say!("{}", if changed { "Trusted." } else { "Nothing has changed." });
    Ok(())
}

fn difference(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(|text| show::safe_lines(text) + "\n");
    let diff = TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&before, &after);
    diff.unified_diff().header("trusted", "now").to_string()
}

fn confirm(what: &str, yes: bool) -> Result {
    if yes {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        return Err(usage(format!("there is no terminal to ask on; to accept {what}, add --yes")));
    }
    note!("Trust {what}? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(format!("{what} was not trusted").into()),
    }
}
