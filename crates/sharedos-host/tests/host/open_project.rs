//! A Rust program does what the command does, on a real folder and store.

use std::fs;

use serde_json::json;
use sharedos_host::{
    Acting, Approval, Change, Error, ErrorKind, EventFilter, Host, NewGrant, NewToken, Project,
    Tenant, Warning, parse_actions, verify_archive,
};
use sharedos_ports::{Capability, Digest, Outcome, Requirement, Timestamp};
use tempfile::TempDir;

struct Fixture {
    folder: TempDir,
    project: Project,
    host: Host,
}

fn coder() -> Acting {
    Acting::new("agent:coder".parse().unwrap(), "general".parse().unwrap())
}

fn grant_of(action: &str, resource: &str) -> NewGrant {
    NewGrant::new(coder().actor, Capability::descendants(resource, [action]).unwrap())
}

impl Fixture {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("project")).unwrap();
        fs::write(folder.path().join("project/notes.txt"), "hello").unwrap();
        let project = Project::at(folder.path().join("project/sharedos.toml")).unwrap();
        let project = project.state_folder(folder.path().join("state")).unwrap();
        project.init().await.unwrap();
        let host = project.open().await.unwrap();
        Self { folder, project, host }
    }

    fn add_to_config(&self, more: &str) {
        let text = fs::read_to_string(self.project.file()).unwrap();
        fs::write(self.project.file(), format!("{text}\n{more}\n")).unwrap();
    }

    async fn trust(&self) {
        self.project.trust(async |_| Ok::<_, Error>(())).await.unwrap();
    }

    async fn can_read(&self) -> bool {
        let arguments = json!({ "path": "notes.txt" });
        let coder = coder();
        let result = self.host.call(&coder, "files.read".parse().unwrap(), arguments).await;
        matches!(result.unwrap().outcome, Outcome::Succeeded { .. })
    }

    /// Has the agent ask for a capability, and returns the request's id.
    async fn ask(&self, action: &str, resource: &str) -> String {
        self.host.grant(grant_of("request", "sharedos:/escalation")).await.unwrap();
        let needs = [json!({ "resource": resource, "actions": [action] })];
        let arguments = json!({ "reason": "to do the task", "needs": needs });
        let coder = coder();
        let result = self.host.call(&coder, "sharedos.escalate".parse().unwrap(), arguments).await;
        let outcome = result.unwrap().outcome;
        assert!(matches!(outcome, Outcome::Succeeded { .. }), "{outcome:?}");
        self.host.requests().await.unwrap().last().unwrap().escalation.id.to_string()
    }

    async fn refusing_rules(&self, action: &str, resource: &str) -> Vec<String> {
        let id = self.ask(action, resource).await;
        let request = self.host.reject(&id).await.unwrap();
        let mut rules = Vec::new();
        for warning in self.host.request_warnings(&request).await.unwrap() {
            if let Warning::RefusedByPolicy { rule, .. } = warning {
                rules.push(rule.unwrap().to_string());
            }
        }
        rules
    }
}

#[tokio::test]
async fn an_approval_allows_one_call_and_a_rejection_none() {
    let fixture = Fixture::new().await;
    let id = fixture.ask("read", "files:/notes.txt").await;
    fixture.host.reject(&id).await.unwrap();
    assert!(!fixture.can_read().await);
    let too_late = fixture.host.approve(&id, Approval::Once).await.unwrap_err();
    assert_eq!(too_late.kind(), ErrorKind::NotFound);

    let fixture = Fixture::new().await;
    let id = fixture.ask("read", "files:/notes.txt").await;
    fixture.host.approve(&id, Approval::Once).await.unwrap();
    assert!(fixture.can_read().await);
    assert!(!fixture.can_read().await);
}

#[tokio::test]
async fn a_request_warns_of_the_rules_that_would_refuse_every_call() {
    let mut fixture = Fixture::new().await;
    fixture.add_to_config(
        r#"
        [[deny]]
        name = "depends"
        tools = ["files.read"]
        unless_arguments = { required = ["limit"] }
        [[deny]]
        name = "by-tool"
        tools = ["files.delete", "git.commit", "messages.send"]
        [servers.git]
        command = "false"
        sandbox = false
        "#,
    );
    fixture.trust().await;
    fixture.host = fixture.project.open().await.unwrap();

    assert_eq!(fixture.refusing_rules("read", "files:/.env").await, ["secrets"]);
    assert_eq!(fixture.refusing_rules("read", "files:/notes.txt").await, [""; 0]);
    assert_eq!(fixture.refusing_rules("delete", "files:/notes.txt").await, ["by-tool"]);
    assert_eq!(fixture.refusing_rules("send", "sharedos.messaging:/agent/b").await, ["by-tool"]);
    assert_eq!(fixture.refusing_rules("call", "git:/tools/commit").await, ["by-tool"]);
    assert_eq!(fixture.refusing_rules("call", "git:/tools/log").await, [""; 0]);
}

#[tokio::test]
async fn a_changed_configuration_stops_widening_until_it_is_accepted() {
    let fixture = Fixture::new().await;
    let Fixture { project, host, .. } = &fixture;
    let issued = host.grant(grant_of("read", "files:/")).await.unwrap();
    let request = fixture.ask("list", "files:/").await;
    fixture.add_to_config("[[deny]]\nname = 'changed'\nresources = ['files:/other']");

    let token = NewToken::new(coder().actor, vec![coder().purpose]);
    let refusals = [
        project.open().await.err(),
        host.grant(grant_of("list", "files:/")).await.err(),
        host.import(&[]).await.err(),
        host.approve(&request, Approval::Once).await.err(),
        host.create_token(token).await.err(),
        host.switch_namespace("files", true).await.err(),
        host.clear_session(&coder().actor, &"default".parse().unwrap()).await.err(),
    ];
    assert_eq!(refusals.map(|error| error.unwrap().kind()), [ErrorKind::Untrusted; 7]);
    let tenant: &Tenant = host;
    let waiting = tenant.request(&request).await.unwrap();
    let running = host.start().await.unwrap();
    let refusals = [
        tenant.grant(grant_of("list", "files:/")).await.err(),
        tenant.import(&[], |_| Ok(())).await.err(),
        tenant.approve(&running.kernel, &waiting, Approval::Once).await.err(),
        tenant.clear_session(&coder().actor, &"default".parse().unwrap()).await.err(),
    ];
    running.shut_down().await;
    assert_eq!(refusals.map(|error| error.unwrap().kind()), [ErrorKind::Untrusted; 4]);
    assert!(!fixture.can_read().await);
    assert_eq!(host.revoke(issued.grant.id.as_str()).await.unwrap(), [issued.grant.id]);

    let decline = async |change| -> Result<(), Box<dyn std::error::Error>> {
        assert!(matches!(change, Change::Config(change) if change.after.contains("changed")));
        Err("declined".into())
    };
    assert_eq!(project.trust(decline).await.unwrap_err().to_string(), "declined");
    assert!(host.require_trust().is_err());

    fixture.trust().await;
    host.grant(grant_of("read", "files:/")).await.unwrap();
    assert!(fixture.can_read().await);
}

#[tokio::test]
async fn a_check_names_only_the_ended_grants_that_would_have_helped() {
    let Fixture { host, folder: _folder, .. } = Fixture::new().await;
    let helpful = host.grant(grant_of("read", "files:/src")).await.unwrap().grant;
    host.grant(grant_of("list", "files:/src")).await.unwrap();
    host.grant(grant_of("read", "files:/docs")).await.unwrap();
    host.revoke_all_of(&coder().actor).await.unwrap();

    let asked = Requirement::parse("files:/src/main.rs", "read").unwrap();
    let checked = host.check(&coder(), asked.into()).await.unwrap();
    assert!(!checked.explanation.decision.is_allowed());
    let named: Vec<_> = checked.ended_grants.into_iter().map(|grant| grant.id).collect();
    assert_eq!(named, [helpful.id]);
}

#[tokio::test]
async fn a_token_holds_until_it_is_revoked() {
    let Fixture { host, folder: _folder, .. } = Fixture::new().await;
    let new = NewToken::new(coder().actor, vec![coder().purpose]);
    let created = host.create_token(new).await.unwrap();
    assert!(!format!("{created:?}").contains(&created.secret));

    let hash = Digest::of_bytes(&created.secret);
    assert_eq!(host.check_token(&hash).await.unwrap().as_ref(), Some(&created.token));
    host.revoke_token(created.token.id.as_str()).await.unwrap();
    assert_eq!(host.check_token(&hash).await.unwrap(), None);
}

#[tokio::test]
async fn an_archive_joins_the_trail_that_follows_it() {
    let fixture = Fixture::new().await;
    let host = &fixture.host;
    let mut events = host.events(EventFilter::default());
    assert!(events.next().await.unwrap().is_none());
    host.grant(grant_of("read", "files:/")).await.unwrap();
    assert_eq!(events.next().await.unwrap().unwrap().identity.actor, coder().actor);

    let file = fixture.folder.path().join("old.jsonl");
    let archived = host.archive(Timestamp::MAX, &file).await.unwrap();
    assert_eq!(verify_archive(&file, None).unwrap().head.hash, archived.head);
    assert_eq!(host.verify(None, |_, _| {}).await.unwrap().base.unwrap().hash, archived.head);
    assert!(verify_archive(&file, Some(Digest::of_bytes("another head"))).is_err());
}

#[tokio::test]
async fn grants_and_rules_can_name_all_that_the_kernel_offers() {
    let fixture = Fixture::new().await;
    let running = fixture.host.start().await.unwrap();
    let turn = running.kernel.open_turn(fixture.host.context(&coder()).await.unwrap()).await;
    let mut names = Vec::new();
    for (tool, _) in turn.explain_tools().await.unwrap() {
        names.push(tool.definition().name.to_string());
        for declared in tool.definition().declared() {
            let grant = grant_of(declared.action.as_str(), &declared.resource.to_string());
            fixture.host.grant(grant).await.unwrap();
        }
    }
    running.shut_down().await;
    assert!(names.iter().any(|name| name == "messages.send"));
    fixture.add_to_config(&format!("[[deny]]\nname = \"all\"\ntools = {names:?}"));
    fixture.trust().await;

    let misspelt = fixture.host.grant(grant_of("raed", "files:/")).await.unwrap_err();
    assert_eq!(misspelt.kind(), ErrorKind::Invalid);
}

#[test]
fn the_groups_of_actions_are_those_that_the_manual_lists() {
    assert_eq!(parse_actions("@read").unwrap(), ["list", "stat", "read", "search", "grep"]);
    assert_eq!(parse_actions("@write").unwrap(), ["create", "replace", "append", "delete"]);
}

#[tokio::test]
async fn a_call_can_be_made_from_another_task() {
    let Fixture { host, folder: _folder, .. } = Fixture::new().await;
    let task = tokio::spawn(async move {
        host.grant(grant_of("list", "files:/")).await.unwrap();
        host.call(&coder(), "files.list".parse().unwrap(), json!({ "path": "." })).await
    });
    assert!(matches!(task.await.unwrap().unwrap().outcome, Outcome::Succeeded { .. }));
}

#[tokio::test]
async fn a_program_that_is_no_helper_is_not_started_again() {
    let mut fixture = Fixture::new().await;
    fixture.add_to_config("[servers.git]\ncommand = 'false'");
    fixture.trust().await;
    fixture.host = fixture.project.open().await.unwrap();
    let host = &fixture.host;
    host.grant(grant_of("run", "shell:/")).await.unwrap();

    let trouble = host.server_statuses().await.unwrap().remove(0).trouble.unwrap();
    assert!(trouble.contains("run_helper_if_asked"), "{trouble}");
    let error = host.run_program(&coder(), vec!["true".into()], None).await.unwrap_err();
    assert!(error.to_string().contains("sandbox_helper"), "{error}");
    assert!(host.tools(&coder()).await.unwrap().is_empty());

    let with_helper = fixture.project.clone().sandbox_helper("/no/such/helper").unwrap();
    let tools = with_helper.open().await.unwrap().tools(&coder()).await.unwrap();
    assert_eq!(tools[0].name, "shell.run");
}
