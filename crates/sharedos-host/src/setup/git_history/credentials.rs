//! Recognising a credential among git's settings.

/// A user name in a URL that is at least this long is taken for a token.
const SHORTEST_TOKEN: usize = 20;

const SECRET_NAME_ENDINGS: [&str; 6] =
    ["extraheader", "pass", "password", "token", "secret", "apikey"];

/// The name to show for `entry`, if it holds a credential. An entry is a key, a newline and a value.
pub(super) fn setting_with_credential(entry: &str) -> Option<String> {
    let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
    let (section, rest) = key.split_once('.')?;
    let (subsection, name) = rest.rsplit_once('.').unwrap_or(("", rest));

    // `core.askPass` names a program.
    let has_secret_name =
        name != "askpass" && SECRET_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending));
    let is_credential = (has_secret_name && !value.is_empty())
        || (section == "credential" && value.contains("password="))
        || has_url_with_credential(subsection)
        || has_url_with_credential(value);
    if !is_credential {
        return None;
    }
    // Other subsections are often URLs, and so can be the credential.
    let is_plain_remote = section == "remote" && !subsection.contains([':', '@']);
    Some(if subsection.is_empty() || is_plain_remote {
        key.to_owned()
    } else {
        format!("{section}.*.{name}")
    })
}

fn has_url_with_credential(text: &str) -> bool {
    text.split("://").skip(1).any(|after_scheme| {
        let authority = after_scheme.split('/').next().unwrap_or_default();
        let Some((user, _host)) = authority.rsplit_once('@') else { return false };
        user.contains(':') || user.len() >= SHORTEST_TOKEN
    })
}
