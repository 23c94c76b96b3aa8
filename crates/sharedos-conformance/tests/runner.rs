//! The runner against programs that misbehave, and the manifest against its schema.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::process::Command;

use serde_json::{Value, json};
use sharedos_conformance::{Manifest, Program, Report, Status, run};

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
    assert!(
        report.passed()
            && report.count(Status::NotApplicable) == 1
            && report.count(Status::Pass) == 0
    );
    for (row, status, reason) in [
        ("secret-name", "pass", "x"),
        ("secret", "notApplicable", "x"),
        ("later", "notImplemented", " "),
    ] {
        assert!(declare(row, status, reason).await.is_err());
    }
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
