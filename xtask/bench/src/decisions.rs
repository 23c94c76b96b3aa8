//! Deciding and calling, in memory.

use std::hint::black_box;
use std::time::Instant;

use serde_json::json;
use sharedos_kernel::{Answer, Delegation, Kernel, KernelBuilder, Process, derive_grant};
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::*;
use sharedos_store::FixedGrants;

use crate::report::Target::{AtLeast, AtMost, Reported};
use crate::report::{ROUNDS, Report, micros, quantile};
use crate::workload::{REQUESTS, agree, context, grants, requests, tool};
use crate::{Result, peers};

struct Discard;

#[async_trait]
impl AuditSink for Discard {
    async fn record(&self, events: &[AuditEvent]) -> Result {
        black_box(events);
        Ok(())
    }
}

struct Frozen;

impl HostCeiling for Frozen {
    type Policy = ();

    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        _: &AccessContext,
        _: Option<&()>,
    ) -> Result<HostCeilingVerdict> {
        let frozen = request.resource.path.iter().any(|segment| *segment == "frozen");
        Ok(if frozen {
            HostCeilingVerdict::Deny(HostPolicyDenial::default())
        } else {
            HostCeilingVerdict::Allow(allow)
        })
    }
}

struct Given(GrantSet);

#[async_trait]
impl GrantSource for Given {
    async fn load(&self, _: &AccessContext) -> std::result::Result<GrantSet, GrantSourceError> {
        Ok(self.0.clone())
    }
}

fn requirements(grants: usize) -> Result<Vec<Requirement>> {
    requests(grants)
        .iter()
        .map(|it| Ok(Requirement::parse(&format!("docs:/{}", it.path), "read")?))
        .collect()
}

fn builder(grants: Vec<CapabilityGrant>) -> KernelBuilder {
    let grants = FixedGrants::new(grants);
    Kernel::builder(grants.clone(), Discard).delegation_resolver(grants)
}

pub async fn measure(report: &mut Report) -> Result {
    for _ in 0..ROUNDS {
        round(report).await?;
    }
    Ok(())
}

async fn round(report: &mut Report) -> Result {
    let mut ours = Vec::new();
    let mut cedar = Vec::new();
    for count in [16, 256, 4096] {
        ours.push(decide(report, count).await?);
        peers::tenuo(report, count).await?;
        cedar.push(peers::cedar(report, count).await?);
    }
    report.ratio("decision_vs_cedar", cedar[1] / ours[1], AtLeast(5.0));
    report.ratio("decision_growth", ours[2] / ours[0], AtMost(1.5));

    let call = calls(report, "Whole call", |_| true, false).await?;
    report.ratio("call_vs_cedar", call / cedar[1], AtMost(2.3));
    calls(report, "Whole call, allowed ones alone", |allowed| allowed, false).await?;
    let call = calls(report, "Whole call, with open_turn", |_| true, true).await?;
    report.ratio("call_and_turn_vs_cedar", call / cedar[1], Reported);

    let text = peers::cedar_policies(256);
    let parsing = report
        .time("Cedar parsing 256 policies", 1, async || {
            black_box(text.parse::<cedar_policy::PolicySet>()?);
            Ok(())
        })
        .await?;
    let opening = report.figure("Opening a turn on 256 unseen grants", opening().await?, "µs");
    report.ratio("load_vs_cedar", parsing / opening, AtLeast(5.0));

    let name = "Turn::authorize";
    authorize(report, name, builder(grants(256)?), context()?, 256).await?;
    let (family, context) = chains()?;
    authorize(report, "Turn::authorize, chains of depth 4", builder(family), context, 256).await?;
    Ok(())
}

/// Times what the sandbox asks about each file, under a ceiling of 50 rules.
async fn decide(report: &mut Report, grant_count: usize) -> Result<f64> {
    let rule = |n| DenyRule::new(format!("r{n}")).resources([format!("docs:/**/secret{n}/*.pem")]);
    let rules = DenyRules::new((0..50).map(rule))?;
    let kernel = builder(grants(grant_count)?).policy(rules, DenyCeiling).build()?;
    let asked = requests(grant_count);
    let prepared = requirements(grant_count)?;
    let mut time = async |method: &str, ask: fn(&Process, &Requirement) -> bool| {
        let process = kernel.start_process(context()?, "bench").await?;
        let pass = async || agree(method, &asked, prepared.iter().map(|it| ask(&process, it)));
        let time =
            report.time(format!("Process::{method}, {grant_count} grants"), REQUESTS, pass).await;
        process.finish(None).await;
        time
    };
    time("access", |process, wanted| process.access(wanted, ReadWrite::Read).is_ok()).await?;
    time("would", |process, wanted| process.would(wanted) == Answer::Yes).await
}

async fn calls(
    report: &mut Report,
    name: &str,
    wanted: fn(bool) -> bool,
    opens_a_turn: bool,
) -> Result<f64> {
    let kernel = builder(grants(256)?).host_ceiling(Frozen).tools([tool()?]).build()?;
    let context = context()?;
    let mut turn = kernel.open_turn(context.clone()).await;
    let asked: Vec<_> = requests(256).into_iter().filter(|it| wanted(it.allowed)).collect();
    let mut times = Vec::new();
    for _ in 0..100 {
        let arguments: Vec<_> = asked.iter().map(|it| json!({ "path": it.path })).collect();
        let (mut answers, start) = (Vec::with_capacity(asked.len()), Instant::now());
        for arguments in arguments {
            if opens_a_turn {
                turn = kernel.open_turn(context.clone()).await;
            }
            answers.push(
                turn.call(ToolName::literal("docs.read"), arguments)
                    .await
                    .outcome
                    .output()
                    .is_some(),
            );
        }
        times.push(micros(start) / asked.len() as f64);
        agree("a call", &asked, answers.into_iter())?;
    }
    Ok(report.figure(name, quantile(&mut times, 0.5), "µs"))
}

async fn opening() -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..100 {
        let (kernel, context) =
            (Kernel::builder(Given(grants(256)?.into()), Discard).build()?, context()?);
        let start = Instant::now();
        let turn = kernel.open_turn(context).await;
        times.push(micros(start));
        turn.authority()?;
    }
    Ok(quantile(&mut times, 0.5))
}

/// Times `Turn::authorize` on requests that are spread over `grant_count` grants.
async fn authorize(
    report: &mut Report,
    name: &str,
    builder: KernelBuilder,
    context: AccessContext,
    grant_count: usize,
) -> Result<f64> {
    let turn = builder.build()?.open_turn(context).await;
    let asked = requests(grant_count);
    let prepared = requirements(grant_count)?;
    let pass = async || {
        let mut answers = Vec::with_capacity(REQUESTS);
        for requirement in &prepared {
            answers.push(turn.authorize(requirement.clone()).await.is_allowed());
        }
        agree(name, &asked, answers.into_iter())
    };
    report.time(name, REQUESTS, pass).await
}

/// Each of 256 grants passed on four times, and the context of whoever holds the last links.
fn chains() -> Result<(Vec<CapabilityGrant>, AccessContext)> {
    let mut family = Vec::new();
    for mut link in grants(256)? {
        link.constraints.delegation_depth = Some(4);
        for depth in (0..4).rev() {
            let mut part = Delegation::new(
                format!("{}-{depth}", link.id).parse()?,
                format!("agent:a{depth}").parse()?,
                link.capabilities.clone(),
            );
            part.constraints.delegation_depth = Some(depth);
            let child = derive_grant(&link, part)?;
            family.push(std::mem::replace(&mut link, child));
        }
        family.push(link);
    }
    Ok((
        family,
        AccessContext { actor: "agent:a0".parse()?, authority: "agent:a1".parse()?, ..context()? },
    ))
}
