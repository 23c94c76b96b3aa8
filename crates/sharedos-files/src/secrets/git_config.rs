//! Git's settings without the credentials among them.

use gix_config::parse::{EventRef, Events, SectionRef};
use gix_config::value::normalize;

use super::tokens::{is_secret_name, tokens};
use super::urls;

/// Git refuses to start on this, which is safer than working without the repository's settings.
const UNPARSABLE: &[u8] = b"[SharedOS cannot parse these settings, and so does not show them\n";

/// These end as the names of secrets do, and name a program, a file or a public key.
const HARMLESS_NAMES: [&str; 3] = ["askpass", "signingkey", "sslkey"];

/// What gives away a command line with a secret in it, in lower case.
const INLINE_SECRETS: [&str; 9] = [
    "password=",
    "--password",
    "sshpass",
    "token=",
    "token:",
    "secret=",
    "api_key=",
    "authorization:",
    "private key-----",
];

/// The text of a git configuration file without its credentials, or `None` if it has none.
///
/// A URL loses only its password or token. A setting that is a secret, or a command with one in it,
/// is left out. So is every comment, since that is where an old credential often stays. If the text
/// cannot be parsed, none of it is returned.
///
/// ```
/// let config = b"[remote \"origin\"]\n\turl = https://ana:hunter2@example.com/app\n";
/// let shown = sharedos_files::without_git_credentials(config).unwrap();
/// assert_eq!(shown, b"[remote \"origin\"]\n\turl = \"https://ana@example.com/app\"\n");
/// ```
pub fn without_git_credentials(config: &[u8]) -> Option<Vec<u8>> {
    let Some(shown) = Shown::of(config) else { return Some(UNPARSABLE.to_vec()) };
    (shown.had_credential || shown.had_comment).then_some(shown.text)
}

/// Whether a git configuration file holds a credential, if only in a comment, or cannot be parsed.
pub fn has_git_credentials(config: &[u8]) -> bool {
    Shown::of(config).is_none_or(|shown| shown.had_credential)
}

#[derive(Default)]
struct Shown {
    text: Vec<u8>,
    had_credential: bool,
    had_comment: bool,
}

impl Shown {
    fn of(config: &[u8]) -> Option<Self> {
        let events = Events::from_bytes(config, None).ok()?;
        let mut shown = Self::default();
        shown.add_settings("", events.frontmatter());
        for section in events.sections() {
            shown.add_section(section);
        }
        Some(shown)
    }

    fn add_section(&mut self, section: SectionRef<'_>) {
        let header = section.header();
        let EventRef::SectionHeader { name, separator, subsection_name } = header else { return };
        let subsection = subsection_name.map(|it| String::from_utf8_lossy(it)).unwrap_or_default();
        let cleaned = urls::without_url_credentials(&subsection);
        if tokens(&cleaned).next().is_some() {
            self.had_credential = true;
            return;
        }
        if cleaned == subsection {
            self.add(header);
        } else {
            self.had_credential = true;
            let subsection_name = Some(cleaned.as_str().into());
            self.add(EventRef::SectionHeader { name, separator, subsection_name });
        }
        self.add_settings(&String::from_utf8_lossy(name).to_lowercase(), section.body());
    }

    fn add_settings<'a>(&mut self, section: &str, events: impl Iterator<Item = EventRef<'a>>) {
        let (mut start, mut name, mut value) = (0, String::new(), Vec::new());
        for event in events {
            match event {
                EventRef::Comment { text, .. } => {
                    self.had_comment = true;
                    self.had_credential |= is_old_credential(&text.to_string());
                    continue;
                }
                EventRef::SectionValueName(text) => {
                    (start, name) = (self.text.len(), text.to_string());
                    value.clear();
                }
                EventRef::ValueNotDone(text)
                | EventRef::ValueDone(text)
                | EventRef::Value(text) => {
                    value.extend_from_slice(text);
                }
                _ => {}
            }
            self.add(event);
            if matches!(event, EventRef::Value(_) | EventRef::ValueDone(_)) {
                let value = normalize(value.as_slice()).to_string();
                self.clean_setting(start, section, &name, &value);
            }
        }
    }

    /// Rewrites or removes the last setting, which begins at `start`, if it holds a credential.
    fn clean_setting(&mut self, start: usize, section: &str, name: &str, value: &str) {
        let cleaned = cleaned_value(section, &name.to_ascii_lowercase(), value);
        if cleaned.as_deref() == Some(value) {
            return;
        }
        self.had_credential = true;
        self.text.truncate(start);
        if let Some(value) = cleaned {
            let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            self.text.extend(format!("{name} = \"{escaped}\"").bytes());
        }
    }

    fn add(&mut self, event: EventRef<'_>) {
        // Writing to memory does not fail.
        let _ = event.write_to(&mut self.text);
    }
}

/// A comment is often a setting that has been put out of use.
fn is_old_credential(comment: &str) -> bool {
    let setting = comment.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
    let setting = setting.filter(|(name, _)| !name.contains(char::is_whitespace));
    setting.into_iter().chain([("", comment)]).any(|(name, value)| {
        cleaned_value("", &name.to_ascii_lowercase(), value).as_deref() != Some(value)
    })
}

/// What may be shown of a setting's `value`, if anything.
fn cleaned_value(section: &str, name: &str, value: &str) -> Option<String> {
    if matches!(value, "" | "true" | "false") {
        return Some(value.to_owned());
    }
    let has_secret_name = is_secret_name(name) && !HARMLESS_NAMES.contains(&name);
    let is_helper_with_arguments = name == "helper" && value.contains(char::is_whitespace);
    // An alias may have any name.
    if section != "alias" && (has_secret_name || name == "extraheader" || is_helper_with_arguments)
    {
        return None;
    }
    let is_bare_proxy = name.ends_with("proxy") && !value.contains("://");
    let cleaned = if is_bare_proxy {
        urls::without_login(value)
    } else {
        urls::without_url_credentials(value)
    };
    let lower = cleaned.to_lowercase();
    let has_secret =
        tokens(&cleaned).next().is_some() || INLINE_SECRETS.iter().any(|sign| lower.contains(sign));
    (!has_secret).then_some(cleaned)
}
