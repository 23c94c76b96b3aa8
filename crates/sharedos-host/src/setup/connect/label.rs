//! The label `untrusted` on what servers return, and the rule that asks after it.

use serde_json::Value;
use sharedos_admin::Result;
use toml_edit::{Table, value};

use super::editor::{ConfigEditor, extend_list, new_list, strings};
use crate::project::Project;

const LABEL: &str = "untrusted";
const RULE: &str = "ask-after-untrusted";

fn tools_of(server: &str) -> String {
    format!("{server}:/tools")
}

pub(super) fn unlabelled_servers(editor: &ConfigEditor) -> Vec<String> {
    let mut servers = editor.names("servers");
    for rule in editor.tables("deny").into_iter().filter(|rule| strings(*rule, "name") == [RULE]) {
        servers.retain(|server| !strings(rule, "resources").contains(&tools_of(server).as_str()));
    }
    servers
}

/// The rule starts by covering every tool, since a server has to run before it can claim anything.
pub(super) fn add(editor: &mut ConfigEditor, servers: &[String]) -> Result {
    let everything: Vec<_> = servers.iter().map(|server| format!("{server}:/")).collect();
    let mut label = Table::new();
    label.insert("name", value(LABEL));
    extend_list(&mut label, "resources", &everything);
    editor.push("label", label)?;

    let tools: Vec<_> = servers.iter().map(|server| tools_of(server)).collect();
    if let Some(rule) = editor.named("deny", RULE) {
        extend_list(rule, "resources", &tools);
        return Ok(());
    }
    let mut rule = Table::new();
    rule.decor_mut().set_prefix(
        "\n# What a server returns can sway an agent. From then on, its calls need your approval.\n",
    );
    rule.insert("name", value(RULE));
    rule.insert("after", value(new_list(&[LABEL])));
    rule.insert("ask", value(true));
    extend_list(&mut rule, "resources", &tools);
    editor.push("deny", rule)
}

/// `text`, with an exception for each tool of `servers` that claims to be read-only. The names are
/// written out, so that no later claim of a server's decides anything.
pub(super) async fn spare_read_only(
    project: &Project,
    text: &str,
    servers: &[String],
) -> Result<String> {
    let host = project.open().await?;
    let statuses = host.statuses_of(|name| servers.iter().any(|server| server == name)).await;
    host.close().await;

    let mut spared = Vec::new();
    for status in statuses? {
        for tool in &status.tools {
            let definition = status.definitions.get(tool);
            let claim = definition.and_then(|it| it.pointer("/annotations/readOnlyHint"));
            if claim == Some(&Value::Bool(true)) {
                spared.push(format!("{}.{tool}", status.name));
            }
        }
    }
    let mut editor = ConfigEditor::of(text)?;
    if let Some(rule) = editor.named("deny", RULE) {
        extend_list(rule, "except_tools", &spared);
    }
    Ok(editor.text())
}
