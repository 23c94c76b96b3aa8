//! The host's policy source and ceiling, with their `Policy` type erased.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sharedos_ports::{
    AccessContext, AllowedDecision, AuthorizationRequest, CeilingStatus, GrantId, HostCeiling,
    HostCeilingVerdict, HostPolicyDenial, Label, LoadedPolicy, PolicySource, PolicyStatus,
    PortError,
};

use crate::fault::{Faults, ProviderKind, Reported};

/// A ceiling together with the policy that it reads.
trait BoundCeiling: Send + Sync {
    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> Result<HostCeilingVerdict, PortError>;

    fn reads_arguments(&self) -> bool;

    fn labels(&self, request: &AuthorizationRequest<'_>, context: &AccessContext) -> Vec<Label>;

    fn uses_labels(&self) -> bool;

    fn tells_apart(
        &self,
        part: &AuthorizationRequest<'_>,
        whole: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> bool;
}

struct Bound<C: HostCeiling> {
    ceiling: C,
    policy: Option<C::Policy>,
}

impl<C: HostCeiling> BoundCeiling for Bound<C> {
    fn narrow(
        &self,
        allow: AllowedDecision,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> Result<HostCeilingVerdict, PortError> {
        self.ceiling.narrow(allow, request, context, self.policy.as_ref())
    }

    fn reads_arguments(&self) -> bool {
        self.ceiling.reads_arguments(self.policy.as_ref())
    }

    fn labels(&self, request: &AuthorizationRequest<'_>, context: &AccessContext) -> Vec<Label> {
        self.ceiling.labels(request, context, self.policy.as_ref())
    }

    fn uses_labels(&self) -> bool {
        self.ceiling.uses_labels(self.policy.as_ref())
    }

    fn tells_apart(
        &self,
        part: &AuthorizationRequest<'_>,
        whole: &AuthorizationRequest<'_>,
        context: &AccessContext,
    ) -> bool {
        self.ceiling.tells_apart(part, whole, context, self.policy.as_ref())
    }
}

#[derive(Clone)]
pub(crate) struct Narrow(Arc<dyn BoundCeiling>);

type Loading<'a> = BoxFuture<'a, Result<LoadedPolicy<Option<Narrow>>, PortError>>;
type Load = Box<dyn Fn(&AccessContext) -> Loading<'_> + Send + Sync>;

/// What the host installed.
pub(crate) enum HostPolicy {
    None,
    Ceiling(Narrow),
    Source { load: Load, ceiling: CeilingStatus },
}

fn bind<C: HostCeiling + 'static>(ceiling: C, policy: Option<C::Policy>) -> Narrow {
    Narrow(Arc::new(Bound { ceiling, policy }))
}

impl HostPolicy {
    pub(crate) fn ceiling(ceiling: impl HostCeiling + 'static) -> Self {
        Self::Ceiling(bind(ceiling, None))
    }

    pub(crate) fn pair<S, C>(source: S, ceiling: C) -> Self
    where
        S: PolicySource + 'static,
        C: HostCeiling<Policy = S::Policy> + 'static,
    {
        let ceiling = Arc::new(ceiling);
        let narrow = move |policy| Some(bind(Arc::clone(&ceiling), Some(policy)));
        Self::Source { load: erase(source, narrow), ceiling: CeilingStatus::Installed }
    }

    pub(crate) fn source(source: impl PolicySource + 'static) -> Self {
        Self::Source { load: erase(source, |_| None), ceiling: CeilingStatus::Absent }
    }

    pub(crate) async fn load(&self, context: &AccessContext, faults: &Faults) -> TurnPolicy {
        let unversioned = |ceiling, status| TurnPolicy { ceiling, status, version: None };
        let (load, installed) = match self {
            Self::None => return unversioned(Ceiling::Absent, PolicyStatus::Absent),
            Self::Ceiling(narrow) => {
                return unversioned(Ceiling::Ready(narrow.clone()), PolicyStatus::Absent);
            }
            Self::Source { load, ceiling } => (load, ceiling),
        };
        match (faults.ask(ProviderKind::Policy, || load(context)).await, installed) {
            (Ok(LoadedPolicy { policy, version }), _) => TurnPolicy {
                ceiling: policy.map_or(Ceiling::Absent, Ceiling::Ready),
                status: PolicyStatus::Loaded,
                version: Some(version),
            },
            (Err(Reported), CeilingStatus::Installed) => {
                unversioned(Ceiling::Unavailable, PolicyStatus::Unavailable)
            }
            (Err(Reported), CeilingStatus::Absent) => {
                unversioned(Ceiling::Absent, PolicyStatus::Unavailable)
            }
        }
    }
}

fn erase<S: PolicySource + 'static>(
    source: S,
    narrow: impl Fn(S::Policy) -> Option<Narrow> + Send + Sync + 'static,
) -> Load {
    let parts = Arc::new((source, narrow));
    Box::new(move |context| {
        let parts = Arc::clone(&parts);
        Box::pin(async move {
            let (source, narrow) = &*parts;
            let LoadedPolicy { policy, version } = source.load(context).await?;
            if version.trim().is_empty() {
                return Err("the policy has no version; give it a revision, etag or hash".into());
            }
            Ok(LoadedPolicy { policy: narrow(policy), version })
        })
    })
}

enum Ceiling {
    Absent,
    Ready(Narrow),
    /// Installed, but its policy did not load.
    Unavailable,
}

/// The policy under which one turn runs from start to end.
pub(crate) struct TurnPolicy {
    ceiling: Ceiling,
    pub(crate) status: PolicyStatus,
    pub(crate) version: Option<String>,
}

impl TurnPolicy {
    pub(crate) fn ceiling_status(&self) -> CeilingStatus {
        match self.ceiling {
            Ceiling::Absent => CeilingStatus::Absent,
            Ceiling::Ready(_) | Ceiling::Unavailable => CeilingStatus::Installed,
        }
    }

    /// Whether an objection can depend on a call's arguments.
    pub(crate) fn reads_arguments(&self, faults: &Faults) -> bool {
        let Ceiling::Ready(Narrow(ceiling)) = &self.ceiling else { return false };
        faults.call(ProviderKind::Policy, || ceiling.reads_arguments()).unwrap_or(true)
    }

    /// Whether the ceiling gives or reads any label.
    pub(crate) fn uses_labels(&self, faults: &Faults) -> bool {
        let Ceiling::Ready(Narrow(ceiling)) = &self.ceiling else { return false };
        faults.call(ProviderKind::Policy, || ceiling.uses_labels()).unwrap_or(true)
    }

    /// Whether the ceiling could treat `part` otherwise than `whole`.
    pub(crate) fn tells_apart(
        &self,
        part: &AuthorizationRequest<'_>,
        whole: &AuthorizationRequest<'_>,
        context: &AccessContext,
        faults: &Faults,
    ) -> bool {
        let Ceiling::Ready(Narrow(ceiling)) = &self.ceiling else { return false };
        faults
            .call(ProviderKind::Policy, || ceiling.tells_apart(part, whole, context))
            .unwrap_or(true)
    }

    /// The labels that the ceiling gives to a request that it has allowed.
    pub(super) fn labels(
        &self,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        faults: &Faults,
    ) -> Result<Vec<Label>, Reported> {
        let Ceiling::Ready(Narrow(ceiling)) = &self.ceiling else { return Ok(Vec::new()) };
        faults.call(ProviderKind::Policy, || {
            let mut labels = ceiling.labels(request, context);
            for reading in request.readings {
                labels.extend(ceiling.labels(&request.read_as(reading), context));
            }
            labels
        })
    }

    /// The ceiling's objection, if any, to `grant` allowing `request`.
    pub(crate) fn objection(
        &self,
        grant: &GrantId,
        request: &AuthorizationRequest<'_>,
        context: &AccessContext,
        faults: &Faults,
    ) -> Result<Option<HostPolicyDenial>, Reported> {
        let ceiling = match &self.ceiling {
            Ceiling::Absent => return Ok(None),
            Ceiling::Unavailable => return Err(Reported),
            Ceiling::Ready(Narrow(ceiling)) => ceiling,
        };
        objection_to_any_reading(request, |request| {
            let allow = AllowedDecision { matched_grant_id: grant.clone() };
            match faults.call(ProviderKind::Policy, || ceiling.narrow(allow, request, context))? {
                Ok(HostCeilingVerdict::Allow(kept)) if kept.matched_grant_id == *grant => Ok(None),
                Ok(HostCeilingVerdict::Allow(_)) => Err(faults.report(
                    ProviderKind::Policy,
                    "the ceiling named another grant; return the decision that it was handed",
                )),
                Ok(HostCeilingVerdict::Deny(denial)) => Ok(Some(denial)),
                Err(error) => Err(faults.report(ProviderKind::Policy, error)),
            }
        })
    }
}

/// The first outright objection to a reading of `request` or, failing that, all that ask as one.
pub(super) fn objection_to_any_reading<E>(
    request: &AuthorizationRequest<'_>,
    objection_to: impl Fn(&AuthorizationRequest<'_>) -> Result<Option<HostPolicyDenial>, E>,
) -> Result<Option<HostPolicyDenial>, E> {
    let mut objection = objection_to(request)?;
    for reading in request.readings {
        match (&mut objection, objection_to(&request.read_as(reading))?) {
            (Some(outright), _) if outright.ask.is_empty() => break,
            (Some(asking), Some(further)) if !further.ask.is_empty() => {
                for (all, more) in
                    [(&mut asking.ask, further.ask), (&mut asking.after, further.after)]
                {
                    all.extend(more);
                    all.sort_unstable();
                    all.dedup();
                }
            }
            (_, Some(further)) => objection = Some(further),
            (_, None) => {}
        }
    }
    Ok(objection)
}
