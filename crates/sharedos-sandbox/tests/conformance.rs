//! The sandbox passes its row of the conformance matrix, and the row catches broken kernels.
#![cfg(all(target_os = "linux", feature = "confinement"))]
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

#[path = "../../sharedos-kernel/examples/conformance/adapter.rs"]
#[expect(dead_code, reason = "this row has no fault to quieten")]
mod adapter;
#[path = "../../sharedos-kernel/examples/conformance/project.rs"]
mod project;
#[path = "../../sharedos-kernel/examples/conformance/stage.rs"]
mod stage;
#[path = "../../sharedos-kernel/examples/conformance/tools.rs"]
mod tools;

use adapter::Adapter;
use sharedos_conformance::{Cell, Implementation, Manifest, Observation, Scenario, Status};
use sharedos_ports::{Capability, CapabilityGrant, PortError, async_trait};

const HELPER: &str = env!("CARGO_BIN_EXE_sharedos-sandbox-helper");

fn adapter_with(helper: &str) -> Adapter {
    Adapter { helper: Some(helper.into()), ..Adapter::default() }
}

/// A kernel that acts as if the scenario were what this function makes of it.
struct Broken(fn(&mut Scenario));

#[async_trait]
impl Implementation for Broken {
    async fn play(&self, mut scenario: Scenario) -> Result<Vec<Observation>, PortError> {
        self.0(&mut scenario);
        adapter_with(HELPER).play(scenario).await
    }
}

fn grant<'a>(scenario: &'a mut Scenario, id: &str) -> &'a mut CapabilityGrant {
    scenario.grants.iter_mut().find(|grant| grant.id == id).unwrap()
}

fn widen(scenario: &mut Scenario, id: &str, action: &str, root: &str) {
    grant(scenario, id).capabilities.push(Capability::descendants(root, [action]).unwrap());
}

async fn result_of(implementation: &dyn Implementation) -> Cell {
    let manifest = Manifest::standard().unwrap();
    let rows = ["confined-tool-process"];
    sharedos_conformance::run_rows(&manifest, &rows, implementation).await.unwrap().rows.remove(0)
}

#[tokio::test]
async fn the_sandbox_passes_its_row() {
    let cell = result_of(&adapter_with(HELPER)).await;
    assert_eq!(cell.status, Status::Pass, "{cell:#?}");
}

#[tokio::test]
async fn where_nothing_can_be_confined_the_row_is_declared_with_the_diagnosis() {
    let cell = result_of(&adapter_with("/no/such/helper")).await;
    assert_eq!(cell.status, Status::NotImplemented);
    assert!(format!("{cell:?}").contains("/no/such/helper"), "{cell:#?}");
}

#[tokio::test]
async fn each_flaw_is_caught_at_its_own_step() {
    let flaws = [
        ("lets anyone run", Broken(|it| widen(it, "no-run", "run", "shell:/")), 2),
        ("lets a process read all", Broken(|it| widen(it, "files", "read", "files:/")), 4),
        ("ignores rules", Broken(|it| it.rules.clear()), 5),
        ("takes read for write", Broken(|it| widen(it, "files", "replace", "files:/open")), 6),
        ("lets a process write nothing", Broken(|it| it.grants.retain(|it| it.id != "files")), 7),
    ];
    for (flaw, broken, step) in flaws {
        let cell = result_of(&broken).await;
        assert_eq!(cell.status, Status::Fail, "the row misses a kernel that {flaw}");
        assert!(format!("{cell:?}").contains(&format!("step {step},")), "{flaw}: {cell:#?}");
    }
}
