//! The configuration as a policy source: read again for each turn.

use parking_lot::Mutex;
use sharedos_policy::DenyRules;
use sharedos_ports::{AccessContext, LoadedPolicy, PolicySource, PortError, async_trait};

use super::{Config, Settings, Source};
use crate::failure::Status;
use crate::typed;

pub(crate) struct Live {
    source: Source,
    /// What the process was started with.
    pub(crate) settings: Settings,
    /// What was last found trusted, and its rules.
    accepted: Mutex<Option<(Seen, DenyRules)>>,
}

/// The file's text and the record of trust. With the text alone, an older file that was put back
/// would count again after a newer one had been trusted.
type Seen = (Option<String>, Option<Vec<u8>>);

impl Live {
    pub(crate) fn new(source: Source, config: Config, is_current: bool) -> Self {
        let accepted =
            Mutex::new(is_current.then_some(((Some(config.text), source.record()), config.rules)));
        Self { source, settings: config.settings, accepted }
    }

    /// What an agent may be told of an outage. The reason itself can quote a secret from the file.
    pub(crate) fn notice(&self) -> Option<String> {
        self.rules().is_err().then(|| {
            format!("the configuration is broken or has changed; review it with `{}`, and restart sharedos if more than its rules changed", self.source.trust_command())
        })
    }

    /// The rules in force, or what the operator must do.
    pub(crate) fn rules(&self) -> Result<DenyRules, String> {
        let (seen, mut accepted) =
            ((typed::file(&self.source.file).ok(), self.source.record()), self.accepted.lock());
        if let Some((_, rules)) = accepted.as_ref().filter(|(known, _)| *known == seen) {
            return Ok(rules.clone());
        }
        *accepted = None;
        let config = self.source.current().map_err(|trouble| match trouble.status {
            Status::FailedClosed => trouble.message,
            _ => {
                format!("{}; mend it, then run `{}`", trouble.message, self.source.trust_command())
            }
        })?;
        if config.settings != self.settings {
            return Err(
                "the configuration has changed in more than its rules; restart sharedos".to_owned()
            );
        }
        Ok(accepted.insert(((Some(config.text), seen.1), config.rules)).1.clone())
    }
}

#[async_trait]
impl PolicySource for Live {
    type Policy = DenyRules;

    async fn load(&self, context: &AccessContext) -> Result<LoadedPolicy<DenyRules>, PortError> {
        self.rules()?.load(context).await
    }
}
