//! `[[grant]]` tables, `actor` and the default owner.

use crate::project::*;

const READ: &str = "[[grant]]\nto = 'agent:a'\nactions = '@read'\nresources = 'files:/'\n";

fn write(project: &Project, tables: &str) {
    project.put("sharedos.toml", format!("files.root = '.'\n{tables}"));
}

#[track_caller]
fn trust(project: &Project, tables: &str) -> Ran {
    write(project, tables);
    project.run("trust --yes").expect(0, "")
}

fn read(project: &Project, path: &str) -> Ran {
    project.call("files.read", json!({ "path": path }))
}

#[test]
fn a_table_counts_from_its_trust_until_its_removal_is_trusted() {
    let project = Project::empty();
    trust(&project, "");
    read(&project, "README.md").expect(3, "");
    write(&project, READ);
    project.run("trust").expect(2, "--yes");
    assert_eq!(project.json("grants"), json!([]));

    trust(&project, READ).expect(0, "Granted");
    read(&project, "README.md").expect(0, "hello");
    project.run("grants").expect(0, "standing; ");
    project.run("trust").expect(0, "Nothing has changed");

    project.ok("grant agent:b @read files:/");
    trust(&project, "").expect(0, "Revoked");
    read(&project, "README.md").expect(3, "");
    assert!(!project.run("grants").expect(0, "agent:b").out.contains("standing"));
    let record = project.ok("audit --json --actor agent:a");
    assert!(record.contains("grant.issued") && record.contains("grant.revoked"), "{record}");

    trust(&project, READ).expect(0, "line 2: the grant to agent:a on files:/ was revoked");
    read(&project, "README.md").expect(3, "");
    trust(&project, &format!("{READ}edition = 2"));
    read(&project, "README.md").expect(0, "hello");
}

#[test]
fn the_options_mean_what_those_of_the_command_do() {
    let project = Project::new(&[]);
    let options = "exact = true\nuses = 3\namount = 12.50\nper = '1d'\n\
        waive = 'automation'\npurpose = ['review']\ndelegable = 1\n\
        if_arguments = { required = ['path'] }";
    project.configure(&format!("{READ}{options}")).expect(0, "Granted");
    let by_hand = project.json(
        "grant agent:a grep,list,read,search,stat files:/ --exact --uses 3 --amount 12.5 --per 1d \
         --waive automation --purpose review --delegable 1 \
         --if-arguments '{\"required\": [\"path\"]}'",
    );
    let standing = &project.json("grants")[0];
    assert_ne!(standing["id"], by_hand["id"]);
    for part in ["capabilities", "constraints", "issuer", "subject"] {
        assert_eq!(standing[part], by_hand[part]);
    }
}

#[test]
fn a_removal_is_not_trusted_while_the_store_is_out_of_reach() {
    let project = Project::empty();
    trust(&project, READ);
    write(&project, "");
    let mut trust = project.command("trust --yes");
    let nowhere = format!("postgres:///none?host={}", project.path("").display());
    assert_ne!(Ran::of(trust.env("SHAREDOS_STORE", nowhere)).status, 0);
    read(&project, "README.md").expect(4, "has changed");
}

#[test]
fn the_trusted_actor_is_the_default_of_every_command() {
    let project = Project::empty();
    trust(&project, READ);
    project.run("tools").expect(2, "--as WHO");
    trust(&project, &format!("actor = 'agent:a'\n{READ}"));
    project.run("tools").expect(0, "files.read");
    project.ok("check read files:/README.md");
    project.ok("call files.list '{\"path\": \".\"}'");
    project.run("token create").expect(0, "for agent:a");
    project.run("check read files:/README.md --as agent:b").expect(3, "");

    write(&project, &format!("actor = 'agent:b'\n{READ}"));
    project.run("call files.list '{\"path\": \".\"}'").expect(4, "sharedos trust");
    assert!(!project.ok("audit --json").contains("agent:b"));
}

#[test]
fn the_owner_is_the_login_unless_one_is_named() {
    let project = Project::new(&["@read files:/"]);
    assert!(!project.text("sharedos.toml").contains("human:"));
    let login = Ran::of(project.program("id").arg("-un")).out;
    project.run("grants").expect(0, &format!("human:{}", login.trim()));
    trust(&project, &format!("owner = 'human:ana'\n{READ}"));
    project.run("grants").expect(0, "human:ana");
}
