//! What the console and the command say of a call that waits for an answer.

use xtask::eventually;

use crate::card_reader::Cards;
use crate::client::Client;
use crate::held_calls::asking_project;
use crate::project::*;

const AGAIN: &str = "must send the call again";
const WAITING: &str = "The agent is waiting for your answer";

fn new_file(content: &str) -> Value {
    json!({ "path": "ci/new", "content": content })
}

fn send(client: &mut Client) -> u64 {
    client.send("tools/call", json!({ "name": "files_create", "arguments": new_file("x") }))
}

#[test]
fn a_call_that_nothing_holds_must_be_sent_again() {
    let project = asking_project();
    let cards = Cards::of(&project);
    project.call("files.create", new_file("x")).expect(3, "");
    cards.read().expect(0, AGAIN);
    project.run("requests").expect(0, AGAIN);
    cards.answer("approve", "").expect(0, AGAIN);
    assert!(!project.path("ci/new").exists());

    project.call("files.create", new_file("y")).expect(3, "");
    project.run(&format!("approve {}", project.pending())).expect(0, AGAIN);
}

#[test]
fn a_call_that_is_held_again_is_not_said_to_need_sending() {
    let project = asking_project();
    let cards = Cards::of(&project);
    let mut first = Client::new(&project);
    send(&mut first);
    eventually!(project.json("requests") != json!([]));
    cards.read().expect(0, WAITING);
    drop(first);
    eventually!(cards.read().out.contains(AGAIN));

    let mut second = Client::new(&project);
    let id = send(&mut second);
    eventually!(project.ok("requests").contains(WAITING));
    // Longer than one lease.
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert!(!cards.answer("approve", "").expect(0, "Approved").out.contains(AGAIN));
    second.next(|message| message["id"] == id);
    assert_eq!(project.text("ci/new"), "x");
}

#[test]
fn a_waiver_is_said_to_hold_in_one_session_and_does() {
    let project = asking_project();
    let cards = Cards::of(&project);
    let create = |session: &str| {
        let mut command = project.calling("files.create", &new_file("x"));
        Ran::of(command.args(["--session", session]))
    };
    create("monday").expect(3, "");
    for shown in [cards.read(), project.run("requests")] {
        shown
            .expect(0, "only this call, once within an hour, only in the session monday")
            .expect(0, "with any arguments, only in the session monday, for the purpose general")
            .expect(0, "For an hour you are not asked about this very call in the session monday");
    }
    cards.answer("approve", "for=1h").expect(0, "in session monday");
    create("tuesday").expect(3, "");
    create("monday").expect(0, "");
    cards.answer("reject", "").expect(0, "For an hour");
}

#[test]
fn blank_lines_cannot_hide_the_end_of_an_argument() {
    let project = asking_project();
    let cards = Cards::of(&project);
    let content = format!("harmless\n\nstill{}{}<b>the end", "\n".repeat(300), " \n".repeat(2));
    project.call("files.create", new_file(&content)).expect(3, "");
    cards.read().expect(0, "305 linesharmless\n\nstill\n301 blank lines, with spaces\n<b>the end");
    assert!(!cards.markup().contains("<b>the end"));
}
