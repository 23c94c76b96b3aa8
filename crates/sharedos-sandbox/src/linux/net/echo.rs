//! Removing a secret from an answer that repeats it, wherever the stream is split.

use std::borrow::Cow;

use memchr::memmem;

/// Filters one stream. The default lets everything through.
#[derive(Default, Clone)]
pub(super) struct Echoes {
    all: Vec<Echo>,
    frames: Option<Frames>,
}

/// Where a WebSocket's stream stands. Nothing marks the end of a frame but its length.
#[derive(Default, Clone)]
struct Frames {
    /// As much of the next frame's head as has come.
    head: Vec<u8>,
    /// How much of the present frame's payload has not.
    left: u64,
}

#[derive(Clone)]
struct Echo {
    /// Never empty.
    secret: Vec<u8>,
    /// How many of its first bytes the program knows anyway.
    public: usize,
    stand_in: Vec<u8>,
    /// The end of what has come so far, if the secret could begin there.
    held: Vec<u8>,
}

impl Echoes {
    /// Puts `stand_in` in the place of `secret`, whose first `public` bytes are no secret.
    pub(super) fn add(&mut self, secret: &str, public: usize, stand_in: &str) {
        if !secret.is_empty() {
            self.all.push(Echo {
                secret: secret.into(),
                public,
                stand_in: stand_in.into(),
                held: Vec::new(),
            });
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// For a WebSocket, whose frames must keep their lengths.
    pub(super) fn in_frames(mut self) -> Self {
        self.frames = (!self.is_empty()).then(Frames::default);
        for Echo { secret, stand_in, .. } in &mut self.all {
            stand_in.resize(secret.len(), b'0');
        }
        self
    }

    /// What can go on, now that `chunk` has come.
    pub(super) fn pass<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        let mut passed: Cow<'_, _> =
            self.all.iter_mut().fold(chunk.into(), |chunk, echo| echo.pass(&chunk).into());
        if self.frames.as_mut().is_some_and(|frames| frames.ends_with(chunk)) {
            passed.to_mut().extend(self.finish());
        }
        passed
    }

    /// What is left at the end of the stream. It is then ready for another.
    pub(super) fn finish(&mut self) -> Vec<u8> {
        self.all.iter_mut().fold(Vec::new(), |rest, echo| {
            [echo.pass(&rest), std::mem::take(&mut echo.held)].concat()
        })
    }
}

impl Frames {
    /// Moves on by `chunk`, and tells whether a frame ends just there.
    fn ends_with(&mut self, mut chunk: &[u8]) -> bool {
        loop {
            let payload = chunk.len().min(self.left.try_into().unwrap_or(usize::MAX));
            self.left -= payload as u64;
            let Some((byte, rest)) = chunk.split_at(payload).1.split_first() else {
                return self.left == 0 && self.head.is_empty();
            };
            chunk = rest;
            self.head.push(*byte);
            // A server does not mask its frames.
            self.left = match *self.head.as_slice() {
                [_, length @ ..126] => length.into(),
                [_, 126, high, low] => u16::from_be_bytes([high, low]).into(),
                [_, _, ref length @ ..] => match length.try_into() {
                    Ok(length) => u64::from_be_bytes(length),
                    Err(_) => continue,
                },
                _ => continue,
            };
            self.head.clear();
        }
    }
}

impl Echo {
    fn pass(&mut self, chunk: &[u8]) -> Vec<u8> {
        let text = [&self.held, chunk].concat();
        let mut passed = Vec::with_capacity(text.len());
        let mut rest = text.as_slice();
        while let Some(start) = memmem::find(rest, &self.secret) {
            let (before, from_the_secret) = rest.split_at(start);
            passed.extend_from_slice(before);
            passed.extend_from_slice(&self.stand_in);
            rest = from_the_secret.split_at(self.secret.len()).1;
        }
        let (free, held) = rest.split_at(rest.len() - self.length_to_hold(rest));
        passed.extend_from_slice(free);
        self.held = held.to_vec();
        passed
    }

    /// Only an unfinished word is held, so an event is never delayed.
    ///
    /// It is compared with the secret's public start alone. Otherwise a program could have guesses
    /// echoed, and learn the secret a letter at a time from which of them are held.
    fn length_to_hold(&self, text: &[u8]) -> usize {
        let is_of_a_word = |byte: &&u8| {
            byte.is_ascii_alphanumeric() || b"-_.~+/=".contains(byte) || self.secret.contains(byte)
        };
        let word = text.iter().rev().take(self.secret.len() - 1).take_while(is_of_a_word).count();
        let could_begin = |length: &usize| {
            let tail = text.split_at(text.len() - length).1;
            tail.iter().zip(&self.secret).take(self.public).all(|(one, other)| one == other)
        };
        (1..=word).rev().find(could_begin).unwrap_or(0)
    }
}
