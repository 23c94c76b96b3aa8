//! Leaving a server's access tokens to the host, which may get them by OAuth.

use sharedos_ports::async_trait;

/// Gives the bearer tokens for a server that is reached by URL. It never starts a login.
///
/// Its futures run on the server's own thread, and are not cancelled while the server is kept.
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// The token to send, renewed first if it is about to expire and that can be done.
    async fn token(&self) -> Option<String>;

    /// Another token to try, after the server has answered `rejected` with 401 and this `challenge`,
    /// which is its `WWW-Authenticate`. With none, a person has to log in. The error says why that
    /// cannot be told now, and must quote no token.
    async fn renew(
        &self,
        rejected: Option<&str>,
        challenge: &str,
    ) -> Result<Option<String>, String>;

    /// Is told of the `challenge` with which the server has asked for a wider scope.
    async fn note_missing_scope(&self, challenge: &str);

    /// Differs after each login, and not after a renewal. A server that needs a login is tried again
    /// once this changes.
    fn login_id(&self) -> Option<String>;

    /// Whether the server has asked for a login or a scope that it has not been given since.
    fn is_login_due(&self) -> bool;

    /// What a person runs to log in.
    fn login_command(&self) -> String;
}
