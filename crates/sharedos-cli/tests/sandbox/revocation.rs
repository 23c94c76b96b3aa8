//! Authority that ends reaches what a process already has open.

use std::net::TcpListener;

use xtask::eventually;

use crate::client::Client;
use crate::project::*;
use crate::shell::*;

/// A confined program with two descriptors open, and a connection to a server of the test's.
struct Holder {
    program: Dialogue,
    project: Project,
    /// The ids of its grants.
    files: String,
    network: String,
}

fn grant(project: &Project, what: &str) -> String {
    project.json(&format!("grant agent:a {what}"))["id"].as_str().unwrap().to_owned()
}

impl Holder {
    fn start() -> Self {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port().to_string();
        std::thread::spawn(move || {
            let (connection, _) = server.accept()?;
            std::io::copy(&mut &connection, &mut &connection)
        });

        let project = Project::new(&["run shell:/"]);
        let files = grant(&project, "@read,@write files:/");
        let network = grant(&project, &format!("connect net:/localhost/{port}"));
        let words = ["python3", "-I", "-c", include_str!("programs/hold.py"), &port];
        let program = Dialogue::start(confined(&project, &words));
        let holder = Self { program, project, files, network };
        assert_eq!(holder.what_works(), "read write create talk");
        holder
    }

    fn what_works(&self) -> String {
        self.program.say("");
        self.program.hear()
    }

    /// Asks what works, and says whether the program is held up in finding out.
    fn is_paused(&self) -> bool {
        self.program.say("");
        self.program.stays_silent()
    }
}

#[test]
fn revoking_the_files_stops_open_descriptors_and_leaves_the_connection() {
    let holder = Holder::start();
    holder.project.ok(&format!("revoke {}", holder.files));
    eventually!(holder.what_works() == "talk");

    let written = holder.project.text("log");
    assert_eq!(holder.what_works(), "talk");
    assert_eq!(holder.project.text("log"), written);
}

#[test]
fn revoking_the_network_closes_the_connection_and_leaves_the_descriptors() {
    let holder = Holder::start();
    holder.project.ok(&format!("revoke {}", holder.network));
    eventually!(holder.what_works() == "read write create");
}

#[test]
fn a_program_is_paused_while_the_grants_cannot_be_loaded() {
    let holder = Holder::start();
    // Grants are read again only when the revision has changed.
    let store = rusqlite::Connection::open(holder.project.store()).unwrap();
    store
        .execute_batch("ALTER TABLE grants RENAME TO lost; UPDATE state SET revision = 1")
        .unwrap();
    eventually!(holder.is_paused());

    store.execute_batch("ALTER TABLE lost RENAME TO grants").unwrap();
    assert_eq!(holder.program.hear(), "read write create talk");
}

#[test]
fn a_program_is_paused_while_the_record_cannot_be_written() {
    let holder = Holder::start();
    holder.project.tamper(
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'disk full'); END",
    );
    eventually!(holder.is_paused());

    holder.project.tamper("DROP TRIGGER full");
    assert_eq!(holder.program.hear(), "read write create talk");
}

#[test]
fn a_view_that_is_kept_between_commands_keeps_no_old_file_or_right() {
    let project = Project::new(&["run shell:/", "@read files:/docs"]);
    project.put("docs/guide", "guide\n");
    let files = grant(&project, "@read files:/");
    let mut client = Client::new(&project);
    let mut read = || {
        let result = client.call("shell_run", json!({ "command": "cat README.md docs/guide" }));
        result["structuredContent"]["stdout"].clone()
    };
    assert_eq!(read(), "hello\nguide\n");
    project.put("README.md", "HELLO\n");
    assert_eq!(read(), "HELLO\nguide\n");
    project.ok(&format!("revoke {files}"));
    assert_eq!(read(), "guide\n");
}

#[test]
fn losing_a_direct_folder_ends_the_process() {
    let project = Project::new(&["run shell:/", "@read files:/"]);
    project.configure("[sandbox]\ndirect = ['target']").expect(0, "Trusted");
    let writing = grant(&project, "@write files:/target");
    let mut shell = Shell::start(&project);
    shell.ok("echo built > target/.env");
    shell.refused("echo built > elsewhere");
    assert_eq!(project.text("target/.env"), "built\n");

    project.ok(&format!("revoke {writing}"));
    assert_eq!(shell.0.exit_code(), Some(137));
    Shell::start(&project).refused("cat target/.env");
}

#[test]
fn a_trusted_change_of_settings_stops_a_process_only_if_it_takes_something_away() {
    let project = Project::new(CODER);
    project.put("marker", "");
    project.configure("[sandbox]\ndirect = ['target']").expect(0, "Trusted");
    let shell = Shell::start(&project);

    // The rule shows when the process has met the change.
    let rule = "[[deny]]\nname = 'marker'\nresources = ['files:/marker']";
    project.configure(&format!("pass_env = ['EDITOR']\n{rule}")).expect(0, "Trusted");
    eventually!(shell.run("cat marker").status != 0);
    assert_eq!(shell.ok("cp README.md target; cat target/README.md"), "hello\n");

    project.put("sharedos.toml", project.text("sharedos.toml").replace("['target']", "[]"));
    project.ok("trust --yes");
    eventually!({
        shell.0.say("cat README.md");
        shell.0.stays_silent()
    });
}

/// This takes the minute for which an outage is waited out.
#[test]
fn a_process_that_a_long_outage_ends_is_not_told_that_a_grant_ended() {
    let project = Project::new(CODER);
    project.configure("[sandbox]\ndirect = ['target']").expect(0, "Trusted");
    let mut command = confined(&project, &["sh"]);
    command.stderr(fs::File::create(project.path("../stderr")).unwrap());
    let mut shell = Shell::of(command);

    project.put("sharedos.toml", project.text("sharedos.toml") + "pass_env = ['EDITOR']");
    assert_eq!(shell.0.exit_code(), Some(137));
    let said = project.text("../stderr");
    assert!(said.contains("unavailable for a minute") && !said.contains("has ended"), "{said}");
}
