//! `sharedos secret`

use serde_json::json;
use sharedos_host::text::{grant_command, safe};
use sharedos_host::{NewSecret, Project, SecretStatus};

use super::trust::show_difference;
use crate::args::{AddSecret, SecretCommand};
use crate::failure::{Result, usage};
use crate::{open, show};

pub(super) async fn run(project: &Project, command: SecretCommand, json: bool) -> Result {
    match command {
        SecretCommand::Add(asked) => add(project, *asked, json).await,
        SecretCommand::List if json => Ok(show::json(&statuses(project).await?)?),
        SecretCommand::List => {
            let header = ["NAME", "VARIABLE", "HOSTS", "SOURCE", "STATE"];
            let if_empty = "No secrets. Add one with `sharedos secret add`.";
            Ok(show::table(header, statuses(project).await?.iter().map(row), if_empty)?)
        }
    }
}

async fn add(project: &Project, asked: AddSecret, json: bool) -> Result {
    let AddSecret { name, host, env, header, graphql, from_env, command, actor } = asked;
    let mut new = NewSecret::default();
    new.name.clone_from(&name);
    (new.hosts, new.env, new.header, new.graphql) = (host, env, header, graphql);
    (new.from_env, new.actor) = (from_env, actor);
    if let Some(line) = command {
        new.command = shlex::split(&line).ok_or(usage("a quote in --command is not closed"))?;
    }
    let added = project.add_secret(new).await.map_err(open::for_the_operator)?;
    if added.before != added.after {
        show_difference(&added.before, &added.after);
    }
    show::warnings(&added.warnings);
    let Some(status) = statuses(project).await?.into_iter().find(|it| it.name == name) else {
        return Ok(());
    };
    if json {
        return Ok(show::json(
            &json!({ "secret": status, "actor": added.actor.map(|it| it.to_string()) }),
        )?);
    }

    say!("The secret {name} is trusted. In the sandbox, {} holds a placeholder.", status.env);
    say!("Its source {}.", safe(state(&status)));
    let actor = added.actor.as_ref().map_or("WHO".to_owned(), ToString::to_string);
    if added.actor.is_none() {
        say!(
            "To let an actor use it:\n  {}",
            grant_command(&actor, "use", format!("secrets:/{name}"))
        );
    }
    if let Some(host) = added.ungranted_hosts.first() {
        say!(
            "Each request that carries it needs a grant too, such as:\n  {}",
            grant_command(&actor, "get", host)
        );
    }
    Ok(())
}

async fn statuses(project: &Project) -> Result<Vec<SecretStatus>> {
    let host = open::to_look_or_narrow(project).await?;
    let statuses = host.secrets().await;
    host.close().await;
    Ok(statuses?)
}

fn row(status: &SecretStatus) -> [String; 5] {
    let SecretStatus { name, env, hosts, source, .. } = status.clone();
    [name, env, hosts.join(", "), source, state(status)]
}

fn state(status: &SecretStatus) -> String {
    match &status.problem {
        Some(problem) => format!("fails: {problem}"),
        None if status.answers => "answers".to_owned(),
        None => "is empty".to_owned(),
    }
}
