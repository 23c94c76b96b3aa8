//! `grants --json`, and then `grants --import` somewhere else.

use crate::project::*;

/// A project in which `agent:lead` holds a grant with these options, and `agent:a` a child of it.
fn family(options: &str) -> (Project, String) {
    let project = Project::new(&[]);
    let parent = project.json(&format!("grant agent:lead read files:/ --delegable 1 {options}"));
    let parent = parent["id"].as_str().unwrap().to_owned();
    project.ok(&format!("grant agent:a read files:/ --from {parent}"));
    (project, parent)
}

const AS_LEAD: &str = r#"call --as agent:lead files.read '{"path":"README.md"}'"#;
const AS_CHILD: &str = r#"call --as agent:a --via agent:lead files.read '{"path":"README.md"}'"#;

fn import(project: &Project, grants: &Value) -> Ran {
    project.put("grants.json", grants.to_string());
    project.run("grants --import grants.json")
}

#[test]
fn spent_uses_stay_spent() {
    let (project, parent) = family("--uses 3");
    project.ok(AS_LEAD);
    project.ok(AS_CHILD);
    let second = Project::new(&[]);
    import(&second, &project.json("grants")).expect(0, "to agent:a, 1 use,");
    second.ok(AS_CHILD);
    second.run(AS_LEAD).expect(3, "");
    second.run(&format!("grant agent:b read files:/ --from {parent}")).expect(3, "no use left");

    let third = Project::new(&[]);
    let said = import(&third, &second.json("grants --all")).expect(0, "no use left").out;
    assert!(!said.contains("Granted"), "{said}");
    third.run(AS_LEAD).expect(3, "");
    third.run(AS_CHILD).expect(3, "");
}

#[test]
fn a_revoked_grant_stays_revoked_whatever_its_date_and_a_scheduled_end_waits() {
    let (project, parent) = family("");
    let mut scheduled = project.json("grants");
    project.ok(&format!("revoke {parent}"));
    let mut revoked = project.json("grants --all");
    for grants in [&mut scheduled, &mut revoked] {
        grants[0]["revokedAt"] = json!("2999-06-01T00:00:00Z");
    }

    let other = Project::new(&[]);
    let said = import(&other, &revoked).expect(0, "was revoked").out;
    assert!(!said.contains("Granted"), "{said}");
    other.run(AS_LEAD).expect(3, "");
    other.run(AS_CHILD).expect(3, "");

    let other = Project::new(&[]);
    import(&other, &scheduled).expect(0, "until 2999");
    other.ok(AS_CHILD);
    other.run("revoke --actor agent:lead").expect(0, "Revoked");
    other.run(AS_CHILD).expect(3, "");
}

#[test]
fn a_grant_that_could_allow_nothing_stops_the_whole_import() {
    let (project, parent) = family("--for 1h");
    let exported = project.json("grants");
    let stranger = project.json("grant human:stranger read files:/")["subject"].clone();
    let other = Project::new(&[]);
    for (pointer, value, cause) in [
        ("/0/issuer", stranger.clone(), "not the owner"),
        ("/1/capabilities/0/resource/owner", stranger.clone(), "set `owner`"),
        ("/1/issuer", stranger, "does not support"),
        ("/1/parentGrantId", json!("gone"), "neither in the file nor in this store"),
        ("/1/capabilities/0/actions", json!(["delete"]), "does not support"),
        ("/1/constraints", json!({}), "does not support"),
        ("/0/constraints/delegationDepth", json!(0), "does not support"),
    ] {
        let mut grants = exported.clone();
        *grants.pointer_mut(pointer).unwrap() = value;
        import(&other, &grants).expect(2, cause);
    }
    for (left, cause) in [(json!(-1), "whole number"), (json!(1), "give it a maxUses")] {
        let mut grants = exported.clone();
        grants[1]["metadata"] = json!({ "usesLeft": left });
        import(&other, &grants).expect(2, cause);
    }
    assert_eq!(other.json("grants --all"), json!([]));

    // A parent in the store serves too, for as long as it holds.
    import(&other, &json!([exported[0]])).expect(0, "Granted");
    import(&other, &json!([exported[1]])).expect(0, "Granted");
    other.ok(AS_CHILD);
    other.ok(&format!("revoke {parent}"));
    let mut late = exported[1].clone();
    late["id"] = json!("late");
    import(&other, &json!([late])).expect(2, "does not support");
}
