//! Connecting to a real PostgreSQL on loopback, with and without TLS.

use xtask::postgres::{Cluster, PASSWORD, programs};

use crate::project::*;

/// Opens the store at `url`, and checks that neither the password nor a file is left about.
fn open(project: &Project, url: &str, variables: &[(&str, &str)]) -> Ran {
    let temporary = tempfile::TempDir::new().unwrap();
    let mut command = project.command("grants");
    command.env("SHAREDOS_STORE", url).env("RUST_LOG", "debug");
    command.env("HOME", project.path("")).env("TMPDIR", temporary.path());
    let ran = Ran::of(command.env_remove("SSL_CERT_DIR").envs(variables.iter().copied()));
    assert!(!format!("{ran:?}").contains(PASSWORD), "{ran:?}");
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    ran
}

/// Writes `NAME.pem`, which vouches for itself as 127.0.0.1, and `NAME.key`.
fn make_certificate(project: &Project, name: &str) {
    let make = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key \
         -out {name}.pem -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 \
         -addext basicConstraints=critical,CA:FALSE"
    );
    Ran::of(project.program("openssl").args(make.split_whitespace())).expect(0, "");
}

#[test]
fn the_server_is_held_to_the_authorities_that_were_asked_for() {
    let (database, project) = (Cluster::new().unwrap(), Project::new(&[]));
    let with = |query: &str, variables: &[(&str, &str)]| {
        open(&project, &format!("{}?{query}", database.url()), variables)
    };
    for name in ["right", "wrong", "sharedos"] {
        make_certificate(&project, name);
    }
    with("", &[]).expect(0, "No grants");
    with("sslmode=require", &[]).expect(1, "does not support TLS");
    with("sslrootcert=right.pem", &[]).expect(1, "does not support TLS");

    for name in ["right.pem", "right.key", "sharedos.pem"] {
        database.put(name, &project.text(name)).unwrap();
    }
    let tls = "-l -c ssl_cert_file=../right.pem -c ssl_key_file=../right.key";
    database.stop().unwrap();
    database.start(tls).unwrap();

    let system_trusts_it = ("SSL_CERT_FILE", "right.pem");
    with("sslmode=require", &[]).expect(0, "No grants");
    with("sslmode=verify-full", &[("SSL_CERT_FILE", "wrong.pem")]).expect(1, "certificate");
    with("", &[system_trusts_it, ("PGSSLROOTCERT", "system")]).expect(0, "No grants");
    for mode in ["require", "verify-ca", "verify-full"] {
        let trusting =
            |file| with(&format!("sslmode={mode}&sslrootcert={file}"), &[system_trusts_it]);
        trusting("right.pem").expect(0, "No grants");
        trusting("wrong.pem").expect(1, "invalid peer certificate");
        trusting("missing.pem").expect(1, "sslrootcert cannot be used");
    }
    let misnamed = "host=localhost&hostaddr=127.0.0.1&sslrootcert=right.pem";
    with(misnamed, &[]).expect(1, "not valid for name");
    with(misnamed, &[("PGSSLMODE", "verify-ca")]).expect(0, "No grants");
    with("channel_binding=require", &[]).expect(1, "channel_binding");

    database.put("hba", "hostssl all all 127.0.0.1/32 cert\n").unwrap();
    database.stop().unwrap();
    database.start(&format!("{tls} -c ssl_ca_file=../sharedos.pem -c hba_file=hba")).unwrap();
    with("sslrootcert=right.pem", &[]).expect(1, "client certificate");
    let identified = "sslmode=require&sslcert=sharedos.pem&sslkey=sharedos.key";
    with(identified, &[("PGSSLROOTCERT", "right.pem")]).expect(0, "No grants");
    with(identified, &[]).expect(0, "No grants");
    project.put(".postgresql/root.crt", project.text("wrong.pem"));
    with(identified, &[]).expect(1, "invalid peer certificate");
}

#[test]
fn the_password_may_be_kept_elsewhere_and_the_database_must_be_utf8() {
    use std::os::unix::fs::PermissionsExt;
    let (database, project) = (Cluster::new().unwrap(), Project::new(&[]));
    let bare = database.url().replace(&format!(":{PASSWORD}"), "");
    open(&project, &bare, &[]).expect(1, "password authentication failed");
    open(&project, &bare, &[("PGPASSWORD", PASSWORD)]).expect(0, "No grants");
    project.put(".pgpass", format!("*:*:*:{PASSWORD}\n127.0.0.1:*:*:sharedos:{PASSWORD}\n"));
    fs::set_permissions(project.path(".pgpass"), fs::Permissions::from_mode(0o600)).unwrap();
    open(&project, &bare, &[]).expect(0, "No grants");

    for encoding in ["LATIN1", "SQL_ASCII"] {
        let mut create = project.program(programs().unwrap().join("createdb"));
        create.args(["--maintenance-db", &database.url(), "-Ttemplate0", "-E", encoding, encoding]);
        Ran::of(&mut create).expect(0, "");
        let url = format!("{}?dbname={encoding}", database.url());
        open(&project, &url, &[]).expect(1, &format!("encoding is {encoding}"));
    }
}

#[cfg(feature = "confinement")]
#[test]
fn a_confined_program_cannot_dial_its_own_projects_store() {
    let database = Cluster::new().unwrap();
    let url = database.url();
    let port = url.rsplit(':').next().unwrap().split('/').next().unwrap();
    // It asks whether the server speaks TLS, which this one answers with N.
    let script = format!(
        r"exec 3<>/dev/tcp/127.0.0.1/{port} && printf '\0\0\0\10\4\322\26\57' >&3 && head -c1 <&3"
    );
    let answer_with_store = |store: &str| {
        let project = Project::empty();
        project.put("sharedos.toml", format!("owner = 'human:ana'\nstore = '{store}'"));
        project.ok("trust --yes");
        project.ok("grant agent:a run shell:/");
        project.ok(&format!("grant agent:a connect net:/localhost/{port}"));
        Ran::of(project.command("run --as agent:a -- bash -c").arg(&script)).out
    };
    assert_eq!(answer_with_store("state.db"), "N");
    assert_eq!(answer_with_store(&url), "");
}
