//! Who gets into the console. `tests/peers/console` does the pages' jobs in a browser.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::project::*;

pub(crate) struct Console {
    _process: Running,
    pub(crate) address: String,
    entrance: String,
}

impl Console {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let link = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, ticket) = link.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { _process: Running(child), address: address.into(), entrance: format!("/{ticket}") }
    }

    /// The whole response.
    pub(crate) fn ask(&self, route: &str, headers: &[&str], body: &str) -> String {
        let mut lines =
            vec![format!("{route} HTTP/1.0"), format!("content-length: {}", body.len())];
        lines.push("content-type: application/x-www-form-urlencoded".to_owned());
        lines.extend(headers.iter().map(|header| header.to_string()));
        if !headers.iter().any(|header| header.starts_with("host:")) {
            lines.push(format!("host: {}", self.address));
        }
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("{}\r\n\r\n{body}", lines.join("\r\n")).as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    }

    /// The page to which `response` to a post leads, with its notice.
    pub(crate) fn follow(&self, response: &str, prefix: &str, cookie: &str) -> String {
        let location = response.lines().find_map(|line| line.strip_prefix("location: ")).unwrap();
        self.ask(&format!("GET {prefix}{location}"), &[cookie], "")
    }

    /// Follows the link, and returns the prefix and the header that sends the cookie.
    pub(crate) fn enter(&self) -> (String, String) {
        let welcome = self.ask(&format!("GET {}", self.entrance), &[], "");
        assert!(welcome.contains("HttpOnly; SameSite=Strict"), "{welcome}");
        let between = |start, end| welcome.split_once(start).unwrap().1.split_once(end).unwrap().0;
        (
            between("location: ", "requests").to_owned(),
            format!("cookie: {}", between("set-cookie: ", ";")),
        )
    }
}

fn status(response: &str) -> &str {
    &response[9..12]
}

#[test]
fn the_link_works_once_and_a_page_needs_both_the_prefix_and_the_cookie() {
    let project = Project::new(&[]);
    let console = Console::start(project.command("console --no-open"));
    let (prefix, cookie) = console.enter();
    let page = format!("GET {prefix}requests");

    let shown = console.ask(&page, &[&cookie], "");
    assert_eq!(status(&shown), "200");
    assert!(shown.contains("default-src 'none'") && shown.contains("frame-ancestors 'none'"));
    for (route, headers) in [
        (format!("GET {}", console.entrance), &[][..]),
        (format!("GET {}/requests", console.entrance), &[cookie.as_str()]),
        ("GET /requests".to_owned(), &[&cookie]),
        (format!("GET {prefix}console.js"), &[]),
        (page.clone(), &[]),
        (page.clone(), &["cookie: sharedos_console=guess"]),
        (page.clone(), &[&cookie, "host: evil.example"]),
        (page.clone(), &[&cookie, "host: 127.0.0.1:1"]),
        (page.clone(), &[&cookie, "sec-fetch-site: same-site"]),
    ] {
        let refusal = console.ask(&route, headers, "");
        assert!(status(&refusal) == "403" && !refusal.contains(&prefix), "{route} {headers:?}");
    }
}

fn only_its_own_pages_can_post(project: &Project, store: &str) {
    let with_store = |line| {
        let mut command = project.command(line);
        command.env("SHAREDOS_STORE", store);
        command
    };
    let console = Console::start(with_store("console --no-open"));
    let (prefix, cookie) = console.enter();
    let (route, form) = (format!("POST {prefix}grant"), "to=agent:a&actions=read&on=files:/");
    for forged in
        ["x-none: 1", "origin: null", "origin: http://127.0.0.1:1", "origin: http://evil.example"]
    {
        assert_eq!(status(&console.ask(&route, &[&cookie, forged], form)), "403", "{forged}");
    }
    assert_eq!(status(&console.ask(&format!("GET {prefix}grant?{form}"), &[&cookie], "")), "405");
    Ran::of(&mut with_store("grants")).expect(0, "No grants");

    let own = format!("origin: http://{}", console.address);
    assert_eq!(status(&console.ask(&route, &[&cookie, &own], form)), "303");
    Ran::of(&mut with_store("log")).expect(0, "to agent:a");
    for page in ["activity?actor=agent:a", "overview", "grants"] {
        let shown = console.ask(&format!("GET {prefix}{page}"), &[&cookie], "");
        assert!(shown.contains("read on files:/"), "{shown}");
    }
}

#[test]
fn a_forged_post_does_nothing_on_sqlite() {
    only_its_own_pages_can_post(&Project::new(&[]), "");
}

#[test]
#[cfg(feature = "peers")]
fn a_forged_post_does_nothing_on_postgres() {
    let database = xtask::postgres::Cluster::new().unwrap();
    only_its_own_pages_can_post(&Project::new(&[]), &database.url());
}

#[cfg(feature = "confinement")]
fn drafts_are_answered(store: &str) {
    let project = Project::new(&[]);
    let with_store = |line: &str| {
        let mut command = project.command(line);
        command.env("SHAREDOS_STORE", store);
        command
    };
    let run = |line: &str| Ran::of(&mut with_store(line)).expect(0, "");
    run("grant agent:a run shell:/");
    run("grant agent:a @read,@write files:/");
    let console = Console::start(with_store("console --no-open"));
    let (prefix, cookie) = console.enter();
    let page = || console.ask(&format!("GET {prefix}requests"), &[&cookie], "");
    let card_of = |content: &str| {
        run(&format!("run --as agent:a -- sh -c \"printf '{content}' > mise.toml\""));
        page()
    };
    let answer = |verb: &str, card: &str| {
        let shown = card.split_once("id=\"request-").unwrap().1.split_once('"').unwrap().0;
        let own = format!("origin: http://{}", console.address);
        console.ask(&format!("POST {prefix}{verb}"), &[&cookie, &own], &format!("shown={shown}"));
        page()
    };

    let card = card_of("<b>shown");
    assert!(card.contains("&lt;b&gt;shown") && card.contains("action=\"approve\""), "{card}");
    let binary = card_of(r"\377");
    assert!(binary.contains("cannot be shown") && !binary.contains("action=\"approve\""));
    let rest = answer("approve", &card);
    assert_eq!(project.text("mise.toml"), "<b>shown");
    assert!(answer("reject", &rest).contains("No request is waiting"));
    assert_eq!(run("run --as agent:a -- cat mise.toml").out, "<b>shown");

    assert!(card_of("again").contains("again"));
    run("revoke --actor agent:a");
    assert!(page().contains("No request is waiting"));
}

#[test]
#[cfg(feature = "confinement")]
fn a_draft_is_called_one_and_its_name_is_no_command() {
    let project = Project::new(&[]);
    project.run("grant agent:a run shell:/").expect(0, "");
    project.run("grant agent:a @read,@write files:/").expect(0, "");
    project.put(".github/workflows/ci.yml", "");
    project.put("draft.sh", "echo > '.github/workflows/now run `this`'");
    project.run("run --as agent:a -- sh draft.sh").expect(0, "");
    let console = Console::start(project.command("console --no-open"));
    let (prefix, cookie) = console.enter();
    let get = |page: &str| console.ask(&format!("GET {prefix}{page}"), &[&cookie], "");
    let between = |text: &str, start: &str, end: char| {
        text.split_once(start).unwrap().1.split_once(end).unwrap().0.trim().to_owned()
    };

    let sequence = between(&get("activity?tool=shell.run"), "sequence=", '"');
    let entry = get(&format!("entry?sequence={sequence}"));
    assert!(entry.contains("It only made drafts") && !entry.contains("expired"), "{entry}");

    let shown = format!("shown={}", between(&get("requests"), "id=\"request-", '"'));
    let own = format!("origin: http://{}", console.address);
    let answer = console.ask(&format!("POST {prefix}approve"), &[&cookie, &own], &shown);
    let notice = get(&between(&answer, "location: ", '\n'));
    assert!(notice.contains("<code>sharedos undo "), "{notice}");
    assert!(notice.contains(r"now run \u{60}this\u{60}"), "{notice}");
}

#[test]
#[cfg(feature = "confinement")]
fn drafts_are_answered_on_sqlite() {
    drafts_are_answered("");
}

#[test]
#[cfg(all(feature = "confinement", feature = "peers"))]
fn drafts_are_answered_on_postgres() {
    drafts_are_answered(&xtask::postgres::Cluster::new().unwrap().url());
}

#[test]
fn it_listens_on_loopback_alone() {
    Project::new(&[]).run("console --no-open --listen 0.0.0.0:0").expect(2, "loopback alone");
}

/// Runs the jobs in `tests/peers/console/SCRIPT`, whose last one checks that no script failed.
#[cfg(feature = "peers")]
pub(crate) fn in_chromium(script: &str, store: &str) {
    let project = Project::empty();
    let mut node = project.program("node");
    node.arg(crate::peers::script(&format!("console/{script}")));
    node.env("SHAREDOS", BINARY).env("PEERS", crate::peers::installed(""));
    node.env("SHAREDOS_STORE", store);
    if cfg!(feature = "confinement") {
        node.env("CONFINES", "1");
    }
    let ran = Ran::of(&mut node);
    assert!(ran.status == 0 && ran.out.contains("no script failed"), "{}{}", ran.out, ran.err);
}

#[test]
#[cfg(feature = "peers")]
fn each_page_does_its_job_in_chromium() {
    in_chromium("jobs.mjs", "");
}

#[test]
#[cfg(feature = "peers")]
fn each_page_does_its_job_in_chromium_on_postgres() {
    in_chromium("jobs.mjs", &xtask::postgres::Cluster::new().unwrap().url());
}

#[test]
#[cfg(feature = "peers")]
fn open_pages_stay_true_in_chromium() {
    in_chromium("open_pages.mjs", "");
}
