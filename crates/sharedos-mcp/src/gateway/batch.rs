//! The answers to a batch of requests, which go back together.

use serde_json::Value;

use crate::wire::{self, RpcError};

const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Answers(String);

impl Answers {
    pub(super) fn add(&mut self, id: &Value, mut outcome: Result<String, RpcError>) {
        if self.0.len() > MAX_BYTES {
            let problem =
                "It ran, but its answer was dropped, since those of its batch take 64 MiB.";
            outcome = Err(RpcError::new(RpcError::INTERNAL_ERROR, problem));
        }
        self.0.push(if self.0.is_empty() { '[' } else { ',' });
        self.0.push_str(&wire::answer(id, outcome));
    }

    /// A batch of nothing but notifications has no answer.
    pub(super) fn into_text(self) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0 + "]")
    }
}
