//! What a server lists.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sharedos_ports::json::Object;
use sharedos_ports::{
    Action, CapabilityRequirement, InvalidValue, Namespace, ResourcePath, ResourceRef,
};

use super::withheld::Withheld;

/// All but the unreserved characters of RFC 3986.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What a server has besides tools.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Resource,
    Template,
    Prompt,
}

impl Kind {
    /// The field of a listing that holds them.
    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
            Self::Prompt => "prompts",
        }
    }

    /// What it takes to use the one whose URI or name is `key`.
    pub(crate) fn requirement(
        self,
        server: &Namespace,
        key: &str,
    ) -> Result<CapabilityRequirement, InvalidValue> {
        let (path, action) = match self {
            Self::Prompt => (ResourcePath::new(["prompts", key])?, "get"),
            Self::Resource | Self::Template => {
                let encoded = utf8_percent_encode(key, ENCODED).to_string();
                (ResourcePath::new(["resources", &encoded])?, "read")
            }
        };
        Ok(CapabilityRequirement {
            resource: ResourceRef::new(server.clone(), path),
            action: Action::literal(action),
        })
    }
}

#[derive(Default, PartialEq)]
pub(super) struct Offer {
    /// What is pinned: its tools by their local names, and its instructions.
    pub(super) definitions: Object,
    /// The tools that could not be read, each with the reason.
    pub(super) unsound: BTreeMap<String, String>,
    /// Whatever else is not offered, under a name in parentheses.
    pub(super) left_out: BTreeMap<String, Withheld>,
    pub(super) has_resources: bool,
    pub(super) has_completions: bool,
    pub(super) resources: Object,
    pub(super) templates: Object,
    pub(super) prompts: Object,
}

impl Offer {
    pub(super) fn items(&self, kind: Kind) -> &Object {
        match kind {
            Kind::Resource => &self.resources,
            Kind::Template => &self.templates,
            Kind::Prompt => &self.prompts,
        }
    }
}
