//! Acting on a resource through its provider.

use std::sync::Arc;

use serde_json::Value;
use sharedos_ports::{
    AuditKind, Extent, ReadWrite, ReasonCode, Requirement, ResourceOperation, ResourceResult,
};

use super::Turn;
use crate::fault::{ProviderKind, Reported};
use crate::mediate::{Admission, Intent, Performer};
use crate::operation::{Ended, Operation, Subject};
use crate::replay::Keyed;
use crate::schema::check_depth;
use crate::stop::{self, Stop};

impl Turn {
    /// Has the provider of the resource's namespace carry out `request`, if it is allowed.
    pub async fn invoke_resource(&self, request: ResourceOperation) -> ResourceResult {
        let operation_id = request.operation_id.clone();
        let subject = Subject {
            id: Some(operation_id.clone()),
            resource: Some(request.resource.clone()),
            action: Some(request.action.clone()),
            ..Subject::default()
        };
        let operation = Operation::new(&self.state, subject);
        let ended =
            operation.run(AuditKind::ResourceInvoked, |it| Box::pin(it.invoke_resource(request)));
        let Ended { result, at: completed_at, .. } = ended.await;
        ResourceResult {
            operation_id,
            completed_at,
            outcome: stop::outcome(result),
            metadata: None,
        }
    }
}

impl Operation {
    async fn invoke_resource(&mut self, request: ResourceOperation) -> Result<Value, Stop> {
        const KIND: ProviderKind = ProviderKind::Resource;
        let authority = self.begin().await?;
        let ports = Arc::clone(&self.turn.ports);
        let notes = request.metadata.iter().flat_map(|notes| notes.values());
        request.input.iter().chain(notes).try_for_each(check_depth).map_err(Stop::invalid)?;

        let served = ports.faults.call(KIND, || {
            let provider = ports.resources.get(&request.resource.namespace)?;
            Some((provider, provider.footprint(&request.action)?))
        });
        let footprint = served.ok().flatten().map(|(_, footprint)| footprint);
        let read_write = footprint.map_or(ReadWrite::Write, |footprint| footprint.read_write);
        let intent = Intent {
            requirements: vec![Requirement {
                resource: request.resource.clone(),
                action: request.action.clone(),
                extent: footprint.map_or(Extent::Exact, |footprint| footprint.extent),
            }],
            tool: None,
            arguments: request.input.clone().map(Arc::new),
            read_write,
            progress: None,
            keyed: match read_write {
                ReadWrite::Write => Keyed::new(&self.turn, &request.operation_id, None, &request)?,
                ReadWrite::Read => None,
            },
        };
        let failure = ReasonCode::ResourceExecutionFailed;
        let provider = match served {
            Ok(Some((provider, _))) => Ok(provider),
            Ok(None) => Err(ReasonCode::ResourceProviderNotFound),
            Err(Reported) => Err(failure.clone()),
        };
        let provider = match provider {
            Ok(provider) => provider,
            Err(missing) => return Err(self.unserved(&authority, &intent, missing).await),
        };

        let permit = match self.admit(&authority, intent).await? {
            Admission::First(permit) => permit,
            Admission::Again(output) => return Ok(output),
        };
        let effect = |call| async move { provider.invoke(&request, &call).await };
        let output = self.perform(permit, Performer { kind: KIND, failure }, effect).await?;
        check_depth(&output).map(|()| output).map_err(|problem| {
            ports.faults.report(KIND, problem);
            Stop::failed(ReasonCode::InvalidResourceResult)
        })
    }
}
