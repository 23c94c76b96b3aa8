//! Letting a connected client's commands use git.

use sharedos_admin::Result;
use sharedos_sandbox::shell;

use super::Question;
use super::editor::{ConfigEditor, extend_list};
use crate::project::Project;
use crate::setup::git_history;
use crate::setup::init::GIT_SEAL;
use crate::warning::Warning;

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
