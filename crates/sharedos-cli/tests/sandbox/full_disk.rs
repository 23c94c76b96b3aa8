//! A store whose disk is full, in a small file system of its own.

use crate::project::*;

const SCRIPT: &str = r#"
    set -e
    export SHAREDOS_STORE="$PWD/disk/state.db"
    sharedos grant agent:a read files:/
    seq 600 | sed 's/.*/{"id":&,"method":"tools\/call","params":{"name":"none"}}/' | sharedos mcp --as agent:a >/dev/null
    sharedos serve --listen 127.0.0.1:0 2>serve.log & server=$!
    until grep -q Listening serve.log; do sleep 0.1; done
    ready() { python3 -c "import http.client as h; c = h.HTTPConnection('$(sed -n 's/.*:\/\///p' serve.log)'); c.request('GET', '/ready'); print('ready', c.getresponse().status)"; }
    ready
    cat /dev/zero >disk/filler || true
    ready
    kill $server; wait
    cat /dev/zero >>disk/filler || true
    sharedos revoke --actor agent:a
    before=$(stat -c %s disk/state.db)
    sharedos audit archive --before 1ms old.jsonl
    test "$(stat -c %s disk/state.db)" -lt $((before / 2))
    sharedos audit verify
"#;

#[test]
fn it_is_not_ready_and_can_still_revoke_and_archive() {
    let project = Project::new(&[]);
    fs::create_dir(project.path("disk")).unwrap();
    let mut inside = project.program("unshare");
    let script = format!("mount -t tmpfs -o size=24m none disk || exit\n{SCRIPT}");
    inside.args(["--user", "--map-root-user", "--mount", "sh", "-c", &script]);
    Ran::of(&mut inside).expect(0, "ready 200\nready 503\nRevoked");
}
