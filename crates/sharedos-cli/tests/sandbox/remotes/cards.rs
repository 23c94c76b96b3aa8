//! The card of a push.

use super::*;
use crate::card_reader::Cards;

#[test]
fn a_push_shows_its_commits_and_its_diff() {
    let forge = Forge::over_https();
    forge.edit("'0s'", "'2m'");
    forge.grant("force remotes:/origin/heads/main");
    let cards = Cards::of(&forge.project);
    let script = "git commit -q --amend -m Other; commit src/b '<b>new'; git push -f";
    let pushing = forge.start(script);
    let card = cards.read().expect(0, "wants to push").expect(0, &forge.url);
    let card =
        card.expect(0, "refs/heads/main force").expect(0, "Change src/b (Ana)").expect(0, "Drops");
    assert!(cards.markup().contains("<ins><code>&lt;b&gt;new") && !card.out.contains("too long"));
    assert!(!cards.answer("approve", "").out.contains("again"));
    end_of(pushing).expect(0, "forced update");
}

#[test]
fn a_push_that_is_cut_says_so() {
    let forge = Forge::over_https();
    let script = "seq 40000 > src/b; git add src/b; git commit -qm Long; git push origin HEAD:fix";
    forge.refuses(script, "sharedos approve");
    let card = Cards::of(&forge.project).read();
    card.expect(0, "too long to show in full").expect(0, "must send the call again");
}
