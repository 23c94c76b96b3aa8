//! Writing, trusting and granting secrets.

use super::*;

const TABLE: &str = "[secrets.api]\nfrom_env = 'API_KEY'\nhosts = ['api.example.test']";

#[test]
fn yes_alone_trusts_no_new_or_changed_secret() {
    let project = Project::new(&[]);
    project.configure(TABLE).expect(2, "--allow api");
    project.run("trust --yes --allow other").expect(2, "--allow api");
    project.run("trust --yes --allow api").expect(0, "Trusted");
    project.configure("[[deny]]\nname = 'x'\nresources = ['secrets:/api']").expect(0, "Trusted");
    project.put(
        "sharedos.toml",
        project.text("sharedos.toml").replace("api.example.test", "other.test"),
    );
    project.run("trust --yes").expect(2, "--allow api");
}

#[test]
fn a_mistake_is_named_with_its_remedy() {
    for (text, problem) in [
        (TABLE.replace("api.example.test", "https://api.example.test"), "without a URL"),
        (TABLE.replace("api.example.test", "*.example.test"), "write each in full"),
        (TABLE.replace("from_env", "env"), "one source"),
        (
            TABLE.replace("from_env = 'API_KEY'", "env = 'A'\ncommand = 'gh auth token'"),
            "as a list",
        ),
        (
            TABLE.replace("from_env = 'API_KEY'", "env = 'A'\ncommand = ['sh', 'README.md']"),
            "an agent could change",
        ),
        (format!("{TABLE}\n{}", TABLE.replace(".api", ".twin")), "another `env`"),
        (format!("{TABLE}\nheader = 'Authorization: Bearer'"), "name of a header"),
        ("[servers.secrets]\ncommand = 'x'".into(), "rename the server"),
        ("[servers.remotes]\ncommand = 'x'".into(), "rename the server"),
        (
            "[[deny]]\nname = 'x'\nresources = ['net:/api.example.test/admin']".into(),
            "is not a port",
        ),
    ] {
        Project::new(&[]).configure(&text).expect(2, problem);
    }
    let project = Project::new(&[]);
    for (grant, problem) in [
        ("use secrets:/api", "sharedos secret add"),
        ("connect net:/api.example.test/443/a", "for a whole port"),
        ("get net:/api.example.test/repos", "is not a port"),
        ("get net:/api.example.test/443/a%20b", "write the path decoded"),
        ("listen net:/localhost", "one port of the loopback"),
    ] {
        project.run(&format!("grant agent:a {grant}")).expect(2, problem);
    }
}

#[test]
fn a_secret_without_a_preset_is_granted_to_nobody_unasked() {
    let site = Site::new(&["get HOST"]);
    let add = |more: &str| {
        Ran::of(
            &mut site
                .as_the_owner(site.project.command(&site.fill(&format!("secret add api {more}")))),
        )
    };
    add("--from-env API_KEY").expect(2, "give --host");
    add("--host localhost:PORT --from-env API_KEY --header X-Key").expect(0, "use secrets:/api");
    assert_eq!(site.run("echo ${API_KEY-unset}").out, "unset\n");
    add("--as agent:a").expect(0, "Its source answers");
    site.run("curl -sS -H \"X-Key: $API_KEY\" URL").expect(0, "served");
    assert_eq!(site.seen()[0]["headers"]["x-key"], KEY);
    site.project.run("secret list").expect(0, "is empty");
}

#[test]
fn connect_keeps_the_models_key_outside_and_lets_nothing_be_published() {
    let site = Site::new(&[]);
    let project = &site.project;
    project.put("package.json", "{}");
    let with = |line: &str, url: &str| {
        let mut command = site.as_the_owner(project.command(line));
        command.env("HOME", project.path("../home")).env("ANTHROPIC_API_KEY", "sk-ant-api03-real");
        Ran::of(command.env("ANTHROPIC_BASE_URL", site.fill(url)))
    };
    let show_key = "run -- printenv ANTHROPIC_API_KEY";
    with("connect claude --yes", "http://localhost:PORT").expect(0, "is connected");
    with(show_key, "").expect(0, "sk-ant-api03-real");

    with("connect claude --yes", "URL").expect(0, "[secrets.anthropic-api-key]");
    with(show_key, "").expect(0, "sk-ant-api03-sharedos");
    let turn = r#"run -- sh -c 'curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" -d {} $ANTHROPIC_BASE_''URL/v1/messages'"#;
    with(turn, "URL").expect(0, "served");
    assert_eq!(site.seen()[0]["headers"]["x-api-key"], "sk-ant-api03-real");
    with("connect claude --yes", "URL").expect(0, "Nothing has changed");

    for (request, status) in
        [("get express", 0), ("post -/npm/v1/security/advisories/bulk", 0), ("put express", 3)]
    {
        project
            .run(&format!("check {}", request.replace(' ', " net:/registry.npmjs.org/443/")))
            .expect(status, "");
    }
}
