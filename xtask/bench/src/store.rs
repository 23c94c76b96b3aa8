//! The kernel on SQLite.

use std::time::{Duration, Instant};

use serde_json::json;
use sharedos_kernel::Kernel;
use sharedos_ports::*;
use sharedos_store::sql::{Operator, Store};
use tempfile::TempDir;

use crate::report::Target::{AtLeast, AtMost};
use crate::report::{ROUNDS, Report};
use crate::workload::{context, folder, grants, tool};
use crate::{Result, scratch};

/// A kernel on `store`, in which it is given `count` grants.
pub async fn kernel_on(store: &Store, count: usize) -> Result<Kernel> {
    let AccessContext { namespace_id, owner, .. } = context()?;
    store
        .issue(grants(count)?, &Operator { login: "bench".to_owned(), namespace_id, owner })
        .await?;
    Ok(Kernel::builder(store.clone(), store.clone()).tools([tool()?]).build()?)
}

async fn open(count: usize) -> Result<(Kernel, Store, TempDir)> {
    let folder = scratch()?;
    let store = Store::sqlite(folder.path().join("state.db")).await?;
    Ok((kernel_on(&store, count).await?, store, folder))
}

/// One turn, with one allowed call in it.
pub async fn call(kernel: &Kernel) -> Result {
    let turn = kernel.open_turn(context()?).await;
    turn.call(ToolName::literal("docs.read"), json!({ "path": format!("{}/src/a.rs", folder(0)) }))
        .await
        .outcome
        .into_result()?;
    Ok(())
}

pub async fn measure(report: &mut Report) -> Result {
    let mut reopening = Vec::new();
    for count in [16, 4096].repeat(ROUNDS) {
        let ((kernel, _store, _folder), context) = (open(count).await?, context()?);
        let pass = async || Ok(kernel.open_turn(context.clone()).await.authority().map(drop)?);
        reopening.push(
            report.time(format!("Reopening a turn in SQLite, {count} grants"), 1, pass).await?,
        );
    }
    let reopening = reopening.split_off(reopening.len() - 2);
    report.ratio("reopen_growth", reopening[1] / reopening[0], AtMost(1.5));

    let ((kernel, _store, _folder), mut rates) = (open(256).await?, Vec::new());
    for callers in [1, 64] {
        let (began, mut tasks) = (Instant::now(), tokio::task::JoinSet::new());
        for kernel in vec![kernel.clone(); callers] {
            tasks.spawn(async move {
                let mut calls = 0;
                while began.elapsed() < Duration::from_secs(3) {
                    calls += call(&kernel).await.map(|()| 1)?;
                }
                Ok(calls)
            });
        }
        let calls = tasks.join_all().await.into_iter().sum::<Result<u32>>()?;
        rates.push(report.figure(
            format!("Durable calls, {callers} at a time"),
            f64::from(calls) / began.elapsed().as_secs_f64(),
            "a second",
        ));
    }
    report.ratio("group_commit", rates[1] / rates[0], AtLeast(10.0));
    Ok(())
}
