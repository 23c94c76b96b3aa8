//! `sharedos token`

use serde_json::json;
use sharedos_ports::{Digest, Id, Timestamp};
use sharedos_store::sql::Token;

use crate::args::TokenCommand;
use crate::failure::Result;
use crate::host::Host;
use crate::{show, typed};

pub(super) async fn run(host: &Host, command: TokenCommand, json: bool) -> Result {
    let (tenant, owner) = (&host.settings().tenant, host.settings().owner.clone());
    match command {
        TokenCommand::Create { actor, via, purpose: purposes, length } => {
            let mut random = [0; 32];
            getrandom::fill(&mut random).map_err(|error| error.to_string())?;
            let secret = format!("sharedos_{}", Digest::of_bytes(random));
            let expires_at = length.map(|length| Timestamp::now().saturating_add(length));
            let token = Token {
                id: Id::random(),
                actor,
                authority: via.unwrap_or(owner.clone()),
                owner,
                purposes,
                expires_at,
            };
            host.store.create_token(&token, Digest::of_bytes(&secret), &host.operator()).await?;
            if json {
                return show::json(&json!({ "id": token.id, "token": secret }));
            }
            note!(
                "Token {} for {}. It is not shown again.",
                show::short(token.id.as_str()),
                show::safe(&token.actor)
            );
            say!("{secret}");
        }
        TokenCommand::List if json => show::json(&host.store.tokens(tenant).await?)?,
        TokenCommand::List => {
            let rows = host.store.tokens(tenant).await?.into_iter().map(|it| {
                let until = it.expires_at.map_or("revoked".to_owned(), show::time);
                [
                    show::short(it.id.as_str()).to_owned(),
                    it.actor.to_string(),
                    it.authority.to_string(),
                    show::list(it.purposes, ","),
                    until,
                ]
            });
            show::table(
                ["ID", "ACTOR", "VIA", "PURPOSES", "UNTIL"],
                rows,
                "No tokens. Make one with `sharedos token create`.",
            )?;
        }
        TokenCommand::Revoke { id } => {
            let tokens = host.store.unrevoked_tokens(tenant).await?;
            let token = typed::by_prefix("token", &id, &tokens, |token| token.id.as_str())?;
            host.store.revoke_token(token, &host.operator()).await?;
            match json {
                true => show::json(&json!({ "revoked": token.id }))?,
                false => say!("Revoked {}.", show::short(token.id.as_str())),
            }
        }
    }
    Ok(())
}
