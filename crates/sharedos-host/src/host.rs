//! An open project.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use sharedos_admin::{Acting, Error, ErrorKind, Result, Tenant};
use sharedos_files::{Files, Journal};
use sharedos_ports::{AccessContext, AuditEvent, Namespace, ToolNamespaceSettingsStore};
use sharedos_sandbox::Secret;
use sharedos_store::sql::Store;

use crate::config::{Config, Settings, Storage};

use crate::project::Project;
use crate::project::live_rules::LiveRules;
use crate::project::secrets;
use crate::warning::Warning;

type Observer = Arc<dyn Fn(&AuditEvent) + Send + Sync>;

/// An open project: its settings, its rules and its store. Clones are cheap, and share them.
///
/// It dereferences to its [`Tenant`], which lists, revokes, rejects and reads the trail.
///
/// While the configuration is broken or untrusted, all that could widen authority fails, and the
/// kernel refuses agents on the record. Looking and taking away go on.
#[derive(Clone)]
pub struct Host {
    pub(crate) rules: Arc<LiveRules>,
    pub(crate) store: Store,
    pub(crate) tenant: Tenant,
    pub(crate) observer: Option<Observer>,
    pub(crate) journal: Option<Journal>,
    /// Each remembers its value, for all the sandboxes of this host.
    pub(crate) secrets: Arc<[Arc<Secret>]>,
    /// Whether the journal has events that the store could not take.
    pub(crate) is_record_behind: Arc<AtomicBool>,
    warnings: Arc<[Warning]>,
}

impl Project {
    /// Opens the project, if its configuration is sound and trusted as it stands.
    pub async fn open(&self) -> Result<Host> {
        if let Some(embedded) = &self.embedded {
            let (store, config) = embedded.open(&self.environment).await?;
            return Ok(Host::new(LiveRules::new(self.clone(), config, true), store));
        }
        self.open_with(self.current_config()?, true).await
    }

    /// Opens the project even if its configuration has broken or changed since it was trusted,
    /// so that revoking and auditing go on. It then goes by the settings that were last trusted,
    /// and also returns what is wrong with the file.
    pub async fn open_as_last_trusted(&self) -> Result<(Host, Option<Error>)> {
        if self.is_embedded() {
            return Ok((self.open().await?, None));
        }
        let trouble = match self.current_config() {
            Ok(config) => return Ok((self.open_with(config, true).await?, None)),
            Err(trouble) => trouble,
        };
        match self.last_trusted_config() {
            Some(config) => Ok((self.open_with(config, false).await?, Some(trouble))),
            None => Err(trouble),
        }
    }

    async fn open_with(&self, config: Config, is_current: bool) -> Result<Host> {
        let mut warnings = Vec::new();
        let store = self.open_store(&config.settings.store, &mut warnings).await?;
        let rules = LiveRules::new(self.clone(), config, is_current);
        let host = Host::new(rules, store);
        warnings.extend(host.record_what_was_left().await.err().map(Warning::RecordBehind));
        Ok(Host { warnings: warnings.into(), ..host })
    }
}

impl Host {
    pub(crate) fn new(rules: LiveRules, store: Store) -> Self {
        let rules = Arc::new(rules);
        let Settings { tenant, owner, .. } = &rules.settings;
        let guard = Arc::clone(&rules);
        let tenant = Tenant::new(store.clone(), tenant.clone(), owner.clone())
            .guarded_by(move || guard.current().map(drop));
        Self {
            journal: rules.settings.journal(),
            secrets: secrets::of_project(&rules).into(),
            is_record_behind: Arc::default(),
            rules,
            store,
            tenant,
            observer: None,
            warnings: Arc::default(),
        }
    }

    /// The settings that it was opened with.
    pub fn settings(&self) -> &Settings {
        &self.rules.settings
    }

    /// The project that it was opened from.
    pub fn project(&self) -> &Project {
        &self.rules.project
    }

    /// What came up while it was opened.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Shows `observer` each event of the kernels that this host starts from now on. It sees them
    /// on their way to the store, and so also those that the store cannot keep. It must not block.
    #[must_use]
    pub fn observed_by(self, observer: impl Fn(&AuditEvent) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// For one of several instances that serve a project. On PostgreSQL they share no state folder, so
    /// undo and drafts are turned off, with a warning, unless `[undo] folder` names one for the journal.
    pub fn among_instances(self) -> (Self, Option<Warning>) {
        let Settings { store, root, undo, .. } = self.settings();
        let is_unshared = matches!(store, Storage::Url(_)) && undo.folder.is_none();
        match self.journal.clone().filter(|_| is_unshared && root.is_some()) {
            Some(journal) => {
                let journal = Some(journal.keeping_for(Duration::ZERO).without_drafts());
                (Self { journal, ..self }, Some(Warning::UndoIsOff))
            }
            None => (self, None),
        }
    }

    /// The context of one turn. Configured namespaces are on unless the owner has switched them off.
    pub async fn context(&self, acting: &Acting) -> Result<AccessContext> {
        let context = self.context_with_all_namespaces(acting);
        let choices = self.store.choices(&context).await;
        let choices = choices.map_err(|error| Error::new(ErrorKind::FailedClosed, error))?;
        Ok(context.with_choices(choices))
    }

    pub(crate) fn context_with_all_namespaces(&self, acting: &Acting) -> AccessContext {
        let mut context = self.bare_context(acting);
        context.enabled_tool_namespaces =
            self.settings().tool_namespaces().flat_map(Namespace::new).collect();
        context
    }

    /// The version of the rules in force. If none are, the error says what the operator must do.
    pub fn policy_version(&self) -> Result<String> {
        Ok(self.rules.current()?.version().to_owned())
    }

    /// Something that differs after any change to a grant, a rule, a pin or a namespace's switch,
    /// and after a token is revoked. There is none while the store is down.
    pub async fn revision(&self) -> Option<String> {
        let of_store = self.store.revision().await.ok()?;
        Some(format!("{of_store} {:?}", self.policy_version().ok()))
    }

    /// Fails unless the configuration is sound, trusted, and still has the settings of this host.
    pub fn require_trust(&self) -> Result {
        self.rules.current().map(drop)
    }

    /// What an agent may be told while the configuration is broken or untrusted. The reason itself
    /// can quote a secret from the file.
    pub fn config_notice(&self) -> Option<String> {
        self.require_trust().err()?;
        Some(format!(
            "the configuration is broken or has changed; review it with `{}`, \
             and restart sharedos if a setting was changed or removed",
            self.rules.project.trust_command()
        ))
    }

    pub(crate) fn files(&self) -> Result<Option<Files>> {
        let Some(root) = &self.settings().root else { return Ok(None) };
        let files = Files::open(root)?.protecting(self.settings().own_files());
        Ok(Some(self.journal.clone().into_iter().fold(files, Files::with_journal)))
    }
}

impl Deref for Host {
    type Target = Tenant;

    fn deref(&self) -> &Tenant {
        &self.tenant
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("settings", self.settings()).finish_non_exhaustive()
    }
}
