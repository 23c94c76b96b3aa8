//! A trie of capabilities by path, so that a lookup costs the same however many lie elsewhere.

use foldhash::HashMap;
use sharedos_ports::{Capability, CapabilityGrant, Namespace, Segment};
use smallvec::SmallVec;

/// A capability's place in a set of grants. Slots sort in source order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot {
    grant: u16,
    capability: u16,
}

impl Slot {
    #[inline]
    pub(crate) fn get(self, grants: &[CapabilityGrant]) -> Option<(&CapabilityGrant, &Capability)> {
        let grant = grants.get(usize::from(self.grant))?;
        Some((grant, grant.capabilities.get(usize::from(self.capability))?))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Index {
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
    pub(crate) fn new(grants: &[CapabilityGrant]) -> Self {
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

    /// The capabilities on `path` or above it and, if `with_below`, those below it.
    #[inline]
    pub(crate) fn along(
        &self,
        namespace: &Namespace,
        path: &[Segment],
        with_below: bool,
    ) -> Slots<'_> {
        let mut slots = Slots::default();
        let mut segments = path.iter();
        let mut next = self.roots.get(namespace);
        while let Some(node) = next {
            slots.add(&node.here);
            let Some(segment) = segments.next() else {
                if with_below {
                    slots.add(&node.below);
                }
                break;
            };
            next = node.children.get(segment);
        }
        slots
    }
}

/// Sorted lists of slots, merged as they are read.
#[derive(Debug, Default)]
pub(crate) struct Slots<'a> {
    lists: SmallVec<[&'a [Slot]; 6]>,
}

impl<'a> Slots<'a> {
    #[inline]
    fn add(&mut self, list: &'a [Slot]) {
        if !list.is_empty() {
            self.lists.push(list);
        }
    }
}

impl Iterator for Slots<'_> {
    type Item = Slot;

    #[inline]
    fn next(&mut self) -> Option<Slot> {
        let lists = self.lists.iter_mut().filter(|list| !list.is_empty());
        lists.min_by_key(|list| list.first().copied())?.split_off_first().copied()
    }
}
