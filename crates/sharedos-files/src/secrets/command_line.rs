//! Masking the secrets in a shell's command line, for people who must still see what it does.

use super::arguments::{announces_secret, is_literal, names_secret};
use super::tokens::tokens;
use super::urls::passwords;

const MARK: &str = "…";
/// What a shell acts on, besides white space and quotes. None of it is ever masked.
const OPERATORS: [char; 10] = [';', '&', '|', '(', ')', '<', '>', '`', '$', '\\'];
const QUOTES: [char; 2] = ['"', '\''];

/// `line` with `…` for each value that is plainly a secret, by its form or by the name before it.
///
/// ```
/// let shown = sharedos_files::command_without_secrets("login --token 9f8e7d; ls --key; deploy");
/// assert_eq!(shown, "login --token …; ls --key; deploy");
/// ```
pub fn command_without_secrets(line: &str) -> String {
    let ends_a_word = |it: char| {
        it.is_whitespace() || it == '?' || OPERATORS.contains(&it) || QUOTES.contains(&it)
    };
    let (mut shown, mut is_announced) = (String::new(), false);
    for part in line.split_inclusive(ends_a_word) {
        let word = part.strip_suffix(ends_a_word).unwrap_or(part);
        let end = part.get(word.len()..).unwrap_or_default();
        let is_scheme = ["bearer", "basic"].iter().any(|it| word.eq_ignore_ascii_case(it));
        if is_announced && !is_scheme && !word.starts_with('-') && is_literal(word) {
            shown.push_str(MARK);
        } else {
            shown.push_str(&masked(word));
        }
        shown.push_str(end);

        // After `NAME= `, a shell takes the next word for the program.
        let leads_to_a_value = end.starts_with(QUOTES) || (end == " " && !word.ends_with('='));
        let is_between = word.is_empty() || is_scheme;
        is_announced = leads_to_a_value && (announces_secret(word) || (is_announced && is_between));
    }
    shown
}

/// `word` without its tokens, the password of its URL, and a value that it assigns to a secret's name.
fn masked(word: &str) -> String {
    let assigned = word.match_indices('=').take(4).find_map(|(at, _)| {
        let (start, value) = word.split_at_checked(at + 1)?;
        let name = start.rsplit(['=', ':']).nth(1)?;
        (names_secret(name) && is_literal(value)).then_some(start)
    });
    let kept = assigned.unwrap_or(word);
    let mut shown = kept.to_owned();
    for password in passwords(kept).filter(|it| !it.is_empty()).take(4) {
        shown = shown.replacen(&format!("{password}@"), &format!("{MARK}@"), 1);
    }
    let is_in_token = |it: char| it.is_ascii_alphanumeric() || "_-.".contains(it);
    let pieces = shown.split_inclusive(|it| !is_in_token(it));
    let pieces = pieces
        .map(|it| tokens(it).next().map_or(it.to_owned(), |token| it.replacen(token, MARK, 1)));
    pieces.chain(assigned.map(|_| MARK.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::command_without_secrets;

    #[test]
    fn a_value_is_masked_and_all_around_it_stays() {
        for (line, shown) in [
            ("PGPASSWORD=swordfish psql", "PGPASSWORD=… psql"),
            ("API_KEY='swordfish' run", "API_KEY='…' run"),
            ("run --password=swordfish -v", "run --password=… -v"),
            ("run --token 'swordfish'|sh", "run --token '…'|sh"),
            ("curl -H 'Authorization: Bearer swordfish' x", "curl -H 'Authorization: Bearer …' x"),
            ("curl https://a.example/?token=swordfish&b=2", "curl https://a.example/?token=…&b=2"),
            ("psql postgres://ana:swordfish@db/ana", "psql postgres://ana:…@db/ana"),
            (concat!("echo ghp_", "0123456789abcdefgh>f"), "echo …>f"),
        ] {
            assert_eq!(command_without_secrets(line), shown);
        }
    }

    #[test]
    fn what_runs_is_not_masked() {
        for line in [
            "TOKEN= rm -rf x",
            "ls --key; rm x",
            "ls --key\nrm x",
            "run --token $(cat f) --key `cat g`",
            "TOKEN=$OTHER make test",
        ] {
            assert_eq!(command_without_secrets(line), line);
        }
    }
}
