//! Tokens whose issuers give them a prefix, and the names under which other secrets are kept.

/// GitHub, GitLab, npm, PyPI, RubyGems, Docker, Slack, Stripe, OpenAI and Anthropic,
/// Hugging Face, Google, AWS, DigitalOcean, Vault, SendGrid, age, and any JSON web token.
const PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- npm_ pypi- \
    rubygems_ dckr_pat_ xoxb- xoxp- xoxa- xapp- sk_live_ rk_live_ whsec_ sk- hf_ AIza ya29. \
    GOCSPX- AKIA ASIA dop_v1_ hvs. SG. AGE-SECRET-KEY- eyJhbGci";

/// How many characters follow the prefix at least.
const SHORTEST_BODY: usize = 16;

const SECRET_NAME_ENDINGS: [&str; 14] = [
    "pass",
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "auth",
    "key",
    "keybase",
    "keydata",
    "credential",
    "credentials",
    "authorization",
];

/// The words of `text` that have the form of some issuer's token.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    words.filter(|word| word.len() > SHORTEST_BODY).filter(|word| {
        let mut bodies = PREFIXES.split(' ').filter_map(|prefix| word.strip_prefix(prefix));
        // `npm_config_registry_url` is no token.
        bodies.any(|body| body.len() >= SHORTEST_BODY && !is_words(body))
    })
}

fn is_words(text: &str) -> bool {
    text.contains(['_', '-', '.']) && !text.contains(|c: char| c.is_ascii_digit())
}

/// Whether a setting or variable that is called `name` is meant for a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
    let letters = letters.to_ascii_lowercase();
    SECRET_NAME_ENDINGS.iter().any(|ending| letters.ends_with(ending))
}
