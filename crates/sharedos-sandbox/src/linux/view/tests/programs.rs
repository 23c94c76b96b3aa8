//! What ordinary programs ask of a file system.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;

use rustix::fs::FallocateFlags;
use xtask::eventually;

use super::{EVERYTHING, Project, shell};

#[test]
fn git_commits_around_a_tracked_file_that_the_rules_refuse() {
    let setup = "echo s >.env; echo 1 >a; touch -d yesterday .env a
        git init -q; git add .; git commit -qm One";
    let project = Project::new(setup, EVERYTHING);
    let work = "echo 2 >a; git status --short; git stash -q; git stash pop -q
        git switch -qc topic; git commit -qam Two; git status --short";
    assert_eq!(project.allows(work), "M a");
    assert_eq!(
        project.on_host("git fsck --no-dangling; git ls-files; git status --short"),
        ".env\na"
    );
    project.refuses("touch .git/hooks/pre-commit");
}

#[test]
fn files_keep_their_numbers_times_and_space() {
    let project = Project::new("mkdir d; touch d/a", EVERYTHING);
    project.allows("touch -d @1234.5 d/a; ln -s a d/l; touch -h -d @-7 d/l; sync d d/a");
    let facts = "stat -c '%i %y %z' d d/*; stat -f -c %b .";
    assert_eq!(project.allows(facts), project.on_host(facts));
    assert_eq!(project.on_host("stat -c %.1Y d/a d/l"), "1234.5\n-7.0");
}

#[test]
fn only_the_programs_own_umask_is_applied() {
    let project = Project::new("", EVERYTHING);
    project.allows("umask 0; touch f; mkdir d; mkfifo p; umask 077; touch own");
    assert_eq!(project.on_host("stat -c %a f d p own | xargs"), "666 777 666 600");
}

#[test]
fn room_is_reserved_and_holes_are_punched_as_the_grants_allow() {
    let project = Project::new("seq 9999 >f", EVERYTHING);
    project.allows("fallocate -l 64K new; fallocate -p -l 8K f");
    assert_eq!(project.on_host("stat -c %s new; head -c 8K f | tr -d '\\0' | wc -c"), "65536\n0");

    let project = Project::new("echo 1 >f", &[("files:/", &["append"])]);
    let log = File::options().append(true).open(project.seen("f")).unwrap();
    let keep = FallocateFlags::KEEP_SIZE;
    rustix::fs::fallocate(&log, keep, 0, 4096).unwrap();
    assert!(rustix::fs::fallocate(&log, keep | FallocateFlags::PUNCH_HOLE, 0, 4096).is_err());
    assert_eq!(project.on_host("cat f"), "1");
}

#[test]
fn deleting_while_listing_skips_no_entry() {
    let project = Project::new("mkdir d; cd d; seq 3000 | xargs touch", EVERYTHING);
    // Until the operating system has the whole listing in its cache.
    eventually!({
        assert_eq!(fs::read_dir(project.seen("d")).unwrap().count(), 3000);
        project.view.state.lock().tree.nodes.all().any(|it| it.is_folder() && it.cached.is_some())
    });
    for entry in fs::read_dir(project.seen("d")).unwrap() {
        fs::remove_file(entry.unwrap().path()).unwrap();
        // Another reader starts afresh, which drops that cache.
        fs::read_dir(project.seen("d")).unwrap();
    }
    assert_eq!(project.on_host("ls d"), "");
}

#[test]
fn a_deleted_file_works_while_it_is_open() {
    let project = Project::new("", EVERYTHING);
    let script = "exec 3>f 4<f; rm f; echo kept >&3; cat <&4; stat -L -c %h /proc/self/fd/4
        echo again >/proc/self/fd/3; cat /proc/self/fd/4";
    assert_eq!(project.allows(script), "kept\n0\nagain");
}

#[test]
fn programs_fifos_and_sockets_work() {
    let project = Project::new("", EVERYTHING);
    assert_eq!(project.allows("cp /bin/sh .; mkfifo p; ./sh -c 'echo hi >p' & cat p"), "hi");

    let listener = UnixListener::bind(project.seen("socket")).unwrap();
    UnixStream::connect(project.seen("socket")).unwrap().write_all(b"hi").unwrap();
    let mut heard = String::new();
    listener.accept().unwrap().0.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "hi");

    let _of_the_host = UnixListener::bind(project.real("host")).unwrap();
    assert!(UnixStream::connect(project.seen("host")).is_err());
}

#[test]
fn a_lock_is_shared_with_the_host_and_waiting_for_it_stops_nothing_else() {
    let project = Project::new("echo 1 >f", EVERYTHING);
    let on_host = File::open(project.real("f")).unwrap();
    on_host.lock().unwrap();
    assert!(shell(&project.seen(""), "flock -n f true").is_err());
    assert!(shell(&project.seen(""), "flock -w 0.1 f true").is_err());

    let inside = File::open(project.seen("f")).unwrap();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| inside.lock());
        assert_eq!(project.allows("cat f"), "1");
        on_host.unlock().unwrap();
        waiting.join().unwrap().unwrap();
    });
    assert!(on_host.try_lock().is_err());
    drop(inside);
    eventually!(on_host.try_lock().is_ok());
}

#[test]
fn sqlite_works_in_wal_mode_and_its_locks_reach_the_host() {
    let project = Project::new("", EVERYTHING);
    let inside = rusqlite::Connection::open(project.seen("wal.db")).unwrap();
    let setup = "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (7)";
    inside.execute_batch(setup).unwrap();
    assert!(fs::exists(project.real("wal.db-shm")).unwrap());
    drop(inside);
    let on_host = rusqlite::Connection::open(project.real("wal.db")).unwrap();
    assert_eq!(on_host.query_row("SELECT n FROM t", [], |row| row.get(0)), Ok(7));

    let inside = rusqlite::Connection::open(project.seen("plain.db")).unwrap();
    inside.execute_batch("CREATE TABLE t (n); BEGIN EXCLUSIVE").unwrap();
    let on_host = rusqlite::Connection::open(project.real("plain.db")).unwrap();
    on_host.busy_timeout(std::time::Duration::ZERO).unwrap();
    assert!(on_host.execute_batch("BEGIN EXCLUSIVE").is_err());
    drop(inside);
    on_host.execute_batch("BEGIN EXCLUSIVE").unwrap();
}

#[test]
fn taking_a_lock_shows_what_its_last_holder_wrote() {
    let project = Project::new("", EVERYTHING);
    let connect = |path| {
        let connection = rusqlite::Connection::open(path).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        connection
    };
    let (inside, on_host) = (connect(project.seen("db")), connect(project.real("db")));
    inside.execute_batch("CREATE TABLE t (filler)").unwrap();
    for (written, writer) in (1..=100).zip([&inside, &on_host].into_iter().cycle()) {
        writer.execute_batch("INSERT INTO t VALUES (zeroblob(1000))").unwrap();
        assert_eq!(inside.query_row("SELECT count(*) FROM t", [], |row| row.get(0)), Ok(written));
    }
    let check = on_host.query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(check, Ok("ok".to_owned()));
}

#[test]
fn taking_a_lock_shows_the_names_that_its_last_holder_made() {
    let project = Project::new("touch lock", EVERYTHING);
    let lock = File::open(project.seen("lock")).unwrap();
    for name in (0..50).map(|number| number.to_string()) {
        assert!(!project.seen(&name).exists());
        fs::write(project.real(&name), "").unwrap();
        lock.lock().unwrap();
        assert!(project.seen(&name).exists());
        lock.unlock().unwrap();
    }
}
