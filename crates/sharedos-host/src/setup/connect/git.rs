//! Letting a connected client's commands use git.

use std::path::{Path, PathBuf};

use sharedos_admin::Result;
use sharedos_sandbox::{outer_repository, shell};

use super::Question;
use super::editor::{ConfigEditor, extend_list};
use crate::config::Settings;
use crate::project::Project;
use crate::setup::git_history;
use crate::setup::init::GIT_SEAL;
use crate::warning::Warning;

/// Names the repository above the root in the configuration, if there is one, and gives its folder.
/// One that holds the whole home is no project's.
pub(super) fn add_repository_above(
    settings: &Settings,
    editor: &mut ConfigEditor,
) -> Result<Option<PathBuf>> {
    let Some(root) = settings.root.as_deref().filter(|_| settings.sandbox.repository.is_none())
    else {
        return Ok(None);
    };
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let holds_home = |top: &Path| home.as_ref().is_some_and(|home| home.starts_with(top));
    let top = root.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok());
    let top = top.filter(|top| top != &root && top.parent().is_some() && !holds_home(top));
    let Some(top) = top.filter(|top| outer_repository(root, Some(top)).is_some()) else {
        return Ok(None);
    };
    // A relative path also serves in other clones.
    let written = match settings.folder().strip_prefix(top).map(|below| below.iter().count()) {
        Ok(0) => ".".to_owned(),
        Ok(depth) => vec![".."; depth].join("/"),
        Err(_) => top.to_string_lossy().into_owned(),
    };
    editor.table("sandbox")?.insert("repository", toml_edit::value(written));
    Ok(Some(top.to_owned()))
}

/// Gives the rule `git` its exception, unless the history holds a secret and the answer is no.
pub(super) async fn open(
    project: &Project,
    editor: &mut ConfigEditor,
    warnings: &mut Vec<Warning>,
    ask: &mut impl AsyncFnMut(Question) -> bool,
) -> Result {
    let is_closed = editor.named("deny", "git").is_some_and(|it| !it.contains_key("except_tools"));
    if !is_closed {
        return Ok(());
    }
    // `init` leaves the line as a comment. If that has been edited, the line is written anew.
    let mut opened = ConfigEditor::of(&editor.text().replace(GIT_SEAL, ""))?;
    if let Some(rule) = opened.named("deny", "git") {
        extend_list(rule, "except_tools", &[shell::TOOL, shell::SERVER_TOOL]);
    }

    let config = project.parse_text(opened.text())?;
    let findings = git_history::findings(&config.settings, &config.rules).await?;
    if findings.is_empty() || ask(Question::Git(findings)).await {
        *editor = opened;
    } else {
        warnings.push(Warning::GitStaysClosed);
    }
    Ok(())
}
