//! A store or a project whose disk is full, in a small file system of its own.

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

const WRITES: &str = r#"
import mmap, os
with open("disk/mapped", "w+b") as file:
    file.truncate(1 << 16)
    mapped = mmap.mmap(file.fileno(), 0)
log = os.open("disk/log", os.O_WRONLY | os.O_CREAT)
os.write(log, b"x" * 1000)
written = 1000 + os.write(log, b"x" * (2 << 20))
print("counted", written == os.stat("disk/log").st_size)
mapped[:] = b"x" * len(mapped)
"#;

#[test]
fn a_write_is_counted_right_and_a_lost_write_to_a_map_fails_the_command() {
    let project = Project::new(crate::shell::CODER);
    project.put("writes.py", WRITES);
    fs::create_dir(project.path("disk")).unwrap();
    let on_disk_of = |size| {
        let script = format!(
            "mount -t tmpfs -o size={size} none disk &&
            setpriv --ambient-caps=-all sharedos run --as agent:a -- python3 writes.py"
        );
        let namespace = ["--user", "--map-current-user", "--keep-caps", "--mount"];
        Ran::of(project.program("unshare").args(namespace).args(["sh", "-c", &script]))
    };
    on_disk_of("4m").expect(0, "counted True");
    let lost = "files:/disk/mapped through a memory map was lost";
    on_disk_of("600k").expect(135, "counted True").expect(135, lost);
}
