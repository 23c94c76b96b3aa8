//! Claude Code's question whether to use the key that it finds in its environment.

use crate::ClientHome;
use crate::claude::STATE;
use crate::error::Result;
use crate::json_file::JsonFile;

const ANSWERS: [&str; 1] = ["customApiKeyResponses"];
/// It files an answer under this many of the key's last characters.
const ENDING_LENGTH: usize = 20;

/// Whether Claude Code is to use a key in the sandbox, rather than a login.
#[derive(Clone)]
pub struct KeyAnswer {
    ending: String,
    is_approved: bool,
}

impl KeyAnswer {
    /// The variable that it asks about.
    pub const VARIABLE: &str = "ANTHROPIC_API_KEY";

    /// Yes, unless the user has said no to this key outside the sandbox.
    pub fn of_user(real_home: &ClientHome, key: &str) -> Result<Self> {
        let key = key.trim();
        let skipped = key.chars().count().saturating_sub(ENDING_LENGTH);
        let ending = key.chars().skip(skipped).collect();
        let rejected = JsonFile::read(real_home.join(STATE))?.list(&ANSWERS, "rejected");
        Ok(Self { is_approved: !rejected.contains(&ending), ending })
    }

    /// Whether the key is to be used.
    pub fn is_approved(&self) -> bool {
        self.is_approved
    }

    /// An answer that was given inside stands. After a login there, the choice is the user's.
    pub(crate) fn record(&self, state: &JsonFile) -> Result {
        let is_in = |list| state.list(&ANSWERS, list).contains(&self.ending);
        if is_in("approved") || is_in("rejected") || !state.get(&[], "oauthAccount").is_null() {
            return Ok(());
        }
        let list = if self.is_approved { "approved" } else { "rejected" };
        state.add(&ANSWERS, list, &[&self.ending])
    }
}

impl std::fmt::Debug for KeyAnswer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("KeyAnswer").finish_non_exhaustive()
    }
}
