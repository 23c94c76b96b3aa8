//! One configuration in subfolders, in other layouts and in linked worktrees.

use crate::project::*;

const READ: &str = r#"call files.read '{"path": "README.md"}' --as agent:a"#;

fn run_in(project: &Project, folder: &str, line: &str) -> Ran {
    Ran::of(project.command(line).current_dir(project.path(folder)))
}

#[test]
fn the_nearest_configuration_counts_and_init_stays_where_it_is() {
    let project = Project::new(&["read files:/"]);
    project.put("src/deep/file", "");
    run_in(&project, "src/deep", READ).expect(0, "hello");

    // One that an agent has left on the way is not trusted, and does not give way to the one above.
    project.put("src/sharedos.toml", "files.root = '..'");
    run_in(&project, "src/deep", READ).expect(4, "src/sharedos.toml is not trusted");

    run_in(&project, "src/deep", "init").expect(0, "src/deep/sharedos.toml");
    run_in(&project, "src/deep", READ).expect(3, "");
}

#[test]
fn comments_and_layout_need_no_new_trust_and_a_value_does() {
    let project = Project::new(&["read files:/"]);
    let text = project.text("sharedos.toml");
    let respelled = text.replace("root = \".\"", "root='.' # here").replace('\n', "\r\n");
    project.put("sharedos.toml", format!("\u{feff}# Ours.\r\n{respelled}"));
    project.run(READ).expect(0, "hello");
    project.run("trust").expect(0, "Nothing has changed");

    project.put(
        "sharedos.toml",
        text.replace("resources = [\"@secrets\"]", "resources = ['files:/x']"),
    );
    project.run(READ).expect(4, "has changed");
}

#[cfg(feature = "peers")]
fn with_a_worktree(tables: &str) -> Project {
    let project = Project::new(&["read files:/"]);
    project.put("server.sh", "exit 0");
    project.configure(tables).expect(0, "");
    let script = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a \
        && git worktree add -q ../linked";
    Ran::of(project.program("sh").args(["-c", script])).expect(0, "");
    project
}

#[test]
#[cfg(feature = "peers")]
fn a_linked_worktree_shares_the_trust_and_the_store_and_has_its_own_root() {
    let project = with_a_worktree("");
    project.put("../linked/README.md", "in the worktree");
    run_in(&project, "../linked", READ).expect(0, "in the worktree");
    project.run("log").expect(0, "files.read");
    project.ok("revoke --actor agent:a");
    run_in(&project, "../linked", READ).expect(3, "");

    let text = project.text("sharedos.toml");
    project.put("../linked/sharedos.toml", format!("actor = 'agent:b'\n{text}"));
    run_in(&project, "../linked", READ).expect(4, "has changed");
    let trusted = run_in(&project, "../linked", "trust --yes").expect(0, "Trusted");
    trusted.expect(0, project.store().to_str().unwrap());
}

#[test]
#[cfg(feature = "peers")]
fn a_worktree_needs_its_own_trust_for_a_program_that_lies_in_it() {
    let project =
        with_a_worktree("[servers.own]\ncommand = 'sh'\nargs = ['server.sh']\nsandbox = false");
    project.run(READ).expect(0, "hello");
    run_in(&project, "../linked", READ).expect(4, "lies in this worktree");
    run_in(&project, "../linked", "trust --yes").expect(0, "");
    run_in(&project, "../linked", READ).expect(0, "hello");
}

#[test]
#[cfg(feature = "peers")]
fn a_folder_that_only_claims_to_be_a_worktree_is_not_trusted() {
    let project = with_a_worktree("");
    for file in [".git", "sharedos.toml", "README.md"] {
        project.put(&format!("../other/{file}"), project.text(&format!("../linked/{file}")));
    }
    run_in(&project, "../other", READ).expect(4, "not trusted yet");
}
