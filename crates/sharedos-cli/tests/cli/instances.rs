//! Two instances on one PostgreSQL database.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::scope;

use xtask::eventually;
use xtask::postgres::{Cluster, PASSWORD};

use crate::echo_server::EchoServer;
use crate::guides::{blocks, follow, page};
use crate::project::*;
use crate::serving::*;

struct Fleet {
    both: [Instance; 2],
    token: String,
    project: Project,
    database: Cluster,
}

fn on(url: &str) -> Project {
    let project = Project::new(&[]);
    project.put("sharedos.toml", format!("store = {url:?}\n{}", project.text("sharedos.toml")));
    assert!(!project.run("trust --yes").expect(0, "postgres://").err.contains(PASSWORD));
    project
}

fn fleet(grant: &str) -> Fleet {
    let database = Cluster::new().unwrap();
    let project = on(&database.url());
    let start = || {
        let mut command = project.command("serve");
        command.env("RUST_LOG", "debug");
        Instance::start(command)
    };
    let both =
        scope(|threads| [threads.spawn(start), threads.spawn(start)].map(|it| it.join().unwrap()));
    project.ok(&format!("grant agent:a {grant}"));
    Fleet { both, token: bearer(&project, "--as agent:a"), project, database }
}

impl Fleet {
    fn create(&self, n: usize) -> String {
        self.both[n % 2].invoke(
            &self.token,
            &call(n, "files.create", json!({ "path": format!("out/{n}"), "content": "" })),
        )
    }

    /// Calls both instances without pause while `disturb` runs, and returns each call's ending.
    fn under_load(&self, disturb: impl FnOnce(&dyn Fn())) -> Vec<(usize, String)> {
        let (next, done) = (AtomicUsize::new(0), AtomicBool::new(false));
        let some_calls = || {
            let from = next.load(SeqCst);
            eventually!(next.load(SeqCst) >= from + 8);
        };
        scope(|threads| {
            let numbers = || {
                std::iter::repeat_with(|| next.fetch_add(1, SeqCst))
                    .take_while(|_| !done.load(SeqCst))
            };
            let callers: Vec<_> = (0..4)
                .map(|_| {
                    threads.spawn(move || Vec::from_iter(numbers().map(|n| (n, self.create(n)))))
                })
                .collect();
            let disturbed =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| disturb(&some_calls)));
            done.store(true, SeqCst);
            disturbed.unwrap();
            callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
        })
    }

    fn is_on_the_record(events: &[Value], n: usize, outcome: &str) -> bool {
        events.iter().any(|event| {
            event["operationId"] == n.to_string().as_str() && event["outcome"] == outcome
        })
    }
}

/// A busy machine can miss the deadline for loading grants. Such a call was never decided.
fn once_decided(call: impl Fn() -> String) -> String {
    (0..10).map(|_| call()).find(|ending| ending != "authority_unavailable").unwrap()
}

#[test]
fn two_hundred_calls_share_ten_uses() {
    let fleet = &fleet("create files:/out --uses 10");
    let endings = scope(|threads| {
        Vec::from_iter((0..200).map(|n| threads.spawn(move || once_decided(|| fleet.create(n)))))
            .into_iter()
            .map(|it| it.join().unwrap())
            .collect::<Vec<_>>()
    });
    let count = |code| endings.iter().filter(|ending| *ending == code).count();
    assert_eq!((count("succeeded"), count("grant_exhausted")), (10, 190), "{endings:?}");
    assert_eq!(fs::read_dir(fleet.project.path("out")).unwrap().count(), 10);
    archives(&fleet.project);
}

#[test]
fn two_hundred_calls_of_fifty_from_a_parent_and_a_child_share_five_hundred() {
    let database = Cluster::new().unwrap();
    let project = on(&database.url());
    let server = EchoServer::start();
    let binding = "{ action = 'refund', resource = 'orders:/{order}', amount = 'total' }";
    let table = format!("{}requires = {{ echo = [{binding}] }}", server.over_http());
    project.configure(&table).expect(0, "Trusted");
    for (what, limit) in [("call work:/tools", ""), ("refund orders:/", "--amount 500 --per 1d")] {
        let parent = project.json(&format!("grant agent:a {what} {limit} --delegable 1"));
        project.ok(&format!("grant agent:b {what} --from {}", parent["id"].as_str().unwrap()));
    }
    let both = [(); 2].map(|()| Instance::start(project.command("serve")));
    let tokens = ["--as agent:a", "--as agent:b --via agent:a"].map(|who| bearer(&project, who));

    // Each actor calls each instance. Four calls of nothing show that each pairing is allowed.
    let start = Barrier::new(200);
    let refund = |n: usize, total: u32| {
        let refund = call(n, "work.echo", json!({ "order": n, "total": total }));
        both[n % 2].invoke(&tokens[n / 2 % 2], &refund)
    };
    assert_eq!([200, 201, 202, 203].map(|n| refund(n, 0)), ["succeeded"; 4]);
    let race = |n| {
        start.wait();
        once_decided(|| refund(n, 50))
    };
    let endings: Vec<_> = scope(|threads| {
        let callers: Vec<_> = (0..200).map(|n| threads.spawn(move || race(n))).collect();
        callers.into_iter().map(|caller| caller.join().unwrap()).collect()
    });

    let count = |code| endings.iter().filter(|ending| *ending == code).count();
    assert_eq!((count("succeeded"), count("grant_exhausted")), (10, 190), "{endings:?}");
    assert_eq!(server.calls().len(), 4 + 10);
    let grants = project.json("grants");
    assert_eq!([2, 3].map(|at| &grants[at]["metadata"]["amountLeft"]), ["0", "0"]);
}

#[test]
fn one_call_sent_to_both_has_one_effect_and_a_revocation_reaches_both() {
    let Fleet { both, token, project, .. } = &fleet("append files:/");
    for id in 0..20 {
        let call = &call(id, "files.append", json!({ "path": "README.md", "content": "x" }));
        for ending in scope(|threads| {
            both.each_ref()
                .map(|it| threads.spawn(|| it.invoke(token, call)))
                .map(|it| it.join().unwrap())
        }) {
            assert!(["succeeded", "replay_pending"].contains(&&*ending), "{ending}");
        }
        assert_eq!(both[id % 2].invoke(token, call), "succeeded");
    }
    assert_eq!(project.text("README.md"), format!("hello\n{}", "x".repeat(20)));
    project.ok("revoke --actor agent:a");
    assert_eq!(
        both.each_ref().map(|it| it.invoke(token, &call(0, "files.append", json!({})))),
        ["tool_unavailable"; 2]
    );
}

#[test]
fn without_the_database_every_call_fails_closed_until_it_is_back() {
    let fleet = fleet("create files:/out");
    let ready = || fleet.both.each_ref().map(|it| it.ask("GET /ready", &[], &Value::Null).0);
    let endings = fleet.under_load(|some_calls| {
        some_calls();
        fleet.database.stop().unwrap();
        assert_eq!(ready(), [503; 2]);
        assert_eq!([1_000_000, 1_000_001].map(|n| fleet.create(n)), ["authority_unavailable"; 2]);
        fleet.database.start("").unwrap();
        eventually!(ready() == [200; 2]);
        assert_eq!([1_000_000, 1_000_001].map(|n| fleet.create(n)), ["succeeded"; 2]);
    });
    let events = fleet.project.events();
    for (n, ending) in endings {
        assert_eq!(
            fleet.project.path(&format!("out/{n}")).exists(),
            ending == "succeeded",
            "{ending}"
        );
        assert!(
            ending.ends_with("_unavailable") || Fleet::is_on_the_record(&events, n, "allowed"),
            "{ending}"
        );
    }
    fleet.project.ok("audit verify");
    assert!(fleet.both.map(Instance::stop).iter().all(|log| !log.contains(PASSWORD)));
}

#[test]
fn a_killed_instance_loses_nothing_that_it_acknowledged() {
    let fleet = fleet("create files:/out");
    let endings = fleet.under_load(|some_calls| {
        (0..4).for_each(|_| some_calls());
        Ran::of(
            std::process::Command::new("kill")
                .args(["-9", &fleet.both[0].process.0.id().to_string()]),
        )
        .expect(0, "");
        some_calls();
    });
    let events = fleet.project.events();
    for (n, ending) in endings {
        assert!(
            n % 2 == 0 && ending == "no answer" || Fleet::is_on_the_record(&events, n, "succeeded"),
            "{ending}"
        );
    }
    fleet.project.ok("audit verify");
}

#[test]
#[cfg(feature = "confinement")]
fn the_operators_guide_and_the_backup_recipe_hold_on_postgres() {
    let (database, project) = (Cluster::new().unwrap(), Project::empty());
    let store = format!(
        "export SHAREDOS_STORE={} PATH=$PATH:{};",
        database.url(),
        xtask::postgres::programs().unwrap().display()
    );
    let shell = |command: &str| {
        Ran::of(project.program("sh").args(["-ec", &format!("{store} {command}")]))
            .expect(0, "")
            .out
    };
    follow(&project, &page("docs/getting-started.md"), |command| {
        let id = if command.contains("3fa9") {
            shell("sharedos requests")[..4].to_owned()
        } else {
            String::new()
        };
        format!("{store} {}", command.replace("3fa9", &id))
    });
    let (manual, restored) = (page("docs/guides/deployment.md"), Cluster::new().unwrap());
    let [backup, restore] = blocks(&manual, "sh")[1..] else {
        panic!("expected a backup and a restore")
    };
    shell(backup);
    assert!(shell(&format!("SHAREDOS_STORE={}; {restore}", restored.url())).contains("holds"));
    assert!(!project.path(".sharedos").exists());
}

#[test]
fn instances_keep_changes_only_in_a_folder_that_they_share() {
    let database = Cluster::new().unwrap();
    let project = on(&database.url());
    project.ok("grant agent:a delete files:/");
    let token = bearer(&project, "--as agent:a");
    let delete_and_stop = |n: usize| {
        let instance = Instance::start(project.command("serve"));
        project.put("doomed", "");
        instance.invoke(&token, &call(n, "files.delete", json!({ "path": "doomed" })));
        instance.stop()
    };
    assert!(delete_and_stop(1).contains("set `folder` in `[undo]`"));
    assert!(!project.ok("diff").contains("doomed"));

    project.configure("[undo]\nfolder = '../shared'").expect(0, "");
    assert!(!delete_and_stop(2).contains("[undo]"));
    project.ok("undo --yes");
    assert!(project.path("doomed").exists());
}

#[test]
fn both_sides_speak_tls() {
    let (database, project) = (Cluster::new().unwrap(), Project::new(&[]));
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Ran::of(project.program("sh").args(["-c", make])).expect(0, "");
    ["cert.pem", "key.pem"]
        .iter()
        .for_each(|name| database.put(name, &project.text(name)).unwrap());
    database.stop().unwrap();
    database.start("-l -c ssl_cert_file=../cert.pem -c ssl_key_file=../key.pem").unwrap();

    let url = format!("{}?sslmode=verify-full", database.url());
    Ran::of(project.command("grants").env("SHAREDOS_STORE", &url)).expect(1, "certificate");
    let mut command = project.command("serve --tls-cert cert.pem --tls-key key.pem");
    command.env("SHAREDOS_STORE", format!("{url}&sslrootcert=cert.pem"));
    let server = Instance::start(command);
    let ready = format!("https://{}/ready", server.address);
    Ran::of(project.program("curl").args([
        "-sS",
        "--noproxy",
        "*",
        "--cacert",
        "cert.pem",
        &ready,
    ]))
    .expect(0, "\"store\":\"ok\"");
}

#[test]
fn the_curl_examples_work() {
    let project = Project::new(&[]);
    let server = Instance::start(project.command("serve"));
    follow(&project, &page("docs/reference/http.md"), |command| {
        format!("export no_proxy='*'; {}", command.replace("localhost:7420", &server.address))
    });
}
