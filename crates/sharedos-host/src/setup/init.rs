//! Starting a project.

use std::fs::File;
use std::io::{ErrorKind, Seek, Write};

use sharedos_admin::{Error, Result};

use crate::config::{Config, Settled, Storage, TEMPLATE};
use crate::project::Project;
use crate::project::aliases::survey_fully;
use crate::project::store::Found;
use crate::setup::git_history::{self, GitFinding};
use crate::warning::Warning;

/// What keeps the template's exception to the rule `git` from counting.
pub(crate) const GIT_SEAL: &str = "# To open .git to them, remove the # from the next line.\n# ";

/// A project that has just been written and trusted.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Initialised {
    /// Where its grants and audit trail are kept.
    pub store: Storage,
    /// Whether that store has live grants from before, which count.
    pub has_grants: bool,
    /// What commands could learn from git although the rules refuse it.
    pub git_findings: Vec<GitFinding>,
    /// Whether commands and confined servers may use git.
    pub is_git_open: bool,
    /// What could not be checked.
    pub warnings: Vec<Warning>,
}

impl Project {
    /// Writes the default configuration, and trusts it.
    ///
    /// It replaces no file, and does not trust a store whose grants may be somebody else's.
    /// Commands may use git unless there is a [finding](GitFinding) against that.
    pub async fn init(&self) -> Result<Initialised> {
        self.init_asking(|_| std::future::ready(false)).await
    }

    /// As [`init`](Self::init). If there are findings, `open_git` says whether commands may use git
    /// all the same.
    pub async fn init_asking<Answer: Future<Output = bool>>(
        &self,
        open_git: impl FnOnce(Vec<GitFinding>) -> Answer,
    ) -> Result<Initialised> {
        self.require_file()?;
        let with_git_open = TEMPLATE.replace(GIT_SEAL, "");
        let mut file = self.create_file()?;
        file.write_all(TEMPLATE.as_bytes())?;

        let opened =
            Config::parse(self.file(), with_git_open, &self.environment, Settled::default())?;
        let git_findings = git_history::findings(&opened.settings, &opened.rules).await?;
        let is_git_open = git_findings.is_empty() || open_git(git_findings.clone()).await;
        if is_git_open {
            file.set_len(0)?;
            file.rewind()?;
            file.write_all(opened.text.as_bytes())?;
            git_history::accept(&opened.settings, &opened.rules).await?;
        }

        Ok(Initialised { git_findings, is_git_open, ..self.trust_first_text().await? })
    }

    /// As [`init`](Self::init), with git left closed and unexamined.
    pub(crate) async fn init_with_git_closed(&self) -> Result<Initialised> {
        self.create_file()?.write_all(TEMPLATE.as_bytes())?;
        self.trust_first_text().await
    }

    async fn trust_first_text(&self) -> Result<Initialised> {
        let config = self.config_to_trust()?;
        survey_fully(&config.settings, &config.rules).await?;
        let storage = &config.settings.store;
        let is_store_named = self.environment.store_override.is_some();
        let trust_command = self.trust_command();
        let stopped = |problem: String| {
            Error::invalid(format!("wrote {}, but {problem}", self.file().display()))
        };

        // Trusting it would also trust a store that came with the folder.
        if config.settings.has_store_file() && !self.has_been_trusted() && !is_store_named {
            return Err(stopped(format!(
                "a store exists already; delete {storage} unless its grants are yours, \
                 then run `{trust_command}`"
            )));
        }

        let mut warnings = Vec::new();
        let has_grants = match self.find_store_if_reachable(storage, &mut warnings).await? {
            Some(Found::Expected(store)) => {
                self.remember_store(storage, &store).await?;
                let grants = store.grants(&config.settings.tenant).await?;
                store.close().await;
                grants.iter().any(|grant| !grant.ended)
            }
            Some(Found::Lost(loss)) => return Err(stopped(self.lost_store(&loss).to_string())),
            None => false,
        };
        // The state folder outlives a project, so these may be another's that had this path.
        if has_grants && !is_store_named && !self.file().with_file_name(".sharedos").exists() {
            self.forget_trust()?;
            return Err(stopped(format!(
                "an earlier project at this path left grants; \
                 delete {storage} unless they should count, then run `{trust_command}`"
            )));
        }

        self.record_trust(&config)?;
        let store = storage.clone();
        Ok(Initialised {
            store,
            has_grants,
            git_findings: Vec::new(),
            is_git_open: false,
            warnings,
        })
    }

    fn create_file(&self) -> Result<File> {
        let path = self.file().display();
        File::create_new(self.file()).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => {
                let command = self.trust_command();
                Error::invalid(format!("{path} exists already; to use it, run `{command}`"))
            }
            _ => Error::failed(format!("cannot write {path}: {error}")),
        })
    }
}
