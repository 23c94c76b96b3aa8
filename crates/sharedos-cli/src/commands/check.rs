//! `sharedos check`

use sharedos_host::input::parse_arguments;
use sharedos_host::text::safe_lines;
use sharedos_host::{Acting, Check, Checked, Host, Project, wording};
use sharedos_ports::{AuthorizationDecision, Requirement};

use crate::failure::{Result, Status};
use crate::show::{self, GREEN, RED};
use crate::{args, open};

pub(super) async fn run(project: &Project, asked: args::Check, json: bool) -> Result {
    let acting = open::acting(project, asked.acting)?;
    let mut check = Check::default();
    if let Some(resource) = asked.resource
        && let Some(action) = asked.action
    {
        check.requirement = Some(Requirement::new(resource, action));
    }
    check.tool = asked.tool;
    check.arguments = asked.arguments.as_deref().map(parse_arguments).transpose()?;

    let host = open::to_act_as(project, &acting).await?;
    let ending = decide(&host, &acting, check, json).await;
    host.close().await;
    ending
}

async fn decide(host: &Host, acting: &Acting, check: Check, json: bool) -> Result {
    let checked = host.check(acting, check).await?;
    show::warnings(&checked.warnings);
    let printed =
        if json { show::json(&checked.explanation) } else { explain(host, acting, &checked) };
    // The status tells of the decision, even if nobody reads the output.
    match &checked.explanation.decision {
        AuthorizationDecision::Allowed(_) => Ok(printed?),
        AuthorizationDecision::Denied(denial) => Err(Status::of_denial(&denial.reason).silently()),
    }
}

fn explain(host: &Host, acting: &Acting, checked: &Checked) -> std::io::Result<()> {
    let (style, verdict) = if checked.explanation.decision.is_allowed() {
        (GREEN, "allowed")
    } else {
        (RED, "denied")
    };
    say!("{style}{verdict}{style:#} {}", safe_lines(&wording::reasons(host, acting, checked)));
    Ok(())
}
