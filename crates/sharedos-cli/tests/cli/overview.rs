//! The console's Overview.

use crate::console::Console;
use crate::project::*;

#[test]
fn the_chart_has_times_and_an_archive_makes_no_grant_look_unused() {
    let project = Project::new(&["read files:/"]);
    project.call("files.read", json!({ "path": "README.md" })).expect(0, "");
    let console = Console::start(project.command("console --no-open"));
    let (prefix, cookie) = console.enter();
    let overview = || console.ask(&format!("GET {prefix}overview"), &[&cookie], "");

    let page = overview();
    assert!(page.contains("<title>1 from <time datetime="), "{page}");
    let axis = page.split_once("series axis").unwrap().1.split_once("</p>").unwrap().0;
    assert_eq!(axis.matches(":00Z</time>").count(), 4, "{axis}");
    assert!(page.contains("No live grant is unused.") && !page.contains("archive"), "{page}");

    project.ok("audit archive --before 1ms ../old.jsonl");
    let page = overview();
    for told in ["are archived", "No live grant is known to be unused.", "1 grant is not judged"] {
        assert!(page.contains(told), "{page}");
    }
}
