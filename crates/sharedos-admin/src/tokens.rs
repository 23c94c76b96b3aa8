//! Bearer tokens, which say who a remote caller is. Only their hashes are stored.

use std::fmt;

use sharedos_ports::{Address, Digest, Id, Purpose, Timestamp};
use sharedos_store::sql::Token;

use crate::error::{Error, Result};
use crate::lookup::by_prefix;
use crate::tenant::Tenant;

/// A token to create.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewToken {
    /// The actor that it stands for.
    pub actor: Address,
    /// CountKey grants it uses, if not the owner's.
    pub via: Option<Address>,
    /// What it may claim to act for. The first is its default.
    pub purposes: Vec<Purpose>,
    /// The session that its holder acts in, if not the default one.
    pub session: Option<Id>,
    /// When it ends.
    pub expires_at: Option<Timestamp>,
}

impl NewToken {
    /// A token that lasts until it is revoked.
    pub fn new(actor: Address, purposes: Vec<Purpose>) -> Self {
        Self { actor, via: None, purposes, session: None, expires_at: None }
    }
}

/// A new token with its secret, which cannot be had again. `Debug` leaves the secret out.
#[non_exhaustive]
pub struct CreatedToken {
    /// What it stands for.
    pub token: Token,
    /// What its holder presents.
    pub secret: String,
}

impl fmt::Debug for CreatedToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CreatedToken").field("token", &self.token).finish_non_exhaustive()
    }
}

impl Tenant {
    /// Creates a token. It holds no authority of its own.
    pub async fn create_token(&self, new: NewToken) -> Result<CreatedToken> {
        self.check_guard()?;
        let NewToken { actor, via, purposes, session, expires_at } = new;
        if purposes.is_empty() {
            return Err(Error::invalid("give the token at least one purpose"));
        }
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::failed)?;
        let secret = format!("sharedos_{}", Digest::of_bytes(random));

        let owner = self.owner.clone();
        let authority = via.unwrap_or_else(|| owner.clone());
        let token =
            Token { id: Id::random(), actor, authority, owner, purposes, session, expires_at };
        self.store.create_token(&token, Digest::of_bytes(&secret), &self.operator()).await?;
        Ok(CreatedToken { token, secret })
    }

    /// The live token of this tenant whose secret has this hash, which is [`Digest::of_bytes`] of
    /// the secret. Taking the hash lets a server forget the secret at once.
    pub async fn check_token(&self, hash: &Digest) -> Result<Option<Token>> {
        let token = self.store.token(&self.id, hash).await?;
        Ok(token.filter(|token| token.owner == self.owner))
    }

    /// The live tokens.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        Ok(self.store.tokens(&self.id).await?)
    }

    /// Ends at once the token whose id is or starts with `id`, and returns it.
    pub async fn revoke_token(&self, id: &str) -> Result<Token> {
        let tokens = self.store.unrevoked_tokens(&self.id).await?;
        let token = by_prefix("token", id, &tokens, |token| token.id.as_str())?;
        self.store.revoke_token(token, &self.operator()).await?;
        Ok(token.clone())
    }
}
