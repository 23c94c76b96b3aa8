//! The manual's terminal sessions, run as they are written.

use regex::Regex;

use crate::project::*;

pub(crate) fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/../../{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub(crate) fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// Each line that a page shows must be printed, in order. `…` stands for any text, and ids, times
/// and the owner's name differ from run to run.
pub(crate) fn follow(project: &Project, page: &str, prepare: impl Fn(&str) -> String) {
    let varying = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{8,}\b|human:[\w-]+").unwrap();
    let steady = |line: &str| {
        varying.replace_all(line, "_").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let sessions = format!("\n{}", blocks(page, "console").concat());
    assert!(sessions.contains("$ "));
    for step in sessions.split("\n$ ").skip(1) {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let mut shell = project.program("sh");
        shell.args(["-c", &format!("exec 2>&1; {}", prepare(command))]);
        // `connect` reads the settings of the clients in the home folder.
        if command.contains("sharedos connect") {
            shell.env("HOME", project.path("../home"));
        }
        let ran = Ran::of(&mut shell);
        assert!(
            ran.status == 0 || shown.contains("denied") || shown.contains("error:"),
            "{command}: {ran:#?}"
        );
        let mut printed = ran.out.lines().map(steady);
        for line in shown.lines().filter(|line| !["", "…"].contains(&line.trim())) {
            let pattern =
                Regex::new(&format!("^{}$", regex::escape(&steady(line)).replace('…', ".*")))
                    .unwrap();
            assert!(
                printed.any(|line| pattern.is_match(&line)),
                "{command}\nshould print\n{line}\nbut printed\n{}",
                ran.out
            );
        }
    }
}

#[cfg(any(feature = "peers", feature = "confinement"))]
/// The pages call the request that is waiting `3fa9`, and the grant that can be passed on `7c1e`.
fn follow_with_requests(project: &Project, page: &str) {
    follow(project, page, |command| {
        if command.contains("3fa9") {
            command.replace("3fa9", &project.pending()[..4])
        } else if command.contains("7c1e") {
            command.replace("7c1e", &delegable_grant(project))
        } else {
            command.to_owned()
        }
    });
}

#[cfg(any(feature = "peers", feature = "confinement"))]
fn delegable_grant(project: &Project) -> String {
    let grants = project.json("grants");
    let is_delegable = |grant: &&Value| grant["constraints"]["delegationDepth"] == 1;
    let grant = grants.as_array().unwrap().iter().find(is_delegable).unwrap();
    grant["id"].as_str().unwrap().to_owned()
}

#[test]
#[cfg(feature = "confinement")]
fn the_first_ten_minutes() {
    follow_with_requests(&Project::empty(), &page("docs/getting-started.md"));
}

#[test]
#[cfg(feature = "confinement")]
fn connecting_a_client_and_the_readmes_first_screen() {
    follow(
        &Project::empty(),
        &(page("docs/guides/clients.md") + &page("README.md")),
        str::to_owned,
    );
}

#[test]
#[cfg(feature = "confinement")]
fn review_and_undo() {
    let (project, page) = (Project::empty(), page("docs/guides/undo.md"));
    follow(&project, &page, str::to_owned);
    project.configure(&blocks(&page, "toml").concat()).expect(0, "");
}

#[test]
#[cfg(feature = "confinement")]
fn drafts() {
    follow_with_requests(&Project::empty(), &page("docs/guides/drafts.md"));
}

#[test]
fn the_network_and_secrets() {
    for page in ["docs/guides/network.md", "docs/guides/secrets.md"].map(page) {
        let project = Project::new(&[]);
        follow(&project, &page, str::to_owned);
        project
            .put("sharedos.toml", project.text("sharedos.toml") + &blocks(&page, "toml").concat());
        project.ok("trust --yes --allow tracker");
    }
}

#[cfg(all(target_os = "linux", feature = "confinement"))]
#[test]
fn fetching_and_pushing() {
    let (project, page) = (Project::empty(), page("docs/guides/remotes.md"));
    follow(&project, &page, str::to_owned);
    project.put("sharedos.toml", project.text("sharedos.toml") + &blocks(&page, "toml").concat());
    project.ok("trust --yes --allow upstream");
}

/// Follows a page that adds its TOML to a new project, and has a server called `work-server`.
#[cfg(feature = "peers")]
fn follow_with_work_server(name: &str) {
    let project = Project::new(&[]);
    let page = page(name);
    let script = crate::peers::script("work.py");
    let server = format!("command = 'python3'\nargs = ['{script}']\nsandbox = false");
    let added = blocks(&page, "toml").concat().replace("command = \"work-server\"", &server);
    project.put("sharedos.toml", format!("{}\n{added}", project.text("sharedos.toml")));
    follow_with_requests(&project, &page);
}

#[test]
#[cfg(feature = "peers")]
fn limits_and_approvals() {
    follow_with_work_server("docs/guides/limits-and-approvals.md");
}

#[test]
#[cfg(feature = "peers")]
fn labels() {
    follow_with_work_server("docs/guides/labels.md");
}

#[test]
#[cfg(feature = "peers")]
fn views() {
    follow_with_work_server("docs/guides/views.md");
}

#[test]
fn the_reference_names_every_command_and_option_and_its_configuration_is_sound() {
    let (project, reference) = (Project::empty(), page("docs/reference/command-line.md"));
    let options = Regex::new(r"--[a-z-]+").unwrap();
    let help = project.ok("--help");
    let commands = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .map_while(|line| line.split_whitespace().next());
    for command in commands.filter(|command| *command != "help") {
        assert!(reference.contains(&format!("`{command}")), "{command}");
        for option in options.find_iter(&project.ok(&format!("{command} --help"))) {
            assert!(reference.contains(option.as_str()), "{command} {option:?}");
        }
    }
    project.put("sharedos.toml", blocks(&page("docs/reference/configuration.md"), "toml").concat());
    project.ok("trust --yes");
}
