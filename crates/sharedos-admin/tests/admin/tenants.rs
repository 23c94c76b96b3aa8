//! One sink for several tenants.

use serde_json::json;
use sharedos_admin::{Acting, EventFilter, Tenant};
use sharedos_kernel::Kernel;

use crate::fixture::Fixture;

#[tokio::test]
async fn a_flood_of_refusals_in_one_tenant_hides_none_of_anothers() {
    let fixture = Fixture::new().await;
    let quiet = fixture.sibling("quiet".parse().unwrap(), "human:bo".parse().unwrap());
    let kernel = Kernel::builder(fixture.store.clone(), Tenant::clone(&fixture)).build().unwrap();
    let acting = Acting::new("agent:desk".parse().unwrap(), "general".parse().unwrap());
    for (tenant, calls) in [(&*fixture, 2000), (&quiet, 5)] {
        for _ in 0..calls {
            let turn = kernel.open_turn(tenant.bare_context(&acting)).await;
            drop(turn.call("no.tool".parse().unwrap(), json!({})).await);
        }
    }

    let mut filter = EventFilter::default();
    filter.only_denied = true;
    for (tenant, expected) in [(&*fixture, 1500..2000), (&quiet, 5..6)] {
        let (mut events, mut count) = (tenant.events(filter.clone()), 0);
        while events.next().await.unwrap().is_some() {
            count += 1;
        }
        assert!(expected.contains(&count), "{count}");
    }
}
