//! The console's page of an entry and its undo, and the filters that it shares with `log`.

use crate::console::Console;
use crate::project::*;

struct Owner {
    project: Project,
    console: Console,
    prefix: String,
    cookie: String,
}

impl Owner {
    fn new() -> Self {
        Self::of(Project::new(&["@read,@write files:/"]))
    }

    fn of(project: Project) -> Self {
        let console = Console::start(project.command("console --no-open"));
        let (prefix, cookie) = console.enter();
        Self { project, console, prefix, cookie }
    }

    fn get(&self, page: &str) -> String {
        self.console.ask(&format!("GET {}{page}", self.prefix), &[&self.cookie], "")
    }

    /// The query that names the newest entry.
    fn newest(&self) -> String {
        between(&self.get("activity"), "href=\"entry?", "\"").to_owned()
    }

    /// Has the agent replace `before` with `after`.
    fn edit(&self, before: impl AsRef<[u8]>, after: &str) -> String {
        self.project.put("a.txt", before);
        let arguments = json!({ "path": "a.txt", "content": after });
        self.project.call("files.replace", arguments).expect(0, "");
        self.newest()
    }

    /// Presses the button of the page `plan`.
    fn undo(&self, plan: &str) -> String {
        let field = |name| between(plan, &format!("name=\"{name}\" value=\""), "\"");
        let form =
            format!("shown={}&back={}", field("shown"), field("back").replace("&amp;", "%26"));
        let own = format!("origin: http://{}", self.console.address);
        let route = format!("POST {}undo", self.prefix);
        let response = self.console.ask(&route, &[&self.cookie, &own], &form);
        self.console.follow(&response, &self.prefix, &self.cookie)
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[track_caller]
fn has(page: &str, text: &str) {
    assert!(page.contains(text), "no {text:?} in {page}");
}

#[test]
fn an_undo_is_done_once_and_is_on_the_record() {
    let owner = Owner::new();
    let entry = owner.edit("one\ntwo\n", "one\n<b>\n");
    has(&owner.get(&format!("entry?{entry}")), "data-new=\"2\"><ins><code>&lt;b&gt;");
    let plan = owner.get(&format!("undo?{entry}"));
    assert_eq!(owner.project.text("a.txt"), "one\n<b>\n");
    for _ in 0..2 {
        has(&owner.undo(&plan), "Undone.");
    }
    assert_eq!(owner.project.text("a.txt"), "one\ntwo\n");
    assert_eq!(owner.project.ok("log").matches("undo of").count(), 1);
    has(&owner.get(&format!("undo?{}", owner.newest())), "This takes back an undo");
}

#[test]
fn only_the_plan_that_was_shown_is_carried_out() {
    let owner = Owner::new();
    let entry = owner.edit("old", "new");
    for page in [format!("undo?{entry}"), format!("undo?{entry}&force=1")] {
        let plan = owner.get(&page);
        owner.project.put("a.txt", &page);
        has(&owner.undo(&plan), "nothing was undone");
        assert_eq!(owner.project.text("a.txt"), page);
    }
    assert!(!owner.project.ok("log").contains("undo of"));
    has(&owner.get(&format!("undo?{entry}")), "someone has changed it since");
    has(&owner.undo(&owner.get(&format!("undo?{entry}&force=1"))), "Undone.");
    assert_eq!(owner.project.text("a.txt"), "old");
}

#[test]
fn what_cannot_be_shown_is_named() {
    let owner = Owner::new();
    has(&owner.get(&format!("entry?{}", owner.edit("x\n".repeat(6000), "new"))), "too long");
    owner.project.put("binary", b"\xff");
    owner.project.call("files.delete", json!({ "path": "binary" })).expect(0, "");
    has(&owner.get(&format!("entry?{}", owner.newest())), "it is not text");
    let project = Project::new(&["@read,@write files:/"]);
    project.configure("[undo]\nkeep = \"0s\"").expect(0, "Trusted");
    let owner = Owner::of(project);
    let page = owner.get(&format!("entry?{}", owner.edit("old", "new")));
    assert!(page.contains("no changes are kept") && !page.contains("undo?"), "{page}");
}

#[test]
fn a_huge_entry_says_what_it_leaves_out() {
    let owner = Owner::new();
    (0..900).for_each(|it| owner.project.put(&format!("many/{it}"), "a line\n"));
    owner.project.call("files.delete", json!({ "path": "many", "recursive": true })).expect(0, "");
    let entry = owner.newest();
    let page = owner.get(&format!("entry?{entry}"));
    for text in ["900 files", "are left out", "which are not named here"] {
        has(&page, text);
    }
    assert!(page.matches("<del>").count() <= 100);
    assert_eq!(owner.get(&format!("entry?{entry}&path=many/899")).matches("<del>").count(), 1);
}

#[test]
fn a_tool_is_found_by_the_name_that_an_agent_sees() {
    let project = Project::new(&["@read files:/"]);
    project.call("files.list", json!({ "path": "." })).expect(0, "");
    let finds = |name| project.run(&format!("log --tool {name}")).out.contains("files.list");
    assert!(["files.list", "files_list", "mcp__sharedos__files_list"].into_iter().all(finds));
    assert!(!["files_read", "=files_list"].into_iter().any(finds));
    for (name, source) in
        [("work.send_mail", "mcp"), ("my_notes.drop", "mcp"), ("send_mail", "host")]
    {
        let shown = sharedos_kernel::model_name(name, &source.parse().unwrap());
        assert_eq!(sharedos_host::input::parse_tool(&shown).unwrap(), name);
    }
}

#[test]
fn a_date_and_a_time_are_in_the_local_zone() {
    let project = Project::new(&["@read files:/"]);
    // Five hours east of Greenwich, as POSIX writes it.
    let east = |program: &mut std::process::Command| Ran::of(program.env("TZ", "EAST-5"));
    let finds = |filter: &str| {
        east(&mut project.command(&format!("log {filter}"))).expect(0, "").out.contains("granted")
    };
    let at = project.events().last().unwrap()["at"].as_str().unwrap().to_owned();
    let at: sharedos_ports::Timestamp = at.parse().unwrap();
    let local = |hours: u64| {
        let shifted = at.saturating_add(std::time::Duration::from_secs(hours * 3600));
        shifted.to_string()[..16].to_owned()
    };
    assert!(finds(&format!("--since '{}'", local(4).replace('T', " "))));
    assert!(!finds(&format!("--since {}", local(6))));
    assert!(finds(&format!("--since {}", &local(4)[..10])));
    assert!(!finds(&format!("--until {}", &local(4)[..10])));
    finds("--since 08:10");
    for wrong in ["25:00", "26-06-01", "2026-02-30", "2026-06-01T08:10+02:00"] {
        project.run(&format!("log --since {wrong}")).expect(2, "such as 08:10");
    }
}

#[test]
#[cfg(feature = "peers")]
fn changes_are_read_and_undone_in_chromium() {
    crate::console::in_chromium("changes.mjs", "");
}

#[test]
#[cfg(feature = "peers")]
fn changes_are_read_and_undone_in_chromium_on_postgres() {
    crate::console::in_chromium("changes.mjs", &xtask::postgres::Cluster::new().unwrap().url());
}
