//! `sharedos connect`

use std::io::{self, IsTerminal};

use serde_json::json;
use sharedos_host::text::{list, safe, safe_lines};
use sharedos_host::{ConnectionPlan, ErrorKind, Keeper, NewConnection, Project, Question};
use similar::TextDiff;

use super::{init, login, trust};
use crate::args::Connect;
use crate::failure::{Result, Status, usage};
use crate::show;

pub(super) async fn run(project: &Project, asked: Connect, json: bool) -> Result {
    let can_ask = !asked.dry_run && io::stdin().is_terminal() && io::stderr().is_terminal();
    let plan = make_plan(project, &asked, can_ask).await?;
    show_plan(&plan);

    if !asked.dry_run {
        if !asked.yes && !plan.changes_nothing() {
            confirm(&plan, can_ask).await?;
        }
        show::warnings(plan.apply().await?);
        offer_logins(project, &plan, can_ask && !asked.yes && !json).await?;
    }
    if json {
        return Ok(show::json(&summary(&plan, asked.dry_run))?);
    }
    if asked.dry_run {
        say!("This was a dry run, and nothing was changed.");
        return Ok(());
    }
    let (name, program, actor) = (plan.client.name(), plan.client.program(), safe(&plan.actor));
    if plan.changes_nothing() {
        say!("Nothing has changed.");
    }
    if plan.gateway_only {
        say!("{name} is connected as {actor}, with the gateway alone. Start it as usual:\n");
        say!("  {program}");
        if let Some(hint) = plan.client.gateway_hint() {
            say!("\n{hint}");
        }
    } else {
        say!("{name} is connected as {actor}. Start it with:\n");
        say!("  sharedos run -- {program}\n\n{}", plan.client.login_hint());
    }
    Ok(())
}

/// The connection stands whatever comes of a login.
async fn offer_logins(project: &Project, plan: &ConnectionPlan, can_ask: bool) -> Result {
    let mut chosen = Vec::new();
    // All are asked first, since a login leaves a reader on standard input.
    for server in &plan.needing_login {
        if can_ask && show::confirm(&format!("Log in to {server} now?")).await? {
            chosen.push(server);
        } else {
            note!("Before {server} can be used, run `sharedos login {server}`.");
        }
    }
    for server in chosen {
        let host = crate::open::to_widen(project).await?;
        if let Err(failure) = login::log_in(&host, server, false, false).await {
            failure.report();
        }
        host.close().await;
    }
    Ok(())
}

async fn make_plan(project: &Project, asked: &Connect, can_ask: bool) -> Result<ConnectionPlan> {
    let mut wanted = NewConnection::new(asked.client);
    wanted.actor = asked.actor.clone();
    wanted.gateway_only = asked.gateway_only;
    let ask = async |question| answer(question, can_ask, asked.yes).await;

    match project.plan_connection(&wanted, ask).await {
        Err(error) if error.kind() == ErrorKind::Untrusted => {
            if !can_ask {
                return Err(usage(error));
            }
            trust::review(project, false, &[]).await?;
            Ok(project.plan_connection(&wanted, ask).await?)
        }
        planned => Ok(planned?),
    }
}

/// `--yes` answers none of these. It only passes over the two that are mere offers.
async fn answer(question: Question, can_ask: bool, skips_offers: bool) -> bool {
    if let Question::Git(findings) = &question {
        init::show_git_findings(findings);
    }
    let is_offer = matches!(question, Question::Git(_) | Question::Label(_));
    if !can_ask || (is_offer && skips_offers) {
        return false;
    }
    show::confirm(&wording(question)).await.unwrap_or(false)
}

fn wording(question: Question) -> String {
    match question {
        Question::Server { server, source, tables } => format!(
            "The server {server} came with the repository, in {}. It would be:\n\n{}\n\n\
             Start it behind the gateway?",
            safe(source.display()),
            safe_lines(tables.trim()),
        ),
        Question::Variable { server, variable } => {
            format!("Give {server} the value of your variable {}?", safe(variable))
        }
        Question::Host { server, host } => format!("Allow the host {} for {server}?", safe(host)),
        Question::Unconfined { server, command } => format!(
            "This machine cannot confine the server {server}, so it could do all that you can:\n  \
             {command}\nRun it unconfined?"
        ),
        Question::Git(_) => "Let commands use git all the same?".to_owned(),
        Question::Login(variable) => format!(
            "You have both a login and the key {variable}, and the client can use only one. A key \
             stays outside the sandbox, and a login is made and kept inside.\nUse a login, and leave the key out?"
        ),
        Question::Label(servers) => format!(
            "What a server returns can sway an agent. Once it has heard from {}, a rule can hold \
             each call of their tools for your approval, but for those that now claim to be \
             read-only.\nAdd the label `untrusted` and that rule?",
            list(servers, ", ")
        ),
    }
}

fn show_plan(plan: &ConnectionPlan) {
    let name = plan.client.name();
    if !plan.machine_problems.is_empty() {
        note!(
            "This machine cannot confine, so {name} gets the gateway alone, with its own tools off."
        );
        for problem in &plan.machine_problems {
            note!("  {}", safe(problem));
        }
    }
    if plan.initialises {
        note!("There is no configuration yet, so `sharedos init` comes first.");
    }
    if plan.before != plan.after {
        note!("The configuration gets these changes, and is then trusted:\n");
        let before = safe_lines(&plan.before) + "\n";
        let after = safe_lines(&plan.after) + "\n";
        note!("{}", TextDiff::from_lines(&before, &after).unified_diff().context_radius(0));
    }
    if let Some(change) = &plan.personal {
        trust::show_personal_change(change);
    }
    if let Some(top) = &plan.repository_above {
        note!(
            "The root lies in the git repository {}, which is opened to commands. All of its \
             history becomes readable, also what is outside the root. Files outside the root \
             cannot be changed.",
            safe(top.display())
        );
    }
    if !plan.moved.is_empty() {
        note!("These servers go behind the gateway, and are started: {}.", list(&plan.moved, ", "));
    }
    if !plan.needing_login.is_empty() {
        note!(
            "These need a login of their own, since the client's is not taken over: {}.",
            list(&plan.needing_login, ", ")
        );
    }
    for left in &plan.left_alone {
        note!("The server {} is left alone: {}.", safe(&left.server), safe(&left.reason));
    }
    if plan.gateway_only && !plan.left_alone.is_empty() {
        note!(
            "If {name} still uses such a server, no grant or rule applies, and there is no record."
        );
    }
    show_restrictions(plan);
    for file in &plan.client_files {
        note!("{} is set up for the gateway, and keeps its other settings.", safe(file.display()));
        if let Some(copy) = plan.copy_of(file) {
            note!("  It is first copied to {}.", safe(copy.display()));
        }
    }
    if !plan.gateway_only && !plan.changes_nothing() {
        note!(
            "In the sandbox, {name} gets settings of its own, with its prompts, sandbox and \
             telemetry off. Yours stay as they are."
        );
    }
    show_dotfiles(plan);
    show::warnings(&plan.warnings);
}

fn show_restrictions(plan: &ConnectionPlan) {
    let mut lines = [const { Vec::new() }; 3];
    for restriction in &plan.restrictions {
        let verb = if restriction.asks { "ask" } else { "deny" };
        let (text, source) = (safe(&restriction.text), safe(restriction.source.display()));
        let line = format!("  {verb} {text}, from {source}");
        match restriction.keeper {
            Keeper::Rule(_) => lines[0].push(line),
            Keeper::Client => lines[1].push(line),
            Keeper::Nobody(reason) => lines[2].push(format!("  {text}, from {source}: {reason}")),
        }
    }
    let headings = [
        "become rules, which also bind commands",
        "stay with the client, which applies them to its own tools",
        "cannot be kept",
    ];
    for (heading, lines) in headings.iter().zip(lines).filter(|(_, lines)| !lines.is_empty()) {
        note!("These restrictions of yours {heading}:\n{}", lines.join("\n"));
    }
}

fn show_dotfiles(ConnectionPlan { dotfiles, actor, .. }: &ConnectionPlan) {
    if !dotfiles.brought.is_empty() {
        let brought = safe(dotfiles.brought.join(", "));
        note!("These come into the sandbox, read-only and as they are at each start: {brought}.");
    }
    let passed = dotfiles.key_variables.iter().filter(|it| !dotfiles.model_keys.contains_key(*it));
    if let passed @ [_, ..] = Vec::from_iter(passed).as_slice() {
        note!(
            "Your provider takes its key from {}, which the client gets if its `pass_env` has it. \
             That cannot be made a secret, since its URL is not HTTPS or its header is unknown.",
            list(passed, ", ")
        );
    }
    if !dotfiles.left_out.is_empty() {
        note!("These do not come in:");
    }
    for left in &dotfiles.left_out {
        note!("  {}: {}", safe(&left.what), safe(&left.reason));
    }
    if dotfiles.left_out.iter().any(|left| left.what.starts_with("the tokens and passwords")) {
        note!(
            "For a private registry, add its token as a secret, and name that variable in the project's settings:\n  \
             sharedos secret add NAME --host HOST --from-env VARIABLE --as {}",
            safe(actor)
        );
    }
}

async fn confirm(plan: &ConnectionPlan, can_ask: bool) -> Result {
    if !can_ask {
        return Err(usage("there is no terminal to ask on; to accept this plan, add --yes"));
    }
    if !show::confirm(&format!("Connect {}?", plan.client.name())).await? {
        return Err(Status::Failed.saying("not connected"));
    }
    Ok(())
}

fn summary(plan: &ConnectionPlan, is_dry_run: bool) -> serde_json::Value {
    let left_alone = plan.left_alone.iter();
    let left_alone = left_alone.map(|left| json!({ "server": left.server, "reason": left.reason }));
    let restrictions = plan.restrictions.iter().map(|it| {
        let kept_by = match it.keeper {
            Keeper::Rule(_) => Some("rule"),
            Keeper::Client => Some("client"),
            Keeper::Nobody(_) => None,
        };
        json!({ "text": it.text, "source": it.source.to_string_lossy(), "asks": it.asks, "keptBy": kept_by })
    });
    let left_out = plan.dotfiles.left_out.iter();
    let left_out = left_out.map(|left| json!({ "what": left.what, "reason": left.reason }));
    json!({
        "client": plan.client.program(),
        "actor": plan.actor.to_string(),
        "gatewayOnly": plan.gateway_only,
        "dryRun": is_dry_run,
        "changed": !plan.changes_nothing(),
        "repositoryAbove": plan.repository_above,
        "moved": plan.moved,
        "needingLogin": plan.needing_login,
        "leftAlone": left_alone.collect::<Vec<_>>(),
        "restrictions": restrictions.collect::<Vec<_>>(),
        "broughtIn": plan.dotfiles.brought,
        "leftOut": left_out.collect::<Vec<_>>(),
        "clientFiles": plan.client_files,
    })
}
