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
fn no_spelling_revives_a_grant_or_refills_it() {
    let project = Project::empty();
    project.put("other", "more");
    let first = "[[grant]]\nto = 'agent:a'\nactions = 'read,stat'\n\
        resources = 'files:/README.md'\nuses = 1\nfor = '1h'\n";
    let respelled = "[[grant]]\nfor = '60m'\nuses = 1\nexact = false\nto = [' agent:a']\n\
        actions = ['stat', 'read']\nresources = ['files:/other', 'files:./README.md/']\n";
    trust(&project, first);
    read(&project, "README.md").expect(0, "hello");
    trust(&project, respelled).expect(0, "files:/README.md is spent");
    read(&project, "README.md").expect(3, "");
    read(&project, "other").expect(0, "more");

    trust(&project, READ);
    project.ok("revoke --actor agent:a");
    trust(&project, &format!("actor = 'agent:a'\n{READ}{READ}")).expect(0, "was revoked");
    read(&project, "README.md").expect(3, "");

    trust(&project, &format!("{READ}until = 2020-01-01T00:00:00Z")).expect(0, "has expired");
    read(&project, "README.md").expect(3, "");
    trust(&project, &format!("{READ}until = '2999-01-01T00:00:00Z'"));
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
fn a_mistake_names_its_line_and_issues_nothing() {
    let project = Project::empty();
    trust(&project, "");
    for (table, complaint) in [
        (READ.replace("agent:a", "a"), "line 7: "),
        (READ.replace("@read", "raed"), "line 6: on files:/"),
        (READ.replace("'files:/'", "[]"), "line 9: the list is empty"),
        (READ.replace("'files:/'", "3"), "line 9: write a string"),
        (READ.replace("files:/", "files:/*.rs"), "line 6: a grant takes no pattern"),
        (format!("{READ}use = 1"), "the nearest is `uses`"),
        (format!("{READ}for = 'soon'"), "line 10: write a length"),
        (format!("{READ}per = '1d'"), "line 6: `per` needs"),
        (format!("{READ}waive = 'none'"), "line 6: "),
        (format!("{READ}from = 'ffff'"), "line 6: "),
    ] {
        write(&project, &format!("{READ}{table}"));
        project.run("trust --yes").expect(2, complaint);
        assert_eq!(project.json("grants --all"), json!([]));
    }
}

#[test]
fn configurations_on_one_store_keep_their_own_grants() {
    let project = Project::empty();
    let start = "store = 'shared.db'\nfiles.root = '../project'\n";
    project.put("../etc/one.toml", format!("{start}{READ}"));
    project.put("../etc/two.toml", start);
    let check = "check read files:/README.md --as agent:a --config ../etc/one.toml";
    project.run(check).expect(3, "");
    project.ok("trust --yes --config ../etc/one.toml");
    project.ok(check);

    for tables in ["", READ, ""] {
        project.put("../etc/two.toml", format!("{start}{tables}"));
        project.ok("trust --yes --config ../etc/two.toml");
        project.ok(check);
    }

    // One that is moved is still the same one.
    fs::rename(project.path("../etc/one.toml"), project.path("../etc/moved.toml")).unwrap();
    assert_eq!(project.json("trust --yes --config ../etc/moved.toml")["issued"], json!([]));
    project.put("../etc/moved.toml", start);
    project.run("trust --yes --config ../etc/moved.toml").expect(0, "Revoked");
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
