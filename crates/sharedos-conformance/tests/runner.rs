//! The runner against programs that misbehave, and the manifest against its schema.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

use std::process::Command;

use serde_json::{Value, json};
use sharedos_conformance::{Manifest, Port, Program, Report, Status, run};

const ROWS: &str = r#"
[[row]]
id = "secret-name/one"
invariant = "Secret invariant."
steps = [{ attempt.tally = {}, expect.gives = "denied secret_code" }, { control.tally = {} }]
[[row]]
id = "later"
invariant = "Not yet."
notImplemented = "Nobody has it."
"#;

const RIGHT: &str = r#"[{},{"result":{"status":"denied","error":{"code":"secret_code"}}},{"result":{"status":"succeeded"}}]"#;

async fn against(declared: Value, play: &str) -> Result<Report, sharedos_ports::PortError> {
    let script = format!(
        "read -r line; case $line in *declare*) echo '{declared}';; *ecret*) exit 1;; *) {play};; esac"
    );
    let program = Program::new(&shlex::try_join(["sh", "-c", &script]).unwrap())?;
    run(&Manifest::parse(ROWS)?, &program).await
}

#[tokio::test]
async fn a_program_is_judged_by_its_answer_and_never_shown_the_right_one() {
    let wrong = RIGHT.replace("secret_code", "other");
    for (play, status, reason) in [
        (format!("echo '{RIGHT}'"), Status::Pass, ""),
        (format!("echo '{wrong}'"), Status::Fail, "step 2"),
        ("echo '[{}]'".into(), Status::NotExercised, "not played"),
        ("echo rubbish".into(), Status::Fail, "does not parse"),
        ("exit 3".into(), Status::Fail, "without an answer"),
        ("exec sleep 60".into(), Status::Fail, "no answer within"),
    ] {
        let report = against(json!([]), &play).await.unwrap();
        assert_eq!(
            (report.rows[0].status, report.rows[1].status),
            (status, Status::NotImplemented)
        );
        assert!(report.rows[0].reason.clone().unwrap_or_default().contains(reason), "{report}");
        assert_eq!(report.passed(), status == Status::Pass);
    }
}

#[tokio::test]
async fn a_declaration_excuses_a_row_but_cannot_pass_it() {
    let declare = |row, status, reason| {
        against(json!([{ "row": row, "status": status, "reason": reason }]), "exit 1")
    };
    let report = declare("secret-name", "notApplicable", "types").await.unwrap();
    assert_eq!(report.rows[0].status, Status::NotApplicable);
    assert!(!report.passed(), "every row is excused");
    assert!(report.to_string().contains("No row passed"));
    for (row, status, reason) in [
        ("secret-name", "pass", "x"),
        ("secret", "notApplicable", "x"),
        ("later", "notImplemented", " "),
    ] {
        assert!(declare(row, status, reason).await.is_err());
    }
}

#[tokio::test]
async fn a_manifest_without_rows_does_not_pass() {
    let nothing = Manifest::parse("row = []").unwrap();
    assert!(!run(&nothing, &Program::new("true").unwrap()).await.unwrap().passed());
}

#[tokio::test]
async fn each_event_must_fit_its_schema_and_be_written_once() {
    let ana = json!({ "kind": "human", "userId": "ana" });
    let event = json!({
        "version": "1", "id": "7f0c1a52-5d0e-4c0b-9a55-0d6f3c1f2b7e", "at": "2026-06-01T12:00:00Z",
        "type": "tool.invoked", "metadata": {}, "outcome": "succeeded", "purpose": "review",
        "traceId": "trace", "namespaceId": "acme", "actor": ana, "authority": ana, "owner": ana,
    });
    let with = |key: &str, value: Value| {
        let mut changed = event.clone();
        changed[key] = value;
        json!([changed])
    };
    for (events, problem) in [
        (json!([event]), None),
        (json!([event, event]), Some("written twice")),
        (json!([{ "type": "tool.invoked" }]), Some("breaks its schema")),
        (with("type", json!("tool.called")), Some("breaks its schema")),
        (with("metadata", json!({ "replayed": "yes" })), Some("breaks its schema")),
        (with("actor", json!("human:ana")), Some("/actor")),
        (with("at", json!("yesterday")), Some("/at")),
        (with("id", json!("1")), Some("/id")),
    ] {
        // They go in the step that opens the turn, of which the row expects nothing.
        let answer = RIGHT.replacen("{}", &json!({ "events": events }).to_string(), 1);
        let report = against(json!([]), &format!("echo '{answer}'")).await.unwrap();
        assert_eq!(report.passed(), problem.is_none(), "{events}: {report}");
        assert!(report.to_string().contains(problem.unwrap_or_default()), "{report}");
    }
}

#[test]
fn the_binary_runs_the_rows_that_it_is_given() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let manifest = folder.join("chosen-rows.toml");
    let second = ROWS.replace("/one", "/two").replace("later", "much-later");
    std::fs::write(&manifest, format!("{ROWS}{second}")).unwrap();
    // A declaration of a row that was not chosen is still a valid one.
    let declared = json!([{ "row": "much-later", "status": "notApplicable", "reason": "types" }]);
    let script = format!("grep -q declare && echo '{declared}' || echo '{RIGHT}'");
    let run_rows = |ids: &[&str]| {
        let mut runner = Command::new(env!("CARGO_BIN_EXE_sharedos-conformance"));
        runner.args(["--json", "--command", &shlex::try_join(["sh", "-c", &script]).unwrap()]);
        runner.arg("--manifest").arg(&manifest).args(ids.iter().flat_map(|id| ["--row", id]));
        runner.output().unwrap()
    };

    let cases: [(&[&str], &[&str], i32); 4] = [
        (&["secret-name/two"], &["secret-name/two"], 0),
        (&["secret-name"], &["secret-name/one", "secret-name/two"], 0),
        (&["later", "secret-name/one"], &["secret-name/one", "later"], 0),
        (&["later"], &["later"], 1),
    ];
    for (ids, expected, code) in cases {
        let output = run_rows(ids);
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let ran: Vec<_> = report["rows"].as_array().unwrap().iter().map(|row| &row["id"]).collect();
        assert_eq!(ran, expected);
        assert_eq!(output.status.code(), Some(code), "{report}");
    }

    let mistyped = run_rows(&["secret-name", "secret"]);
    assert_eq!(mistyped.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&mistyped.stderr).contains(r#"no row has the id "secret""#));
}

#[test]
fn the_page_lists_the_keys_of_entered() {
    let page = std::fs::read_to_string("../../docs/reference/conformance.md").unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Key of `entered`")).skip(2);
    let listed: Vec<_> = table.map_while(|line| line.split('`').nth(1)).collect();

    let schema = schemars::schema_for!(Port).to_value();
    let keys: Vec<_> = schema["oneOf"].as_array().unwrap().iter().map(|it| &it["const"]).collect();
    assert_eq!(keys, listed);
}

#[test]
fn a_row_needs_a_control_and_an_id_of_its_own() {
    for (text, problem) in
        [(ROWS.replace(", { control.tally = {} }", ""), "a control"), (ROWS.repeat(2), "taken")]
    {
        assert!(Manifest::parse(&text).unwrap_err().to_string().contains(problem));
    }
}

#[test]
fn the_binary_prints_json_alone_and_fails_with_a_row() {
    let output = Command::new(env!("CARGO_BIN_EXE_sharedos-conformance"))
        .args(["--json", "--command", "true"])
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["rows"][0]["status"]), (Some(1), &json!("fail")));
}

#[test]
fn the_manifest_fits_its_schema() {
    let schema = jsonschema::validator_for(schemars::schema_for!(Manifest).as_value()).unwrap();
    for file in std::fs::read_dir("manifest").unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        schema.validate(&toml::from_str(&text).unwrap()).unwrap();
        assert!(!schema.is_valid(&toml::from_str(&text.replace("gives", "give")).unwrap()));
    }
}
