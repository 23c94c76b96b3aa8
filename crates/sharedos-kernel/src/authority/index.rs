//! A trie of capabilities by path, so that a lookup costs the same however many lie elsewhere.

use foldhash::HashMap;
use sharedos_ports::{Capability, CapabilityGrant, Namespace, Segment};
use smallvec::SmallVec;

/// A capability's place in a set of grants. Slots sort in source order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    grant: u16,
    capability: u16,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    roots: HashMap<Namespace, Node>,
}

#[derive(Debug, Default)]
struct Node {
    children: HashMap<Segment, Node>,
    /// The capabilities on this very path. There are few, and inline they cost no cache miss.
    here: SmallVec<[Slot; 4]>,
    /// The capabilities on longer paths.
    below: Vec<Slot>,
}

impl Index {
    /// The protocol's limits keep both halves of a slot well within range.
    pub(super) fn new(grants: &[CapabilityGrant]) -> Self {
        let mut index = Self::default();
        for (grant, held) in (0..=u16::MAX).zip(grants) {
            for (capability, Capability { resource, .. }) in (0..=u16::MAX).zip(&held.capabilities)
            {
                let slot = Slot { grant, capability };
                let mut node = index.roots.entry(resource.namespace.clone()).or_default();
                for segment in resource.path.iter() {
                    node.below.push(slot);
                    node = node.children.entry(segment.clone()).or_default();
                }
                node.here.push(slot);
            }
        }
        index
    }

    /// The capabilities on `path` or above it and, if `with_below`, those below it. `grants` are
    /// those that the index was made from.
    pub(super) fn along<'a>(
        &'a self,
        grants: &'a [CapabilityGrant],
        namespace: &Namespace,
        path: &[Segment],
        with_below: bool,
    ) -> Capabilities<'a> {
        let mut found = Capabilities { grants, lists: SmallVec::new() };
        let mut segments = path.iter();
        let mut next = self.roots.get(namespace);
        while let Some(node) = next {
            found.add(&node.here);
            let Some(segment) = segments.next() else {
                if with_below {
                    found.add(&node.below);
                }
                break;
            };
            next = node.children.get(segment);
        }
        found
    }
}

/// Capabilities in source order, each with its grant.
pub(crate) struct Capabilities<'a> {
    grants: &'a [CapabilityGrant],
    /// Each is sorted, and they are merged as they are read.
    lists: SmallVec<[&'a [Slot]; 6]>,
}

impl<'a> Capabilities<'a> {
    fn add(&mut self, list: &'a [Slot]) {
        if !list.is_empty() {
            self.lists.push(list);
        }
    }
}

impl<'a> Iterator for Capabilities<'a> {
    type Item = (&'a CapabilityGrant, &'a Capability);

    fn next(&mut self) -> Option<Self::Item> {
        let unread = self.lists.iter_mut().filter(|list| !list.is_empty());
        let earliest = unread.min_by_key(|list| list.first().copied())?;
        let slot = earliest.split_off_first()?;
        let grant = self.grants.get(usize::from(slot.grant))?;
        Some((grant, grant.capabilities.get(usize::from(slot.capability))?))
    }
}
