//! Reading a connection URL and the `PG*` variables, by libpq's rules.
//!
//! sqlx skips what it does not know or cannot parse, which would drop a demand for security without
//! a word. No error here quotes a value: in a mistyped URL, any of them may be part of the password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::sql::{Result, StoreError};

enum Support {
    Full,
    /// The values that are supported, and the remedy for any other.
    Only(&'static [&'static str], &'static str),
    /// No value is supported. It holds the remedy.
    Missing(&'static str),
}

use Support::{Full, Missing, Only};

const VERIFY: &str = "remove it, and use sslmode=verify-full to authenticate the server";
const REMOVE: &str = "remove it";
const SPELL_OUT: &str = "remove it, and write the service's settings in the URL";

/// libpq's options that have a variable. Those without one are refused as unknown.
const OPTIONS: &[(&str, &str, Support)] = &[
    ("host", "PGHOST", Full),
    ("hostaddr", "PGHOSTADDR", Full),
    ("port", "PGPORT", Full),
    ("dbname", "PGDATABASE", Full),
    ("user", "PGUSER", Full),
    ("password", "PGPASSWORD", Full),
    ("application_name", "PGAPPNAME", Full),
    ("options", "PGOPTIONS", Full),
    ("sslmode", "PGSSLMODE", Full),
    ("sslrootcert", "PGSSLROOTCERT", Full),
    ("sslcert", "PGSSLCERT", Full),
    ("sslkey", "PGSSLKEY", Full),
    ("channel_binding", "PGCHANNELBINDING", Only(&["disable", "prefer"], VERIFY)),
    ("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"], VERIFY)),
    ("client_encoding", "PGCLIENTENCODING", Only(&["UTF8", "UTF-8"], REMOVE)),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Only(&["any"], "name the primary alone")),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Only(&["disable"], REMOVE)),
    ("sslnegotiation", "PGSSLNEGOTIATION", Only(&["postgres"], REMOVE)),
    ("sslcertmode", "PGSSLCERTMODE", Only(&["allow"], REMOVE)),
    ("sslcompression", "PGSSLCOMPRESSION", Only(&["0"], REMOVE)),
    ("sslsni", "PGSSLSNI", Only(&["1"], REMOVE)),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Only(&["TLSv1.2"], REMOVE)),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Only(&["TLSv1.3"], REMOVE)),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Missing("remove it, as the wait is always 4 s")),
    ("require_auth", "PGREQUIREAUTH", Missing(VERIFY)),
    ("requiressl", "PGREQUIRESSL", Missing(VERIFY)),
    ("requirepeer", "PGREQUIREPEER", Missing(REMOVE)),
    ("sslcrl", "PGSSLCRL", Missing(REMOVE)),
    ("sslcrldir", "PGSSLCRLDIR", Missing(REMOVE)),
    ("krbsrvname", "PGKRBSRVNAME", Missing(REMOVE)),
    ("gsslib", "PGGSSLIB", Missing(REMOVE)),
    ("gssdelegation", "PGGSSDELEGATION", Only(&["0"], REMOVE)),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"], REMOVE)),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION", Only(&["3.0"], REMOVE)),
    ("service", "PGSERVICE", Missing(SPELL_OUT)),
];

pub(super) fn refused(problem: impl Into<String>) -> StoreError {
    StoreError::Refused(problem.into())
}

/// The value of each option that is set, from the URL or else from its variable.
pub(super) struct Parameters {
    values: BTreeMap<String, String>,
    /// The user's home folder.
    pub(super) home: Option<String>,
}

impl Parameters {
    pub(super) fn read(url: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name| environment(name).filter(|value| !value.is_empty());
        let mut values = read_url(url)?;
        // libpq would use the URL's alone, and sqlx would join them.
        if values.contains_key("options") && variable("PGOPTIONS").is_some() {
            return Err(refused("both `options` and PGOPTIONS are set; remove one"));
        }
        for (option, variable_name, support) in OPTIONS {
            let (value, source) = match (values.get(*option), variable(variable_name)) {
                (Some(value), _) => (value.clone(), format!("the URL's option {option}")),
                (None, Some(value)) => (value, format!("the variable {variable_name}")),
                (None, None) => continue,
            };
            match support {
                Missing(remedy) => {
                    return Err(refused(format!("{source} is not supported; {remedy}")));
                }
                Only(known, remedy) if !known.iter().any(|it| it.eq_ignore_ascii_case(&value)) => {
                    let known = known.join(" or ");
                    return Err(refused(format!("{source} can only be {known}; {remedy}")));
                }
                Full | Only(..) => values.insert((*option).to_owned(), value),
            };
        }
        Ok(Self { values, home: variable("HOME") })
    }

    pub(super) fn get(&self, option: &str) -> Option<&str> {
        self.values.get(option).map(String::as_str)
    }
}

/// Reads `postgres://[USER[:PASSWORD]@][HOST][:PORT][/DBNAME][?OPTION=VALUE&...]`. Unlike in other
/// URLs, `+` and `#` stand for themselves.
fn read_url(url: &str) -> Result<BTreeMap<String, String>> {
    let Some(("postgres" | "postgresql", rest)) = url.trim().split_once("://") else {
        return Err(refused("the URL must start with postgres://"));
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    if dbname.contains('@') || query.contains('@') {
        return Err(refused(
            "the URL has an @ after its host; in a password or any other value, \
             write @ as %40, / as %2F and ? as %3F",
        ));
    }
    let (login, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port),
        _ => (address, ""),
    };
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);

    let mut values = BTreeMap::new();
    let parts = [
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", dbname),
    ];
    for (option, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        values.insert(option.to_owned(), decode(option, value)?);
    }

    let mut follows_password = false;
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (option, value) = pair.split_once('=').unwrap_or((pair, ""));
        if !OPTIONS.iter().any(|(known, ..)| *known == option) {
            return Err(unknown(option, follows_password));
        }
        if value.is_empty() {
            return Err(refused(format!("the URL's option {option} has no value; remove it")));
        }
        values.insert(option.to_owned(), decode(option, value)?);
        follows_password |= option == "password";
    }
    Ok(values)
}

fn unknown(option: &str, follows_password: bool) -> StoreError {
    if follows_password {
        return refused(
            "an option after the URL's password is not supported; remove it, \
             or if it is part of the password, write & as %26",
        );
    }
    let supported = OPTIONS.iter().filter(|(.., support)| matches!(support, Full));
    let supported = Vec::from_iter(supported.map(|(name, ..)| *name)).join(", ");
    refused(format!(
        "the URL's option {option:?} is not supported; remove it, or use one of {supported}"
    ))
}

fn decode(option: &str, text: &str) -> Result<String> {
    let starts_with_hex = |rest: &str| match rest.as_bytes() {
        [high, low, ..] => high.is_ascii_hexdigit() && low.is_ascii_hexdigit(),
        _ => false,
    };
    let well_formed = text.split('%').skip(1).all(starts_with_hex);
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if well_formed && !decoded.contains('\0') => Ok(decoded.into_owned()),
        _ => Err(refused(format!("the URL's {option} has a bad % escape; write % itself as %25"))),
    }
}
