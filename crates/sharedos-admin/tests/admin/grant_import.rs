//! Exporting grants, and importing them somewhere else.

use std::time::Duration;

use serde_json::{Value, json};
use sharedos_admin::{ErrorKind, GrantRecord, Result, Tenant};
use sharedos_ports::{CapabilityGrant, Timestamp};

use crate::fixture::{Fixture, reading};

async fn export(tenant: &Tenant) -> Value {
    tenant.grants().await.unwrap().iter().map(|it| json!(it.exported().unwrap())).collect()
}

async fn import(tenant: &Tenant, grants: &Value) -> Result<Vec<GrantRecord>> {
    let grants: Vec<CapabilityGrant> = serde_json::from_str(&grants.to_string()).unwrap();
    tenant.import(&grants, |_| Ok(())).await
}

async fn assert_refused(tenant: &Tenant, grants: &Value, cause: &str) {
    let error = import(tenant, grants).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn spent_uses_stay_spent() {
    let (first, parent) = Fixture::with_a_family(|it| it.max_uses = 3.try_into().ok()).await;
    assert!(first.lead_can_read().await && first.child_can_read().await);
    let second = Fixture::new().await;
    assert_eq!(import(&second, &export(&first).await).await.unwrap()[1].uses_left, Some(1));
    assert!(second.child_can_read().await);
    assert!(!second.lead_can_read().await);
    let error = second.grant(reading("agent:b", Some(&parent))).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Denied && error.to_string().contains("no use left"),
        "{error}"
    );

    let third = Fixture::new().await;
    let records = import(&third, &export(&second).await).await.unwrap();
    assert!(records.iter().all(|record| record.spent_for_good));
    assert!(!third.lead_can_read().await && !third.child_can_read().await);
}

#[tokio::test]
async fn a_revoked_grant_stays_revoked_whatever_its_date_and_a_scheduled_end_waits() {
    let (tenant, parent) = Fixture::with_a_family(|_| {}).await;
    let mut scheduled = export(&tenant).await;
    tenant.revoke(parent.id.as_str()).await.unwrap();
    let mut revoked = export(&tenant).await;
    for grants in [&mut scheduled, &mut revoked] {
        grants[0]["revokedAt"] = json!("2999-06-01T00:00:00Z");
    }

    let other = Fixture::new().await;
    assert!(import(&other, &revoked).await.unwrap().iter().all(|record| record.revoked));
    assert!(!other.lead_can_read().await && !other.child_can_read().await);

    let other = Fixture::new().await;
    assert!(import(&other, &scheduled).await.unwrap().iter().all(|record| !record.ended));
    assert!(other.child_can_read().await);
    assert_eq!(other.revoke_all_of(&parent.subject).await.unwrap(), [parent.id]);
    assert!(!other.child_can_read().await);
}

#[tokio::test]
async fn a_grant_that_could_allow_nothing_stops_the_whole_import() {
    let in_an_hour = Timestamp::now().saturating_add(Duration::from_hours(1));
    let (tenant, parent) = Fixture::with_a_family(|it| it.expires_at = Some(in_an_hour)).await;
    let exported = export(&tenant).await;
    let stranger = json!(reading("human:stranger", None).subject);
    let other = Fixture::new().await;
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
        assert_refused(&other, &grants, cause).await;
    }
    for (left, cause) in [(json!(-1), "whole number"), (json!(1), "give it a maxUses")] {
        let mut grants = exported.clone();
        grants[1]["metadata"] = json!({ "usesLeft": left });
        assert_refused(&other, &grants, cause).await;
    }
    assert!(other.grants().await.unwrap().is_empty());

    // A parent in the store serves too, for as long as it holds.
    import(&other, &json!([exported[0]])).await.unwrap();
    import(&other, &json!([exported[1]])).await.unwrap();
    assert!(other.child_can_read().await);
    other.revoke(parent.id.as_str()).await.unwrap();
    let mut late = exported[1].clone();
    late["id"] = json!("late");
    assert_refused(&other, &json!([late]), "does not support").await;
}
