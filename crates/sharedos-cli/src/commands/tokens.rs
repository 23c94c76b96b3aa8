//! `sharedos token`

use serde_json::json;
use sharedos_host::text::{self, safe};
use sharedos_host::{CreatedToken, Host, NewToken, Token, wording};
use sharedos_ports::Timestamp;

use crate::args::TokenCommand;
use crate::failure::Result;
use crate::{open, show};

pub(super) async fn run(host: &Host, command: TokenCommand, json: bool) -> Result {
    match command {
        TokenCommand::Create { actor, via, purpose, session, length } => {
            let mut new = NewToken::new(open::actor(host.project(), actor)?, purpose);
            new.via = via;
            new.session = session;
            new.expires_at = length.map(|length| Timestamp::now().saturating_add(length));
            create(host, new, json).await
        }
        TokenCommand::List => list(host, json).await,
        TokenCommand::Revoke { id } => revoke(host, &id, json).await,
    }
}

async fn create(host: &Host, new: NewToken, json: bool) -> Result {
    let CreatedToken { token, secret, .. } = host.create_token(new).await?;
    if json {
        show::json(&json!({ "id": token.id, "token": secret }))?;
    } else {
        note!(
            "Token {} for {}. It is not shown again.",
            wording::id(&token.id),
            safe(&token.actor)
        );
        say!("{secret}");
    }
    Ok(())
}

async fn list(host: &Host, json: bool) -> Result {
    let tokens = host.tokens().await?;
    if json {
        return Ok(show::json(&tokens)?);
    }
    let row = |token: &Token| {
        [
            wording::id(&token.id),
            token.actor.to_string(),
            token.authority.to_string(),
            text::list(&token.purposes, ","),
            token.session.as_ref().map_or("default".to_owned(), ToString::to_string),
            token.expires_at.map_or("revoked".to_owned(), wording::time),
        ]
    };
    let header = ["ID", "ACTOR", "VIA", "PURPOSES", "SESSION", "UNTIL"];
    let if_empty = "No tokens. Make one with `sharedos token create`.";
    Ok(show::table(header, tokens.iter().map(row), if_empty)?)
}

async fn revoke(host: &Host, id: &str, json: bool) -> Result {
    let token = host.revoke_token(id).await?;
    if json {
        show::json(&json!({ "revoked": token.id }))?;
    } else {
        say!("Revoked {}.", wording::id(&token.id));
    }
    Ok(())
}
