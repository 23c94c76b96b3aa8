//! What `grants --import` says of the output of `grants --json`.

use crate::project::*;

fn import(grants: &Value) -> Ran {
    let project = Project::new(&[]);
    project.put("grants.json", grants.to_string());
    project.run("grants --import grants.json")
}

#[test]
fn an_import_tells_how_each_grant_stands() {
    let project = Project::new(&["read files:/ --uses 2"]);
    let read = || project.call("files.read", json!({ "path": "README.md" })).expect(0, "hello");
    read();
    let mut grants = project.json("grants");
    import(&grants).expect(0, "Granted").expect(0, "to agent:a, 1 use:");
    grants[0]["revokedAt"] = json!("2999-06-01T00:00:00Z");
    import(&grants).expect(0, "until 2999");
    grants[0]["capabilities"][0]["actions"] = json!(["raed"]);
    import(&grants).expect(2, "nothing was imported");

    read();
    assert!(
        !import(&project.json("grants --all")).expect(0, "no use left").out.contains("Granted")
    );
    project.run("revoke --actor agent:a").expect(0, "Revoked");
    let revoked = project.json("grants --all");
    assert!(!import(&revoked).expect(0, "was revoked").out.contains("Granted"));
    project
        .run(&format!("revoke {}", revoked[0]["id"].as_str().unwrap()))
        .expect(0, "revoked already");
}
