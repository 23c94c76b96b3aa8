//! Single keys from the terminal.

use std::io::{self, Read};
use std::time::Duration;

use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};
use tokio::sync::mpsc;

/// A key that comes this soon after a question was meant for what was on the screen before.
pub(super) const TIME_TO_SEE: Duration = Duration::from_millis(400);

/// The terminal is as it was once this is dropped.
pub(super) struct Keyboard {
    before: Termios,
    keys: mpsc::Receiver<u8>,
}

impl Keyboard {
    pub(super) fn open() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut by_key = before.clone();
        by_key.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        by_key.special_codes[SpecialCodeIndex::VMIN] = 1;
        tcsetattr(io::stdin(), OptionalActions::Flush, &by_key)?;

        let (sender, keys) = mpsc::channel(16);
        std::thread::spawn(move || {
            for key in io::stdin().lock().bytes().map_while(Result::ok) {
                // Keys that nobody waits for are of no use.
                let _ = sender.try_send(key);
            }
        });
        Ok(Self { before, keys })
    }

    /// Drops all that was typed ahead, and all that is typed in the next moment.
    pub(super) async fn forget_early_keys(&mut self) {
        let dropping = async { while self.keys.recv().await.is_some() {} };
        let _ = tokio::time::timeout(TIME_TO_SEE, dropping).await;
    }

    /// The next key, in lower case, or `None` if the terminal has gone.
    pub(super) async fn key(&mut self) -> Option<char> {
        self.keys.recv().await.map(|byte| char::from(byte).to_ascii_lowercase())
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.before);
    }
}
