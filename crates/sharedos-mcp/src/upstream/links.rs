//! The resources that a server's results have linked to, so that they can be read from it.

use std::collections::VecDeque;

use parking_lot::Mutex;
use sharedos_ports::limits::MAX_SEGMENT_BYTES;
use sharedos_ports::{AccessContext, Address, Id};

use super::result::Fields;

const MAX_LINKS: usize = 4096;

/// Each link counts only for the session that was shown it. Otherwise a read would test a guess at
/// what someone else was shown, or at what a view hid.
#[derive(Default)]
pub(crate) struct Links(Mutex<VecDeque<Shown>>);

#[derive(PartialEq)]
struct Shown {
    uri: String,
    actor: Address,
    session: Id,
}

fn shown(uri: String, to: &AccessContext) -> Shown {
    Shown { uri, actor: to.actor.clone(), session: to.session.clone() }
}

impl Links {
    /// Takes the JSON of a tool's result, as it has been released.
    pub(crate) fn note(&self, result: &str, shown_to: &AccessContext) {
        if !result.contains("resource_link") {
            return;
        }
        let Ok(result) = Fields::of(result) else { return };
        let uris = result.content().filter_map(|item| item.get::<String>("uri"));
        let mut links = self.0.lock();
        // No resource could spell a longer one.
        for uri in uris.filter(|uri| uri.len() <= MAX_SEGMENT_BYTES) {
            if links.len() == MAX_LINKS {
                links.pop_front();
            }
            links.push_back(shown(uri, shown_to));
        }
    }

    pub(crate) fn has_shown(&self, uri: &str, to: &AccessContext) -> bool {
        let wanted = shown(uri.to_owned(), to);
        self.0.lock().contains(&wanted)
    }
}
