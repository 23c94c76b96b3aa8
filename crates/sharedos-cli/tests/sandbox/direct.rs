//! A direct folder gives no way to change a file outside it.

use crate::project::*;
use crate::shell::*;

const IS_DIRECT: &str = r#"grep -q " $PWD/target " /proc/self/mounts"#;

fn project_with_a_build() -> Project {
    let project = Project::new(CODER);
    project.configure("[sandbox]\ndirect = ['target']").expect(0, "Trusted");
    project.put("target/debug/deps/app", "built\n");
    fs::hard_link(project.path("target/debug/deps/app"), project.path("target/debug/app")).unwrap();
    project
}

fn run(project: &Project, script: &str) -> Ran {
    Ran::of(&mut confined(project, &["sh", "-c", script]))
}

#[test]
fn links_that_stay_within_it_or_are_symbolic_leave_it_direct() {
    let project = project_with_a_build();
    project.put("../store/file", "");
    fs::hard_link(project.path("../store/file"), project.path("../twin")).unwrap();
    std::os::unix::fs::symlink(project.path("../store"), project.path("target/store")).unwrap();
    let ran = run(&project, &format!("{IS_DIRECT} && echo more >> target/debug/app"));
    assert_eq!(ran.expect(0, "").err, "");
    assert_eq!(project.text("target/debug/deps/app"), "built\nmore\n");
}

#[test]
fn a_hard_link_to_anywhere_else_has_it_served_through_the_view() {
    for elsewhere in ["../store", ".env"] {
        let project = project_with_a_build();
        fs::hard_link(project.path("target/debug/app"), project.path(elsewhere)).unwrap();
        run(&project, IS_DIRECT)
            .expect(1, "files:/target is not direct")
            .expect(1, "app\" has a hard link outside it");
        run(&project, "echo new > target/new; echo more >> target/debug/app").expect(2, "");
        assert_eq!(project.text(elsewhere), "built\n");
        assert_eq!(project.text("target/new"), "new\n");

        fs::remove_file(project.path(elsewhere)).unwrap();
        run(&project, IS_DIRECT).expect(0, "");
    }
}
