//! The grants and requests that every contender is given.

use std::time::Duration;

use sharedos_ports::*;

use crate::Result;

pub const REQUESTS: usize = 512;

/// A path of four segments, in the subtree `folder`.
pub struct Request {
    pub folder: String,
    pub path: String,
    pub allowed: bool,
}

/// The subtree of the grant number `n`.
pub fn folder(n: usize) -> String {
    format!("team{}/project{n}", n % 16)
}

/// Spread over all the grants. Every other one is for a neighbouring subtree that has none.
pub fn requests(grants: usize) -> Vec<Request> {
    let request = |n: usize| {
        let (allowed, grant) = (n.is_multiple_of(2), n / 2 * 2_654_435_761 % grants);
        let folder = folder(if allowed { grant } else { grant + grants });
        Request { path: format!("{folder}/src/file{n}.rs"), folder, allowed }
    };
    (0..REQUESTS).map(request).collect()
}

pub fn context() -> Result<AccessContext> {
    let context = AccessContext::new(
        "default".parse()?,
        "agent:scout".parse()?,
        "human:ana".parse()?,
        "review".parse()?,
    );
    Ok(context.enable("docs".parse()?))
}

pub fn grants(count: usize) -> Result<Vec<CapabilityGrant>> {
    let mut context = context()?;
    context.now = context.now.saturating_sub(Duration::from_hours(1));
    let grant = |n| {
        let subtree = Capability::descendants(&format!("docs:/{}", folder(n)), ["read"])?;
        let mut grant =
            CapabilityGrant::for_context(format!("grant-{n}").parse()?, &context, [subtree]);
        grant.constraints.purposes = Some(vec![context.purpose.clone()]);
        grant.constraints.expires_at = Some(context.now.saturating_add(Duration::from_hours(24)));
        Ok(grant)
    };
    (0..count).map(grant).collect()
}

/// Fails unless `answer` is right for each request.
pub fn agree(who: &str, requests: &[Request], answers: impl Iterator<Item = bool>) -> Result {
    let right = answers.eq(requests.iter().map(|request| request.allowed));
    right.then_some(()).ok_or_else(|| format!("{who} gave a wrong answer").into())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Read {
    path: String,
}

/// `docs.read`, whose handler does nothing.
pub fn tool() -> Result<Tool> {
    const DOCS: Namespace = Namespace::literal("docs");
    let tool = Tool::builder("docs.read", "").declares("docs:/", "read").read_only();
    let requires = |read: &Read| {
        Ok([Requirement::new(
            ResourceRef::new(DOCS, ResourcePath::new(read.path.split('/'))?),
            Action::literal("read"),
        )])
    };
    Ok(tool.build(requires, |_, _| async { Ok(()) })?)
}
