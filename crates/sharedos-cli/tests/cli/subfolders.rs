//! Which configuration the command finds from a subfolder.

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
