//! References to variables, written `${NAME}`.

/// Whether `text` can name a variable.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The variables that `text` refers to.
pub fn names(text: &str) -> Vec<&str> {
    let references = text.split("${").skip(1).filter_map(|rest| rest.split_once('}'));
    references.map(|(name, _)| name).filter(|name| is_name(name)).collect()
}

/// `text` with each `${NAME}` replaced, if `value_of` knows it. A value is not expanded in turn.
pub fn expand(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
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
pub fn without(text: &str) -> String {
    expand(text, |_| Some(String::new()))
}
