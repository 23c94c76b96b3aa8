//! What `connect` puts in the personal layer.

use sharedos_admin::Result;
use sharedos_clients::Client;

use super::editor::ConfigEditor;
use crate::project::is_same_but_for_layout;

const HEADING: &str = "\
# Your own rules, grants and values for this project. Run `sharedos trust` after a change.
# `sharedos connect` rewrites the tables under `clients`, and keeps all others.
";

pub(super) struct PersonalEditor {
    /// The `[[deny]]` and `[[grant]]` tables that come from the client's settings. It starts empty,
    /// and replaces those of the last time. A rule's name must be free in the whole layer, so begin it
    /// with the client's program.
    pub(super) imported: ConfigEditor,
    layer: ConfigEditor,
    client: Client,
}

impl PersonalEditor {
    pub(super) fn of(text: &str, client: Client) -> Result<Self> {
        Ok(Self { imported: ConfigEditor::of("")?, layer: ConfigEditor::of(text)?, client })
    }

    pub(super) fn text(&self) -> Result<String> {
        let mut layer = self.layer.clone();
        layer.replace_subtable("clients", self.client.program(), &self.imported)?;
        let (old, new) = (self.layer.original(), layer.text());
        Ok(if is_same_but_for_layout(old, &new) {
            old.to_owned()
        } else if old.is_empty() {
            format!("{HEADING}\n{}", new.trim_start())
        } else {
            new
        })
    }
}
