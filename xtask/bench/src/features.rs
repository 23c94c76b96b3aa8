//! What each feature adds to a call through the gateway, on each store.

use serde_json::{Value, json};

use crate::Result;
use crate::binary::{Client, DATABASES, Database, Project};
use crate::gateway::echo_settings;
use crate::report::{Report, in_turns};

const CALL: &str = "call s:/tools/record";

/// Its name, its part of the configuration, and its grants.
const FEATURES: [(&str, &str, &[&str]); 5] = [
    ("A plain call", "", &[CALL]),
    (
        "With an amount in a window",
        "[servers.s.requires]
        record = [{ action = 'pay', resource = 'orders:/{order}', amount = 'total' }]",
        &[CALL, "pay orders:/ --amount 1000000 --per 1d"],
    ),
    (
        "With a schema on its arguments",
        "",
        &[r#"call s:/tools/record --if-arguments {"properties":{"total":{"maximum":50}}}"#],
    ),
    (
        "With a label",
        "[[label]]\nname = 'seen'\ntools = ['s.record']
        [[deny]]\nname = 'mail'\nafter = ['seen']\nactions = ['send']",
        &[CALL],
    ),
    ("Under a view", "", &["call s:/tools/record --view order,lines.name"]),
];

const ASKING: &str = "[[deny]]\nname = 'all'\nask = true\ntools = ['s.record']";

/// An order of so many lines. One line makes 80 bytes, and 2,000 make 90 KB.
fn order(lines: usize) -> Value {
    let line = |n| json!({ "name": format!("item {n}"), "price": n, "note": "fragile" });
    json!({ "order": "1001", "total": 5, "lines": Vec::from_iter((0..lines).map(line)) })
}

pub fn measure(report: &mut Report) -> Result {
    DATABASES.iter().try_for_each(|store| on(report, store))
}

fn on(report: &mut Report, store: &Database) -> Result {
    let mut time = |name: &str, rounds, act: &mut dyn FnMut(&Value) -> Result| {
        for (size, order) in [("small", order(1)), ("large", order(2000))] {
            let [time] = in_turns(rounds, [&mut || act(&order).map(|()| String::new())])?;
            report.figure(format!("{name}, {size}, on {}", store.name), time, "ms");
        }
        Result::Ok(())
    };
    let start = |settings: &str, grants: &[&str]| {
        let project = store.project(&format!("{}\n{settings}", echo_settings()?))?;
        for grant in grants {
            project.run(&format!("grant agent:a {grant}"))?;
        }
        Result::Ok((Client::new(project.command("mcp --as agent:a")?)?, project))
    };

    for (name, settings, grants) in FEATURES {
        let (mut client, _project) = start(settings, grants)?;
        time(name, 300, &mut |order| record(&mut client, order))?;
    }
    let (mut client, _project) = start("", &["send,receive sharedos.messaging:/agent/a"])?;
    let mut last = json!(0);
    time("Sending and receiving", 100, &mut |order| {
        send_and_receive(&mut client, order, &mut last)
    })?;
    let (mut client, project) = start(ASKING, &[CALL, "request sharedos:/escalation"])?;
    time("Asking, approving and calling", 15, &mut |order| approved(&mut client, &project, order))
}

fn record(client: &mut Client, order: &Value) -> Result {
    let is_right = client.call("s__record", order.clone())?["structuredContent"]["order"] == "1001";
    is_right.then_some(()).ok_or_else(|| "a wrong answer".into())
}

fn send_and_receive(client: &mut Client, order: &Value, last: &mut Value) -> Result {
    client.call("messages_send", json!({ "recipient": "agent:a", "payload": order }))?;
    let mut mail = client.call("messages_receive", json!({ "after": last }))?;
    *last = mail["structuredContent"]["next"].take();
    let has_arrived = mail["structuredContent"]["messages"][0]["payload"] == *order;
    has_arrived.then_some(()).ok_or_else(|| "the message did not arrive".into())
}

/// The call is held until the owner, who answers at once, has run `requests` and `approve`.
fn approved(client: &mut Client, project: &Project, order: &Value) -> Result {
    std::thread::scope(|threads| {
        let calling = threads.spawn(|| record(client, order));
        while !calling.is_finished() {
            let waiting: Value = serde_json::from_str(&project.run("requests --json")?)?;
            if let Some(id) = waiting[0]["id"].as_str() {
                project.run(&format!("approve {id}"))?;
                break;
            }
        }
        calling.join().map_err(|_| "the caller panicked")?
    })
}
