//! The workload in Cedar's and Tenuo's terms, with all inputs prepared outside the timing.

use std::collections::HashMap;
use std::time::Duration;

use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};
use serde_json::{Value, json};
use tenuo::{ConstraintSet, ConstraintValue, Exact, SigningKey, Subpath, Warrant};

use crate::Result;
use crate::report::Report;
use crate::workload::{self, agree, folder, requests};

/// One policy for each grant.
pub fn cedar_policies(grants: usize) -> String {
    let policy = |n| {
        format!(
            r#"permit(principal == Agent::"scout", action == Action::"read", resource in Folder::"{}")
               when {{ context.purpose == "review" && context.now < 2000 }};"#,
            folder(n)
        )
    };
    (0..grants).map(policy).collect()
}

/// One policy in all. Each file already points at the grant that covers it, so Cedar searches nothing.
const SINGLE: &str = r#"permit(principal, action == Action::"read", resource) when {
    resource has grant && resource.grant.holder == principal
    && resource.grant.purpose == context.purpose && context.now < resource.grant.expires };"#;

/// The time of the faster encoding.
pub async fn cedar(report: &mut Report, grants: usize) -> Result<f64> {
    let (asked, uid) = (requests(grants), |kind: &str, id: &str| json!({ "type": kind, "id": id }));
    let folders = (0..grants).map(|n| {
        let terms = json!({ "holder": { "__entity": uid("Agent", "scout") }, "purpose": "review", "expires": 2000 });
        json!({ "uid": uid("Folder", &folder(n)), "attrs": terms, "parents": [] })
    });
    let files = asked.iter().map(|it| {
        let attrs = if it.allowed { json!({ "grant": { "__entity": uid("Folder", &it.folder) } }) } else { json!({}) };
        json!({ "uid": uid("File", &it.path), "attrs": attrs, "parents": [uid("Folder", &it.folder)] })
    });
    let entities = Entities::from_json_value(Value::from_iter(folders.chain(files)), None)?;
    let request = |it: &workload::Request| -> Result<Request> {
        let [agent, read, file] = [("Agent", "scout"), ("Action", "read"), ("File", &*it.path)]
            .map(|(kind, id)| EntityUid::from_json(uid(kind, id)).map_err(|e| e.to_string()));
        let context = Context::from_json_value(json!({ "purpose": "review", "now": 1000 }), None)?;
        Ok(Request::new(agent?, read?, file?, context, None)?)
    };
    let (prepared, authorizer) =
        (asked.iter().map(request).collect::<Result<Vec<_>>>()?, Authorizer::new());

    let mut best = f64::MAX;
    for (name, text, count) in
        [("a policy for each", &*cedar_policies(grants), 64), ("one policy", SINGLE, asked.len())]
    {
        let policies: PolicySet = text.parse()?;
        let decide = |request| {
            authorizer.is_authorized(request, &policies, &entities).decision() == Decision::Allow
        };
        let pass = async || agree("Cedar", &asked[..count], prepared[..count].iter().map(decide));
        best = best.min(report.time(format!("Cedar, {grants} grants, {name}"), count, pass).await?);
    }
    Ok(best)
}

/// A warrant for each grant. Its caller presents the right one, so Tenuo searches nothing either.
pub async fn tenuo(report: &mut Report, grants: usize) -> Result<f64> {
    let (asked, key) = (requests(grants), SigningKey::generate());
    let warrant = |n| -> Result<(String, Warrant)> {
        let mut constraints = ConstraintSet::new();
        constraints.insert("path", Subpath::new(format!("/{}", folder(n)))?);
        constraints.insert("purpose", Exact::new("review"));
        let warrant = Warrant::builder().capability("read", constraints).holder(key.public_key());
        Ok((folder(n), warrant.ttl(Duration::from_hours(1)).build(&key)?))
    };
    let warrants: HashMap<_, _> = (0..grants).map(warrant).collect::<Result<_>>()?;
    let prepared = asked.chunks(2).flat_map(|pair| {
        pair.iter().map(|it| {
            let arguments = [("path", format!("/{}", it.path)), ("purpose", "review".to_owned())];
            (
                &warrants[&pair[0].folder],
                HashMap::from(
                    arguments.map(|(name, text)| (name.to_owned(), ConstraintValue::String(text))),
                ),
            )
        })
    });
    let (prepared, now) =
        (Vec::from_iter(prepared), std::time::UNIX_EPOCH.elapsed()?.as_secs() as i64);
    let decide = |(warrant, arguments): &(&Warrant, _)| {
        !warrant.is_expired_as_of(now) && warrant.check_constraints("read", arguments).is_ok()
    };
    report
        .time(format!("Tenuo, {grants} grants"), asked.len(), async || {
            agree("Tenuo", &asked, prepared.iter().map(decide))
        })
        .await
}
