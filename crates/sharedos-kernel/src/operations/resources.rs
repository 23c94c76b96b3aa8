//! Acting on a resource through its provider.

use std::sync::Arc;

use sharedos_ports::{
    CallContext, Extent, Footprint, ReadWrite, ReasonCode, Requirement, ResourceOperation,
    ResourceProvider, ResourceResult,
};

use super::turn::Turn;
use crate::fault::{ProviderKind, Reported};
use crate::pipeline::{
    Basis, Effect, Failure, Form, Intent, Kind, Operation, Plan, Provider, ReplayRequest, Subject,
    into_outcome,
};
use crate::schema::check_depth;

static PROVIDER: Provider = Provider {
    kind: ProviderKind::Resource,
    failed: ReasonCode::ResourceExecutionFailed,
    invalid: ReasonCode::InvalidResourceResult,
};

/// How an operation that nothing serves is decided.
const UNSERVED: Footprint = Footprint { extent: Extent::Exact, read_write: ReadWrite::Write };

impl Turn {
    /// Has the provider of the resource's namespace carry out `request`, if it is allowed.
    pub async fn invoke_resource(&self, request: ResourceOperation) -> ResourceResult {
        let operation_id = request.operation_id.clone();
        let ended = self.attempt(OnResource { turn: self.clone(), request }).await;
        let outcome = into_outcome(ended.result);
        ResourceResult { operation_id, completed_at: ended.at, outcome, metadata: None }
    }

    /// The provider that serves `asked` and what it would touch, or why there is none.
    pub(super) fn resource_provider(
        &self,
        asked: &Requirement,
    ) -> Result<(Arc<dyn ResourceProvider>, Footprint), ReasonCode> {
        let Some(provider) = self.providers().resources.get(&asked.resource.namespace) else {
            return Err(ReasonCode::ResourceProviderNotFound);
        };
        match self.state().ports.faults.call(PROVIDER.kind, || provider.footprint(&asked.action)) {
            Ok(Some(footprint)) => Ok((Arc::clone(provider), footprint)),
            Ok(None) => Err(ReasonCode::ResourceProviderNotFound),
            Err(Reported) => Err(PROVIDER.failed.clone()),
        }
    }
}

struct OnResource {
    turn: Turn,
    request: ResourceOperation,
}

impl Operation for OnResource {
    fn describe(&self) -> (Kind, Subject) {
        let subject = Subject {
            id: Some(self.request.operation_id.clone()),
            resource: Some(self.request.resource.clone()),
            action: Some(self.request.action.clone()),
            ..Subject::default()
        };
        (Kind::Resource, subject)
    }

    async fn plan(self, basis: &Basis) -> Result<Plan, Failure> {
        let Self { turn, request } = self;
        let notes = request.metadata.iter().flat_map(|notes| notes.values());
        request.input.iter().chain(notes).try_for_each(check_depth).map_err(Failure::invalid)?;

        let requirement = Requirement::new(request.resource.clone(), request.action.clone());
        let served = turn.resource_provider(&requirement);
        let footprint = served.as_ref().map_or(UNSERVED, |(_, footprint)| *footprint);
        let requirement = requirement.with_extent(footprint.extent);
        let mut intent = Intent::new(vec![requirement], footprint.read_write);
        intent.arguments = request.input.clone().map(Arc::new);
        if footprint.read_write == ReadWrite::Write {
            intent.replay = ReplayRequest::new(&basis.turn, &request.operation_id, None, &request)?;
        }

        let mut effect = served.map(|(provider, _)| {
            Effect::new(&PROVIDER, Form::Resource(Arc::clone(&provider)), |running| async move {
                let call: CallContext = running;
                Ok(provider.invoke(&request, &call).await?)
            })
        });
        if let Ok(effect) = &mut effect {
            effect.release.requester = turn.requester();
        }
        Ok(Plan { intent, effect })
    }
}
