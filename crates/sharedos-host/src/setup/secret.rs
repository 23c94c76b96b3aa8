//! Adding a secret to the configuration.

use sharedos_admin::{Error, Result};
use sharedos_ports::Address;
use toml_edit::{Table, value};

use super::editor::{ConfigEditor, extend_list, new_list};
use crate::config::with_password_masked;
use crate::project::Project;
use crate::warning::Warning;

const GITHUB: &str = "github";
const GITHUB_RULE: &str = "github-writes";
const WRITES: [&str; 4] = ["post", "put", "patch", "delete"];

/// A secret to add. What is left out stays as its table has it, or else comes from the preset of its
/// name. The one preset is `github`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NewSecret {
    /// The name after `secrets:/`.
    pub name: String,
    /// The only hosts that are sent it, each with its port unless that is 443.
    pub hosts: Vec<String>,
    /// The variable that holds its placeholder in the sandbox.
    pub env: Option<String>,
    /// The header that carries it.
    pub header: Option<String>,
    /// The path at which the hosts serve GraphQL.
    pub graphql: Option<String>,
    /// The owner's variable that holds it.
    pub from_env: Option<String>,
    /// The program that prints it, and that program's arguments.
    pub command: Vec<String>,
    /// Who is granted its use. For a preset, that is the configuration's `actor` by default.
    pub actor: Option<Address>,
}

/// A secret that is in the trusted configuration.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AddedSecret {
    /// The configuration as it was, without the store's password.
    pub before: String,
    /// The same, as it is now.
    pub after: String,
    /// Who was granted its use.
    pub actor: Option<Address>,
    /// The resources of its hosts, unless a preset has granted the requests to them.
    pub ungranted_hosts: Vec<String>,
    /// What the operator should know.
    pub warnings: Vec<Warning>,
}

impl Project {
    /// Writes the secret's table, with a preset's grants and rule, and trusts that change.
    pub async fn add_secret(&self, new: NewSecret) -> Result<AddedSecret> {
        let config = self.trusted_config()?;
        let is_preset = new.name == GITHUB;
        let actor = new.actor.clone().or(config.actor.filter(|_| is_preset));
        let mut editor = ConfigEditor::of(&config.text)?;
        if !config.settings.secrets.contains_key(&new.name) {
            if is_preset {
                write_table(&mut editor, &github())?;
            } else if new.hosts.is_empty()
                || (new.from_env.is_none() && (new.command.is_empty() || new.env.is_none()))
            {
                return Err(Error::invalid(format!(
                    "{:?} is no preset, as github is; give --host, and --from-env or else --command with --env",
                    new.name
                )));
            }
        }
        write_table(&mut editor, &new)?;

        let settings = self.parse_text(editor.text())?.settings;
        settings.check_owners_programs(&crate::config::search_path())?;
        let hosts =
            settings.secrets.get(&new.name).into_iter().flat_map(|secret| &secret.terms.hosts);
        let mut hosts =
            hosts.map(|host| Ok(host.top()?.to_string())).collect::<Result<Vec<_>>>()?;
        if let Some(actor) = &actor {
            editor.grant(actor, &["use"], &[format!("secrets:/{}", new.name)])?;
        }
        if is_preset {
            let actor = actor.as_ref().ok_or_else(|| {
                Error::invalid("say who is granted it with --as WHO, or set `actor` in the configuration and trust it")
            })?;
            grant_github(&mut editor, actor, &std::mem::take(&mut hosts))?;
        }

        let (text, personal) = (editor.text(), &config.personal.text);
        self.parse_text(text.clone())?;
        let mut warnings = self.replace_config([&config.text, personal], [&text, personal]).await?;
        warnings.extend(
            settings.exposures().into_iter().filter(|it| matches!(it, Warning::SecretIsPassed(_))),
        );
        let (before, after) = (with_password_masked(&config.text), with_password_masked(&text));
        Ok(AddedSecret { before, after, actor, ungranted_hosts: hosts, warnings })
    }
}

fn github() -> NewSecret {
    NewSecret {
        name: GITHUB.into(),
        hosts: vec!["api.github.com".into()],
        env: Some("GH_TOKEN".into()),
        graphql: Some("/graphql".into()),
        command: ["gh", "auth", "token"].map(String::from).into(),
        ..NewSecret::default()
    }
}

fn write_table(editor: &mut ConfigEditor, new: &NewSecret) -> Result {
    let NewSecret { name, hosts, env, header, graphql, from_env, command, actor: _ } = new;
    let table = editor.subtable("secrets", name)?;
    if !command.is_empty() {
        table.remove("from_env");
        table.insert("command", value(new_list(command)));
    } else if from_env.is_some() {
        table.remove("command");
    }
    if !hosts.is_empty() {
        table.insert("hosts", value(new_list(hosts)));
    }
    for (key, text) in
        [("from_env", from_env), ("env", env), ("header", header), ("graphql", graphql)]
    {
        if let Some(text) = text {
            table.insert(key, value(text));
        }
    }
    if name == GITHUB {
        extend_list(table, "query_keys", &["access_token"]);
    }
    Ok(())
}

fn grant_github(editor: &mut ConfigEditor, actor: &Address, hosts: &[String]) -> Result {
    editor.grant(actor, &["get"], hosts)?;
    editor.grant(actor, &WRITES, hosts)?;
    // Otherwise nothing that the rule asks about would reach the owner.
    editor.grant(actor, &["request"], &["sharedos:/escalation".to_owned()])?;
    if let Some(rule) = editor.named("deny", GITHUB_RULE) {
        extend_list(rule, "resources", hosts);
        return Ok(());
    }
    let mut rule = Table::new();
    rule.decor_mut().set_prefix(
        "\n# A request that changes something on GitHub waits until you have read it.\n",
    );
    rule.insert("name", value(GITHUB_RULE));
    rule.insert("ask", value(true));
    extend_list(&mut rule, "actions", &WRITES);
    extend_list(&mut rule, "resources", hosts);
    editor.push("deny", rule)
}
