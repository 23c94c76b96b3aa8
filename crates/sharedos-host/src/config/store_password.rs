//! Showing a store's URL without its password.

use std::borrow::Cow;

use regex::Regex;
use serde::Deserialize;
use sharedos_admin::text::list;
use toml::Spanned;

/// Hides the store's password in a configuration's `text`, and nothing else: a mask in a command could hide a change to it.
pub(crate) fn with_password_masked(text: &str) -> String {
    /// A password after the user's name, or as an option.
    const PASSWORD: &str = "(://[^:/?#]*:)[^/?#]*(@)|([?&]password=)[^&#]*";

    #[derive(Deserialize)]
    struct StoreKey {
        store: Spanned<String>,
    }

    let mut shown = text.to_owned();
    if let Ok(StoreKey { store }) = toml::from_str(text)
        && let Some(("postgres" | "postgresql", _)) = store.get_ref().trim().split_once("://")
        && let Ok(password) = Regex::new(PASSWORD)
        && let Cow::Owned(masked) = password.replace_all(store.get_ref(), "${1}${3}…${2}")
    {
        shown.replace_range(store.span(), &format!("{masked:?}"));
    }
    shown
}

/// It splits a URL as the store does, which refuses one that could be split in another way.
pub(crate) fn without_password(url: &str) -> String {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (scheme, rest) = address.split_once("://").unwrap_or_default();
    let mut shown = match rest.rsplit_once('@') {
        Some((login, host_and_name)) => {
            format!("{scheme}://{}@{host_and_name}", login.split(':').next().unwrap_or_default())
        }
        None => address.to_owned(),
    };
    let options = list(query.split('&').filter(|it| !it.starts_with("password=")), "&");
    if !options.is_empty() {
        shown = format!("{shown}?{options}");
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::without_password;

    #[test]
    fn a_url_loses_its_password_and_nothing_else() {
        for (url, shown) in [
            ("postgres://db/shop", "postgres://db/shop"),
            ("postgres://ana@db:5432/shop", "postgres://ana@db:5432/shop"),
            ("postgres://ana:p:w@d@db/shop", "postgres://ana@db/shop"),
            ("postgresql://db?password=pw&sslmode=require", "postgresql://db?sslmode=require"),
            ("postgres://db?password=pw", "postgres://db"),
        ] {
            assert_eq!(without_password(url), shown);
        }
    }
}
