//! The gateway and the command, for an actor with as many grants as it may hold.

use serde_json::{Value, json};

use crate::Result;
use crate::binary::{Client, Project};
use crate::gateway::{echo, project_with_echo};
use crate::report::Target::AtMost;
use crate::report::{Report, in_turns, quantile};

const COUNT: usize = 4095;
const GRANT: &str = "grant agent:a call s:/tools/echo";

pub fn measure(report: &mut Report) -> Result {
    let plain = project_with_echo()?;
    plain.run(GRANT)?;
    multiply(&plain)?;

    // Each has a parent of its own.
    let derived = project_with_echo()?;
    derived.run("grant agent:lead call s:/tools/echo --delegable 1")?;
    let parent = exported(&derived)?[0]["id"].as_str().ok_or("no id")?.to_owned();
    derived.run(&format!("{GRANT} --from {parent}"))?;
    multiply(&derived)?;

    // The one that is left is bounded too, so that it is tried after them all.
    let spent = project_with_echo()?;
    spent.run(&format!("{GRANT} --uses 1"))?;
    spent.run("call s.echo {} --as agent:a")?;
    multiply(&spent)?;
    spent.run(&format!("{GRANT} --uses 1000000"))?;

    let mut clients = [
        Client::new(plain.command("mcp --as agent:a")?)?,
        Client::new(derived.command("mcp --as agent:a --via agent:lead")?)?,
        Client::new(spent.command("mcp --as agent:a")?)?,
    ];
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..10 {
        for (client, times) in clients.iter_mut().zip(&mut times) {
            for _ in 0..100 {
                times.push(echo(client, "s__echo")?);
            }
        }
    }
    let [on_plain, on_derived, on_spent] =
        [(0, "plain"), (1, "derived"), (2, "spent")].map(|(n, kind)| {
            report.figure(
                format!("A gateway call, 4,095 {kind} grants"),
                quantile(&mut times[n], 0.5),
                "µs",
            )
        });
    report.ratio("derived_growth", on_derived.max(on_spent) / on_plain, AtMost(2.0));

    for words in ["grants --all", &format!("revoke {parent}-4000")] {
        let [time] = in_turns(3, [&mut || derived.run(words).map(|_| String::new())])?;
        let command = words.split(' ').next().unwrap_or_default();
        report.figure(format!("sharedos {command}, 8,190 grants"), time, "ms");
    }
    Ok(())
}

fn exported(project: &Project) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&project.run("grants --all --json")?)?)
}

/// Imports copies of the project's grants, with what they have spent, until there are `COUNT` of each.
fn multiply(project: &Project) -> Result {
    let originals = exported(project)?;
    let mut copies = Vec::new();
    for n in 1..COUNT {
        for mut grant in originals.clone() {
            for key in ["id", "parentGrantId"] {
                if let Some(id) = grant[key].as_str() {
                    grant[key] = json!(format!("{id}-{n}"));
                }
            }
            copies.push(grant);
        }
    }
    std::fs::write(project.root().join("copies.json"), serde_json::to_vec(&copies)?)?;
    project.run("grants --import copies.json").map(drop)
}
