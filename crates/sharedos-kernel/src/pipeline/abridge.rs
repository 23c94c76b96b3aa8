//! Keeping an event small, whatever the request that it tells of.

use std::sync::Arc;

use sharedos_ports::{AuditEvent, AuditOutcome, ResourcePath, ResourceRef, Segment};

/// No file system takes a longer path.
const MAX_PATH_BYTES: usize = 4096;
/// A refusal takes no grant, so anyone can have one written.
const MAX_REFUSED_PATH_BYTES: usize = 1024;
const MAX_LACKING_BYTES: usize = 4096;

fn bytes_of(resource: &ResourceRef) -> usize {
    resource.path.iter().map(|segment| segment.as_str().len()).sum()
}

/// A path that is too long loses its end, and gains the segment `…`.
pub(crate) fn abridge(event: &mut AuditEvent) {
    let is_denied = event.outcome == AuditOutcome::Denied;
    let most = if is_denied { MAX_REFUSED_PATH_BYTES } else { MAX_PATH_BYTES };
    if let Some(resource) = &mut event.resource {
        shorten(resource, most);
    }
    let Some(asked) = &mut event.requested_authority else { return };
    if asked.capabilities.iter().map(|it| bytes_of(&it.resource)).sum::<usize>() > most {
        let capabilities = &mut Arc::make_mut(asked).capabilities;
        let mut bytes = 0;
        capabilities.retain_mut(|capability| {
            shorten(&mut capability.resource, most);
            bytes += bytes_of(&capability.resource);
            // Each thing that a refused call lacked has an event of its own too.
            !is_denied || bytes <= MAX_LACKING_BYTES
        });
    }
}

fn shorten(resource: &mut ResourceRef, most: usize) {
    if bytes_of(resource) <= most {
        return;
    }
    let mut bytes = 0;
    let kept = resource.path.iter().map(Segment::as_str).take_while(|segment| {
        bytes += segment.len();
        bytes <= most
    });
    resource.path = ResourcePath::new(kept.chain(["…"])).unwrap_or_default();
}
