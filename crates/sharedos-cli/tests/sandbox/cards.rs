//! The cards of what a confined program has changed or been refused.

use crate::card_reader::Cards;
use crate::project::*;
use crate::shell::*;

fn project() -> Project {
    Project::new(&[CODER, &["request sharedos:/escalation"]].concat())
}

fn run(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-ec", script]))
}

#[test]
fn a_process_names_its_command_and_the_file_that_it_tried() {
    let project = project();
    project
        .configure(
            "[[deny]]\nname = 'ci'\nask = true\nactions = ['create']\nresources = ['files:/ci']",
        )
        .expect(0, "Trusted");
    project.put("ci/old", "");
    run(&project, "touch ci/nightly.yml").expect(1, "sharedos approve");
    for shown in [Cards::of(&project).read(), project.run("requests")] {
        shown
            .expect(0, "touch ci/nightly.yml")
            .expect(0, "create on files:/ci/nightly.yml")
            .expect(0, "files:/ci and below")
            .expect(0, "by any command or tool, only in the session default");
    }
}

#[test]
fn drafts_are_shown_as_a_diff_and_applied_only_if_that_is_whole() {
    let project = project();
    project.put("mise.toml", "[tools]\nnode = '20'\n");
    project.put(".github/workflows/old.yml", b"\xff");
    let cards = Cards::of(&project);
    run(&project, "sed -i s/20/22/ mise.toml; rm .github/workflows/old.yml").expect(0, "");
    cards.read().expect(0, "node = '20'node = '22'").expect(0, "Grants nothing");
    assert!(cards.markup().contains("<del>") && cards.markup().contains("action=\"approve\""));
    cards.answer("approve", "");
    assert_eq!(project.text("mise.toml"), "[tools]\nnode = '22'\n");

    run(&project, r"echo more >> mise.toml; printf '\377' > .github/workflows/new.yml")
        .expect(0, "");
    cards.read().expect(0, "more").expect(0, "it is not text").expect(0, "cannot be applied here");
    assert!(!cards.markup().contains("action=\"approve\""));
}
