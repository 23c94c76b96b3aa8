//! The `[undo]` table, and the action `discard`.

use crate::project::*;

fn with_little_space(grant: &str) -> Project {
    let project = Project::new(&[grant]);
    project.configure("[undo]\nspace = ' 1 mib '").expect(0, "");
    for name in ["large", "larger"] {
        project.put(name, vec![b'x'; 2 << 20]);
    }
    project
}

fn delete(project: &Project, path: &str) -> Ran {
    project.call("files.delete", json!({ "path": path }))
}

#[test]
fn neither_the_group_nor_the_star_lets_a_tool_destroy_what_cannot_be_kept() {
    for grant in ["@write files:/", "* files:/"] {
        let project = with_little_space(grant);
        delete(&project, "README.md").expect(0, "");
        delete(&project, "large").expect(1, "not_kept");
        assert!(project.path("large").exists());
        assert!(project.ok("audit --denied --json").contains("discard"));
    }
}

#[test]
fn a_grant_of_discard_does_and_pays_for_it() {
    let project = with_little_space("@write files:/");
    project.ok("grant agent:a discard files:/ --uses 1");
    delete(&project, "README.md").expect(0, "");
    delete(&project, "large").expect(0, "");
    delete(&project, "larger").expect(1, "not_kept");
}

#[test]
fn nothing_is_kept_where_it_is_skipped_or_while_undo_is_off() {
    for table in ["skip = ['files:/data']", "keep = '0s'"] {
        let project = Project::new(&["@write files:/"]);
        project.configure(&format!("[undo]\nspace = '1MiB'\n{table}")).expect(0, "");
        project.put("data/large", vec![b'x'; 2 << 20]);
        delete(&project, "data/large").expect(0, "");
    }
}

#[test]
fn a_journal_under_the_root_is_out_of_an_agents_reach() {
    let project = Project::new(&["@read,@write files:/"]);
    project.configure("[undo]\nfolder = 'kept'").expect(0, "");
    delete(&project, "README.md").expect(0, "");
    assert!(project.path("kept/order").exists());
    project.call("files.read", json!({ "path": "kept/order" })).expect(3, "");
}

#[test]
fn a_mistake_in_the_table_is_named() {
    for (line, remedy) in [
        ("keep = '14'", "such as 14d"),
        ("space = '2'", "such as 500MiB"),
        ("space = 'plenty'", "such as 500MiB"),
        ("skip = ['@cache']", "in `skip`"),
        ("skip = ['net:/build']", "files:/build"),
        ("folder = '~/journal'", "whole path"),
    ] {
        Project::new(&[]).configure(&format!("[undo]\n{line}")).expect(2, remedy);
    }
}
