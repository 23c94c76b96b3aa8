//! The messages that are on their way to one client.

use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};

/// While this much is unsent, progress is dropped and no further request is read.
const BEHIND_BYTES: usize = 1 << 20;

/// Sends messages. It never waits, so whoever takes on work asks first whether there is room.
#[derive(Clone)]
pub(super) struct Outlet {
    messages: mpsc::UnboundedSender<Outgoing>,
    unsent_bytes: watch::Sender<usize>,
}

/// A message, which counts as unsent until it is dropped.
pub(super) struct Outgoing {
    pub(super) text: String,
    bytes: usize,
    unsent_bytes: watch::Sender<usize>,
    _slot: Option<OwnedSemaphorePermit>,
}

impl Outlet {
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Outgoing>) {
        let (messages, outgoing) = mpsc::unbounded_channel();
        (Self { messages, unsent_bytes: watch::Sender::new(0) }, outgoing)
    }

    pub(super) fn send(&self, text: String) {
        self.send_holding(text, None);
    }

    /// Keeps `slot` until the message has been written.
    pub(super) fn send_holding(&self, text: String, slot: Option<OwnedSemaphorePermit>) {
        let bytes = text.len();
        self.unsent_bytes.send_modify(|unsent| *unsent += bytes);
        let unsent_bytes = self.unsent_bytes.clone();
        // A client that has left needs no message.
        drop(self.messages.send(Outgoing { text, bytes, unsent_bytes, _slot: slot }));
    }

    /// For a message that a later one makes up for.
    pub(super) fn send_unless_behind(&self, text: String) {
        if self.unsent_bytes() < BEHIND_BYTES {
            self.send(text);
        }
    }

    pub(super) fn unsent_bytes(&self) -> usize {
        *self.unsent_bytes.borrow()
    }

    pub(super) async fn caught_up(&self) {
        drop(self.unsent_bytes.subscribe().wait_for(|unsent| *unsent < BEHIND_BYTES).await);
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.unsent_bytes.send_modify(|unsent| *unsent -= self.bytes);
    }
}
