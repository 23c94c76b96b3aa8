//! `--store` and `--tenant`, on the store of a program that has its own kernel, tools and rules.

use sharedos_host::{Acting, ErrorKind, NewGrant, Tenant};
use sharedos_kernel::Kernel;
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::{Capability, Requirement, Tool};
use sharedos_store::sql::Store;
use tokio::runtime::Runtime;

use crate::console::Console;
use crate::project::*;

/// An embedder whose rule asks about each refund. Its tenants are `acme` and `globex`.
struct Shop {
    folder: Project,
    address: String,
    store: Store,
    kernel: Kernel,
    acme: Tenant,
    globex: Tenant,
    runtime: Runtime,
}

impl Shop {
    fn new(url: Option<String>) -> Self {
        let (folder, runtime) = (Project::empty(), Runtime::new().unwrap());
        let store = match &url {
            Some(url) => runtime.block_on(Store::postgres(url)),
            None => runtime.block_on(Store::sqlite(folder.path("shop.db"))),
        };
        let store = store.unwrap();
        let refund = Tool::builder("shop.refund", "Refund an order").declares("orders:/", "refund");
        let refund = refund.build(
            |given: &serde_json::Map<String, Value>| {
                let order = format!("orders:/{}", given["order"].as_str().unwrap());
                Ok([Requirement::parse(&order, "refund")?])
            },
            |_, _| async { Ok("refunded") },
        );
        let rules = DenyRules::new([DenyRule::new("refunds").tools(["shop.refund"]).ask()]);
        let kernel = Kernel::builder(store.clone(), store.clone())
            .usage_store(store.clone())
            .delegation_resolver(store.clone())
            .escalation_sink(store.clone())
            .policy(rules.unwrap(), DenyCeiling)
            .tools([refund.unwrap()]);
        let shop = Self {
            address: url.unwrap_or("shop.db".to_owned()),
            kernel: kernel.build().unwrap(),
            acme: tenant(&store, "acme", "human:ana"),
            globex: tenant(&store, "globex", "human:bo"),
            folder,
            store,
            runtime,
        };
        for tenant in [&shop.acme, &shop.globex] {
            shop.grant(tenant, desk_may("refund", "orders:/"));
            shop.grant(tenant, desk_may("request", "sharedos:/escalation"));
        }
        shop
    }

    fn grant(&self, tenant: &Tenant, new: NewGrant) {
        self.runtime.block_on(tenant.grant(new)).unwrap();
    }

    fn call(&self, tenant: &Tenant, tool: &str, arguments: Value) -> bool {
        let acting = Acting::new("agent:desk".parse().unwrap(), "support".parse().unwrap());
        let context = tenant.bare_context(&acting).enable("shop".parse().unwrap());
        self.runtime.block_on(async {
            let turn = self.kernel.open_turn(context.enable("sharedos".parse().unwrap())).await;
            let result = turn.call(tool.parse().unwrap(), arguments).await;
            self.kernel.settled().await;
            result.outcome.output().is_some()
        })
    }

    fn refunds(&self, tenant: &Tenant, order: &str) -> bool {
        self.call(tenant, "shop.refund", json!({ "order": order }))
    }

    fn line(&self, tenant: &str, words: &str) -> String {
        format!("{words} --store '{}' --tenant {tenant}", self.address)
    }

    fn run(&self, tenant: &str, words: &str) -> Ran {
        self.folder.run(&self.line(tenant, words))
    }

    fn pending(&self, tenant: &str) -> Value {
        self.folder.json(&self.line(tenant, "requests"))[0].clone()
    }
}

fn tenant(store: &Store, id: &str, owner: &str) -> Tenant {
    Tenant::new(store.clone(), id.parse().unwrap(), owner.parse().unwrap())
}

fn desk_may(action: &str, resource: &str) -> NewGrant {
    let capability = Capability::descendants(resource, [action]).unwrap();
    NewGrant::new("agent:desk".parse().unwrap(), capability)
}

fn the_commands_answer_one_tenant(shop: &Shop) {
    shop.folder.put("sharedos.toml", "not even TOML");
    assert!(!shop.refunds(&shop.acme, "order-a") && !shop.refunds(&shop.globex, "order-g"));
    for (words, shown) in
        [("requests", "order-a"), ("log", "order-a"), ("audit", "order-a"), ("grants", "human:ana")]
    {
        let Ran { out, err, .. } = shop.run("acme", words).expect(0, shown);
        assert!(!out.contains("order-g") && !out.contains("human:bo"), "{out}");
        assert!(!out.contains("warning") && err.is_empty(), "{out}{err}");
    }
    shop.run("acme", "sessions").expect(0, "No session");
    shop.run("acme", "audit stats").expect(0, "OUTCOME");

    let [ours, theirs] = ["acme", "globex"].map(|it| shop.pending(it)["id"].to_string());
    for verb in ["approve", "reject"] {
        shop.run("acme", &format!("{verb} {theirs}")).expect(1, "no pending request");
    }
    let Ran { err, .. } = shop.run("acme", &format!("approve {ours}")).expect(0, "Granted");
    assert!(err.contains("must send the call again") && err.lines().count() == 1, "{err}");
    assert!(shop.refunds(&shop.acme, "order-a") && !shop.refunds(&shop.acme, "order-a"));
    shop.run("globex", &format!("reject {theirs}")).expect(0, "Rejected");
    assert!(!shop.refunds(&shop.globex, "order-g"));

    shop.run("acme", "revoke --actor agent:desk").expect(0, "Revoked");
    shop.run("acme", "grants").expect(0, "No grants");
    shop.run("globex", "grants").expect(0, "orders:/");
    shop.run("acme", "audit verify").expect(0, "holds");
    assert!(!shop.folder.path("../state").exists());
}

fn the_console_answers_one_tenant(shop: &Shop) {
    assert!(!shop.refunds(&shop.acme, "order-a") && !shop.refunds(&shop.globex, "order-g"));
    let console = Console::start(shop.folder.command(&shop.line("acme", "console --no-open")));
    let (prefix, cookie) = console.enter();
    let get = |page: &str| console.ask(&format!("GET {prefix}{page}"), &[&cookie], "");
    let own = format!("origin: http://{}", console.address);
    let post = |act: &str, form: &str| {
        let posted = console.ask(&format!("POST {prefix}{act}"), &[&cookie, &own], form);
        console.follow(&posted, &prefix, &cookie)
    };

    for page in ["requests", "activity", "overview", "grants", "servers"] {
        let shown = get(page);
        assert!(shown.contains("200 OK") && shown.contains("acme · human:ana"), "{shown}");
        for absent in ["order-g", "notice warn", "trust", "Issue a grant", "Servers"] {
            assert!(!shown.contains(absent), "{absent}: {shown}");
        }
    }
    for sequence in 1..=shop.runtime.block_on(shop.acme.last_event()).unwrap() {
        assert!(!get(&format!("entry?sequence={sequence}")).contains("order-g"));
    }
    assert!(post("grant", "to=agent:a&actions=read&on=files:/").contains("needs a project"));

    let shown_to = |tenant: &Tenant| {
        let requests = shop.runtime.block_on(tenant.requests()).unwrap();
        format!("shown={}", sharedos_host::fingerprint(&requests[0]))
    };
    assert!(!post("approve", &shown_to(&shop.globex)).contains("Approved"));
    assert!(post("approve", &shown_to(&shop.acme)).contains("Approved for agent:desk"));
    assert!(shop.refunds(&shop.acme, "order-a") && !shop.refunds(&shop.globex, "order-g"));
    assert!(!shop.folder.path("../state").exists());
}

fn the_owner_is_found(shop: &Shop) {
    shop.run("acne", "requests").expect(2, r#"the nearest is "acme""#);
    shop.run("acne", "requests --owner human:ana").expect(2, r#"the nearest is "acme""#);
    shop.run("acme", "requests --owner human:bo").expect(2, "one of human:ana");

    // A delegator issues a grant, and owns nothing.
    let mut parent = desk_may("read", "orders:/");
    parent.constraints.delegation_depth = Some(1);
    let parent = shop.runtime.block_on(shop.acme.grant(parent)).unwrap();
    let mut child = desk_may("read", "orders:/");
    (child.subject, child.parent) = ("agent:aide".parse().unwrap(), Some(parent.id.to_string()));
    shop.grant(&shop.acme, child);
    shop.run("acme", "requests").expect(0, "No request");

    // This one has only a refusal on the record.
    assert!(!shop.refunds(&tenant(&shop.store, "initech", "human:cy"), "order-i"));
    shop.run("initech", "log").expect(0, "shop.refund");

    shop.grant(&tenant(&shop.store, "acme", "human:di"), desk_may("read", "orders:/"));
    assert!(!shop.refunds(&shop.acme, "order-a"));
    shop.run("acme", "requests").expect(2, "several owners (human:ana, human:di)");
    shop.run("acme", "requests --owner human:di").expect(0, "No request");
    shop.run("acme", "requests --owner human:ana").expect(0, "--tenant acme --owner human:ana");
}

#[test]
fn a_tenant_is_answered_on_sqlite() {
    the_commands_answer_one_tenant(&Shop::new(None));
    the_console_answers_one_tenant(&Shop::new(None));
    the_owner_is_found(&Shop::new(None));
}

#[test]
#[cfg(feature = "peers")]
fn a_tenant_is_answered_on_postgres() {
    for test in [the_commands_answer_one_tenant, the_console_answers_one_tenant, the_owner_is_found]
    {
        let database = xtask::postgres::Cluster::new().unwrap();
        test(&Shop::new(Some(database.url())));
    }
}

#[test]
#[cfg(feature = "peers")]
fn an_empty_database_stays_empty_and_no_hint_has_the_password() {
    use xtask::postgres::{Cluster, PASSWORD};

    let database = Cluster::new().unwrap();
    for _ in 0..2 {
        let line = format!("requests --store '{}' --tenant acme", database.url());
        Project::empty().run(&line).expect(2, "there is no store in PostgreSQL");
    }
    let shop = Shop::new(Some(database.url()));
    assert!(shop.address.contains(PASSWORD) && !shop.refunds(&shop.acme, "order-a"));
    let listed = shop.run("acme", "requests").expect(0, "--store postgres://");
    assert!(!format!("{listed:?}").contains(PASSWORD), "{listed:?}");

    let hint = shop.pending("acme")["commands"][0].as_str().unwrap().replacen("sharedos", "", 1);
    Ran::of(shop.folder.command(&hint).env("PGPASSWORD", PASSWORD)).expect(0, "Granted");
}

#[test]
fn a_hint_works_from_any_folder_and_the_variable_stands_for_the_store() {
    let (shop, elsewhere) = (Shop::new(None), Project::empty());
    assert!(!shop.refunds(&shop.acme, "order-a"));
    let mut by_variable = shop.folder.command("--tenant acme requests");
    by_variable.env("SHAREDOS_STORE", "shop.db").env("SHAREDOS_CONFIG", "other.toml");
    assert!(!Ran::of(&mut by_variable).expect(0, "--tenant acme").out.contains("--store"));
    shop.folder.run("--store shop.db requests --tenant acme").expect(0, "order-a");

    let hint = shop.pending("acme")["commands"][0].as_str().unwrap().replacen("sharedos", "", 1);
    elsewhere.run(&hint).expect(0, "Granted");
    assert!(shop.refunds(&shop.acme, "order-a"));
}

#[test]
fn a_request_with_no_call_needs_an_amount_where_a_grant_has_one() {
    let shop = Shop::new(None);
    let mut bounded = desk_may("credit", "orders:/1");
    bounded.constraints.max_amount = Some("50".parse().unwrap());
    shop.grant(&shop.acme, bounded);
    for tenant in [&shop.acme, &shop.globex] {
        let needs = [json!({ "resource": "orders:/2", "actions": ["credit"], "scope": "exact" })];
        shop.call(tenant, "sharedos.escalate", json!({ "reason": "a credit", "needs": needs }));
    }
    let approve = |tenant, options| {
        shop.run(tenant, &format!("approve {} {options}", shop.pending(tenant)["id"]))
    };
    approve("acme", "").expect(2, "nothing would bound what is spent");
    approve("acme", "--for 1h --amount 20").expect(0, "Granted");
    approve("globex", "").expect(0, "Granted");
}

#[test]
fn mistakes_are_explained_and_create_nothing() {
    let shop = Shop::new(None);
    for (line, message) in [
        ("requests --store shop.db", "add --tenant"),
        ("requests --tenant acme", "add --store"),
        ("requests --owner human:ana", "goes with --store"),
        ("requests --store shop.db --tenant acme --config a.toml", "only one"),
        ("requests --store new/shop.db --tenant acme", "there is no store in"),
        ("requests --store postgres:/ana:hunter2@db --tenant acme", "postgres://"),
        ("requests --store postgress://ana:hunter2@db --tenant acme", "postgres://"),
        ("requests --store 'host=db password=hunter2' --tenant acme", "postgres://"),
    ] {
        assert!(!shop.folder.run(line).expect(2, message).err.contains("hunter2"));
    }
    for words in [
        "init",
        "trust",
        "connect claude",
        "run true",
        "call shop.refund",
        "mcp",
        "undo",
        "grant agent:a read orders:/",
        "sessions clear default --actor agent:desk",
        "audit archive --before 1d old.jsonl",
    ] {
        let line = format!("--store shop.db --tenant acme {words}");
        shop.folder.run(&line).expect(2, "needs a project");
    }
    for path in ["new", "sharedos.toml", "../state"] {
        assert!(!shop.folder.path(path).exists(), "{path}");
    }
}

#[test]
fn the_library_refuses_what_needs_a_file() {
    let shop = Shop::new(None);
    let (path, acme) = (shop.folder.path("shop.db"), "acme".parse().unwrap());
    let project = sharedos_host::Project::of_tenant(path.to_str(), acme, None).unwrap();
    shop.runtime.block_on(async {
        let host = project.open().await.unwrap();
        assert_eq!(host.settings().owner.to_string(), "human:ana");
        for refusal in [project.init().await.err(), host.start().await.err()] {
            assert_eq!(refusal.unwrap().kind(), ErrorKind::Invalid);
        }
        host.close().await;
    });
}
