//! Logins to servers.

use sharedos_login::LoggedOut;

/// What has become of the login to `server`.
pub fn logged_out(server: &str, outcome: &LoggedOut) -> String {
    match outcome {
        LoggedOut::WasNotLoggedIn => format!("You were not logged in to {server}."),
        LoggedOut::Revoked => {
            format!("Logged out of {server}, whose issuer has revoked the login.")
        }
        LoggedOut::Forgotten(_) => format!(
            "Logged out of {server}. Its issuer has not revoked the login, which you can do in your account there."
        ),
    }
}
