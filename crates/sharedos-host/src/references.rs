//! What stands in a shared configuration for things of one user's: `${NAME}` and `~/`.

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The variables that `text` refers to.
pub(crate) fn names(text: &str) -> Vec<&str> {
    let references = text.split("${").skip(1).filter_map(|rest| rest.split_once('}'));
    references.map(|(name, _)| name).filter(|name| is_name(name)).collect()
}

/// `text` with each `${NAME}` replaced, if `value_of` knows it. A value is not expanded in turn.
pub(crate) fn expand(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((name, rest)) = piece.split_once('}')
            && is_name(name)
            && let Some(value) = value_of(name)
        {
            expanded.push_str(&value);
            expanded.push_str(rest);
        } else {
            expanded.push_str("${");
            expanded.push_str(piece);
        }
    }
    expanded
}

/// `text` with each `${NAME}` left out.
pub(crate) fn without(text: &str) -> String {
    expand(text, |_| Some(String::new()))
}

/// `word`, with the user's home folder in place of a `~/` at its start.
pub(crate) fn with_home(word: &str) -> String {
    match (word.strip_prefix("~/"), std::env::home_dir()) {
        (Some(below), Some(home)) => home.join(below).to_string_lossy().into_owned(),
        _ => word.to_owned(),
    }
}
