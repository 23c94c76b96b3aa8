//! Keys that two programs would read differently.

/// Whether a program that ignores letter case, as Go's JSON decoder does, takes two keys for one.
pub fn is_same_key_in_any_case(a: &str, b: &str) -> bool {
    fold(a).eq(fold(b))
}

/// Down and then up, so that the Kelvin sign meets `K` and the long s meets `S`.
pub(crate) fn fold(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_lowercase).flat_map(char::to_uppercase)
}
