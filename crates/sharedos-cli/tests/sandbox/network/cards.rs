//! The cards of a host and of a request to one.

use super::*;
use crate::card_reader::Cards;

const ASKS: &str =
    "[[deny]]\nname = 'writes'\nask = true\nactions = ['post']\nresources = ['HOST']";

#[test]
fn a_host_is_said_to_open_for_every_session_and_does() {
    let site = Site::new(&[]);
    let cards = Cards::of(&site.project);
    let fetch = |session: &str| {
        let line = format!("run --as agent:a --session {session} -- curl -sS --noproxy '' URL/a");
        Ran::of(&mut site.as_the_owner(site.project.command(&site.fill(&line))))
    };
    fetch("monday");
    for shown in [cards.read(), site.project.run("requests")] {
        shown
            .expect(0, &site.fill("URL/a"))
            .expect(0, &site.fill("connect on HOST"))
            .expect(0, "any number of times, by any command or tool, in every session of agent:a")
            .expect(0, "For an hour you are not asked about this from any command");
    }
    site.project.run(&format!("reject {}", site.project.pending())).expect(0, "For an hour");
    fetch("tuesday");
    assert_eq!(site.project.json("requests"), json!([]));

    site.project.tamper("UPDATE requests SET holds_until = holds_until - 60 * 60000000");
    fetch("monday");
    cards.answer("approve", "for=1h").expect(0, "in every session");
    fetch("tuesday").expect(0, "served");
}

#[test]
fn a_request_shows_its_method_url_and_body() {
    let site = Site::with_secret(ASKS, &["post HOST"]);
    let cards = Cards::of(&site.project);
    let script =
        format!("curl -sS {WITH_KEY} -d \"$(echo eltit | rev)=<b>\" URL/pulls?draft=1; echo");
    let held = Dialogue::start(site.confined(&script));
    site.pending();
    cards
        .read()
        .expect(0, &site.fill("RequestPOST URL/pulls?draft=1"))
        .expect(0, "With the secretapi")
        .expect(0, "Bodytitle=<b>")
        .expect(0, "The agent is waiting");
    assert!(!cards.markup().contains(KEY));
    assert!(!cards.answer("approve", "").out.contains("again"));
    assert_eq!(held.hear(), "served");
}

#[test]
fn a_body_that_is_no_text_is_said_to_be_left_out() {
    let site = Site::new(&["post HOST"]);
    site.project.configure(&site.fill(ASKS)).expect(0, "Trusted");
    site.wait_for_approvals("0s");
    site.run(r"printf '\377' | curl -sS --data-binary @- URL/upload");
    let card = Cards::of(&site.project).read();
    card.expect(0, "The body cannot be shown").expect(0, "must send the call again");
}
