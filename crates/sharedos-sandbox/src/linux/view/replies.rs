//! Turns the outcome of a request into the reply that FUSE expects.

use std::io;
use std::time::Duration;

use fuser::{
    FileAttr, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty,
    ReplyEntry, ReplyOpen,
};

use super::contents::Opened;
use super::descriptors::Listed;
use super::lookup::Lookup;

pub(super) fn send_done(reply: ReplyEmpty, outcome: io::Result<()>) {
    match outcome {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(error.into()),
    }
}

pub(super) fn send_data(reply: ReplyData, outcome: io::Result<Vec<u8>>) {
    match outcome {
        Ok(bytes) => reply.data(&bytes),
        Err(error) => reply.error(error.into()),
    }
}

pub(super) fn send_opened(reply: ReplyOpen, outcome: io::Result<Opened>) {
    match outcome {
        Ok(opened) => reply.opened(opened.handle, opened.flags),
        Err(error) => reply.error(error.into()),
    }
}

pub(super) fn send_entry(reply: ReplyEntry, outcome: io::Result<Lookup>) {
    match outcome {
        Ok(entry) => reply.entry_with_ttls(
            &entry.attribute_lifetime,
            &entry.lifetime,
            &entry.attributes,
            entry.generation,
        ),
        Err(error) => reply.error(error.into()),
    }
}

pub(super) fn send_attributes(reply: ReplyAttr, outcome: io::Result<(FileAttr, Duration)>) {
    match outcome {
        Ok((attributes, lifetime)) => reply.attr(&lifetime, &attributes),
        Err(error) => reply.error(error.into()),
    }
}

pub(super) fn send_created(reply: ReplyCreate, outcome: io::Result<(Lookup, Opened)>) {
    match outcome {
        Ok((entry, opened)) => reply.created_with_ttls(
            &entry.attribute_lifetime,
            &entry.lifetime,
            &entry.attributes,
            entry.generation,
            opened.handle,
            opened.flags,
        ),
        Err(error) => reply.error(error.into()),
    }
}

pub(super) fn send_listed(mut reply: ReplyDirectory, outcome: io::Result<&[Listed]>) {
    let entries = match outcome {
        Ok(entries) => entries,
        Err(error) => return reply.error(error.into()),
    };
    for entry in entries {
        let is_full = reply.add(entry.number, entry.offset, entry.kind, &entry.name);
        if is_full {
            break;
        }
    }
    reply.ok();
}

/// The entries are known to fit.
pub(super) fn send_looked_up(
    mut reply: ReplyDirectoryPlus,
    outcome: io::Result<Vec<(Listed, Lookup)>>,
) {
    let entries = match outcome {
        Ok(entries) => entries,
        Err(error) => return reply.error(error.into()),
    };
    for (entry, Lookup { attributes, generation, attribute_lifetime, lifetime }) in entries {
        let _ = reply.add_with_ttls(
            attributes.ino,
            entry.offset,
            &entry.name,
            &attribute_lifetime,
            &lifetime,
            &attributes,
            generation,
        );
    }
    reply.ok();
}
