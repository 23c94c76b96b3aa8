//! The configuration as a policy source: read again for each turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use sharedos_admin::{Error, ErrorKind, Result};
use sharedos_policy::DenyRules;
use sharedos_ports::{AccessContext, LoadedPolicy, PolicySource, PortError, async_trait};

use crate::config::{Config, Personal, Settings, Table, takes_nothing_away};
use crate::project::Project;
use crate::project::aliases::LiveAliases;
use sharedos_files::read_text;

pub(crate) struct LiveRules {
    pub(crate) project: Project,
    /// What the process was started with.
    pub(crate) settings: Settings,
    state: Mutex<State>,
    aliases: Arc<LiveAliases>,
}

struct State {
    accepted: Option<Accepted>,
    /// The servers that the process has started, and the clients whose keys it has handed out.
    used: BTreeSet<Table>,
}

/// What was last found trusted.
struct Accepted {
    text: String,
    personal: String,
    /// With the text alone, an older file that was put back would count again after a newer one
    /// had been trusted.
    records: [Option<Vec<u8>>; 3],
    settings: Settings,
    rules: DenyRules,
}

impl LiveRules {
    pub(crate) fn new(project: Project, config: Config, is_current: bool) -> Self {
        let Config { text, personal, settings, rules, .. } = config;
        let records = project.bytes_of_records(&settings.main_file);
        let accepted =
            Accepted { text, personal: personal.text, records, settings: settings.clone(), rules };
        let state = State { accepted: is_current.then_some(accepted), used: BTreeSet::new() };
        let aliases = LiveAliases::new(settings.clone());
        Self { project, settings, state: Mutex::new(state), aliases }
    }

    /// The rules in force, or what the operator must do.
    pub(crate) fn current(&self) -> Result<DenyRules> {
        Ok(self.aliases.last_added_to(self.as_written()?))
    }

    /// The rules as they were last trusted, with the aliases that the project has now.
    pub(crate) async fn last_trusted(&self) -> Result<DenyRules> {
        self.aliases.add_to(self.project.config_in_force()?.rules).await
    }

    /// Begins the slow part of the first turn, so that other work can be done meanwhile.
    pub(crate) fn warm_up(&self) {
        if let Ok(rules) = self.as_written() {
            self.aliases.survey_ahead(rules);
        }
    }

    fn as_written(&self) -> Result<DenyRules> {
        if self.project.is_embedded() {
            return DenyRules::new([]).map_err(Error::failed);
        }
        let text = read_text(self.project.file()).ok();
        let personal = Personal::read(&self.settings.state, &self.settings.main_file).ok();
        let records = self.project.bytes_of_records(&self.settings.main_file);
        let State { accepted, used } = &mut *self.state.lock();
        if let Some(accepted) = &*accepted
            && Some(&accepted.text) == text.as_ref()
            && Some(&accepted.personal) == personal.as_ref()
            && accepted.records == records
        {
            return Ok(accepted.rules.clone());
        }

        *accepted = None;
        let config = self.project.current_config().map_err(|error| self.with_remedy(error))?;
        if !takes_nothing_away(&self.settings, &config.settings, used) {
            let message = "the configuration no longer gives all that this process was started with; restart sharedos";
            return Err(Error::new(ErrorKind::FailedClosed, message));
        }
        let Config { text, personal, settings, rules, .. } = config;
        *accepted = Some(Accepted {
            text,
            personal: personal.text,
            records,
            settings,
            rules: rules.clone(),
        });
        Ok(rules)
    }

    /// Fails unless the configuration still gives what `table` gave at the start. From then on, a
    /// change that takes from that table stops the process.
    pub(crate) fn use_table(&self, table: Table) -> Result {
        self.current()?;
        let State { accepted, used } = &mut *self.state.lock();
        if !accepted.as_ref().is_some_and(|now| table.is_kept(&self.settings, &now.settings)) {
            let message = "its settings have changed since this process started; restart sharedos";
            return Err(Error::new(ErrorKind::FailedClosed, message));
        }
        used.insert(table);
        Ok(())
    }

    fn with_remedy(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Untrusted {
            return error;
        }
        let message = format!("{error}; mend it, then run `{}`", self.project.trust_command());
        Error::new(ErrorKind::Untrusted, message)
    }
}

#[async_trait]
impl PolicySource for LiveRules {
    type Policy = DenyRules;

    async fn load(&self, context: &AccessContext) -> Result<LoadedPolicy<DenyRules>, PortError> {
        self.aliases.add_to(self.as_written()?).await?.load(context).await
    }
}
