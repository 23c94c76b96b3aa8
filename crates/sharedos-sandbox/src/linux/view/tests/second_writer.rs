//! A person works in the folder too. An open gets the file that has the name at that moment, with
//! its present content, and a write goes to the file that was opened.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use xtask::eventually;

use super::{Disk, EVERYTHING, Project};

/// Runs `check` on each kind of disk. The view hears of no edit meanwhile.
fn unreported(setup: &str, check: impl Fn(&Project)) {
    for disk in [Disk::Local, Disk::Shared] {
        println!("{disk:?}");
        let project = Project::on(disk, setup, EVERYTHING);
        let _stalled = project.stall_watcher();
        check(&project);
    }
}

#[test]
fn both_sides_write_their_own_part_of_one_file() {
    unreported("printf 00 >f", |project| {
        let open = |path| File::options().read(true).write(true).open(path).unwrap();
        let (inside, on_host) = (open(project.seen("f")), open(project.real("f")));
        for round in 0..200 {
            inside.write_at(&[round], 0).unwrap();
            on_host.write_at(&[round], 1).unwrap();
            assert_eq!(fs::read(project.seen("f")).unwrap(), [round, round]);
        }
    });
}

#[test]
fn pages_are_kept_for_the_next_open_only_while_the_file_is_unchanged() {
    let project = Project::new("echo 1 >f", EVERYTHING);
    eventually!({
        assert_eq!(project.allows("cat f"), "1");
        project.view.state.lock().tree.nodes.all().any(|node| node.cached.is_some())
    });
    let _stalled = project.stall_watcher();
    project.on_host("cp -p f old; echo 2 >f; touch -r old f");
    assert_eq!(project.allows("cat f"), "2");
}

#[test]
fn after_a_save_by_rename_a_write_goes_to_the_new_file() {
    unreported("echo old >f", |project| {
        let _kept_open = File::open(project.seen("f")).unwrap();
        project.on_host("mv f f~; echo new >f");
        assert_eq!(project.allows("cat f~; echo more >>f; echo also >>f~"), "old");
        assert_eq!(project.on_host("cat f f~"), "new\nmore\nold\nalso");
    });
}

#[test]
fn an_open_never_fails_for_a_save_that_comes_at_the_same_moment() {
    let project = Project::new("echo saved >f", EVERYTHING);
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..2000 {
                fs::write(project.real("new"), "saved\n").unwrap();
                fs::rename(project.real("new"), project.real("f")).unwrap();
            }
            is_done.store(true, Ordering::SeqCst);
        });
        let mut content = [0; 6];
        while !is_done.load(Ordering::SeqCst) {
            File::open(project.seen("f")).unwrap().read_exact_at(&mut content, 0).unwrap();
            assert_eq!(&content, b"saved\n");
        }
    });
}

#[test]
fn what_the_host_has_just_made_swapped_or_relinked_is_what_opens() {
    unreported("mkdir d v1 v2; echo 1 >d/f; echo 1 >v1/f; echo 2 >v2/f; ln -s v1 now", |project| {
        project.allows("cat d/f now/f; ls . d; test ! -e new; test ! -e d/new");
        project
            .on_host("echo 2 >new; mv d d.old; mkdir d; echo 2 | tee d/f >d/new; ln -sfn v2 now");
        assert_eq!(project.allows("cat new d/new d/f now/f; ls d"), "2\n2\n2\n2\nf\nnew");
    });
}

#[test]
fn an_open_log_is_written_wherever_under_the_root_the_rules_allow() {
    unreported("touch log", |project| {
        let mut log = File::options().append(true).open(project.seen("log")).unwrap();
        log.write_all(b"1").unwrap();
        project.on_host("mv log log.1; touch log");
        project.allows("cat log");
        log.write_all(b"2").unwrap();
        assert_eq!(project.on_host("cat log.1; wc -c <log"), "120");

        project.on_host("mv log.1 .env");
        assert!(log.write_all(b"3").is_err());
        project.on_host("mv .env ../outside");
        assert!(log.write_all(b"3").is_err());
    });

    let project = Project::new("touch log", EVERYTHING);
    let mut log = File::options().append(true).open(project.seen("log")).unwrap();
    project.on_host("mkdir -p old/2026; mv log old/2026");
    log.write_all(b"1").unwrap();
    assert_eq!(project.on_host("cat old/2026/log"), "1");
}

#[test]
fn a_working_folder_follows_the_hosts_rename() {
    let project = Project::new("mkdir d; echo 1 >d/f", EVERYTHING);
    let folder = File::open(project.seen("d")).unwrap();
    project.on_host("mv d e");
    eventually!(rustix::fs::openat(&folder, "f", rustix::fs::OFlags::RDONLY, 0.into()).is_ok());
}

#[test]
fn on_a_shared_folder_attributes_and_listings_are_current_too() {
    let project = Project::on(Disk::Shared, "mkdir d; echo 1 >d/f; touch d/gone", EVERYTHING);
    let script = "stat -c '%n %s %a' d d/*";
    for edit in ["echo 22 >d/f", "rm d/gone", "touch d/new", "chmod 700 d d/f"] {
        project.allows(script);
        project.on_host(edit);
        assert_eq!(project.allows(script), project.on_host(script), "{edit}");
    }
}

#[test]
fn a_database_in_wal_mode_is_open_on_one_side_at_a_time() {
    let project = Project::new("", EVERYTHING);
    let open = |path| rusqlite::Connection::open(path).unwrap();
    let insert =
        |connection: &rusqlite::Connection| connection.execute("INSERT INTO t VALUES (1)", []);
    // SQLite itself would try for ten seconds, and then fail.
    let presence = super::super::locks::Range { kind: nix::libc::F_RDLCK, start: 128, end: 128 };
    let can_join = |path| presence.try_lock(&File::open(path).unwrap()).is_ok();

    let (inside, also_inside) = (open(project.seen("db")), open(project.seen("db")));
    inside.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (n)").unwrap();
    insert(&inside).and(insert(&also_inside)).unwrap();
    assert!(can_join(project.seen("db-shm")) && !can_join(project.real("db-shm")));
    drop((inside, also_inside));

    let on_host = open(project.real("db"));
    insert(&on_host).unwrap();
    assert!(!can_join(project.seen("db-shm")));
    drop(on_host);
    let count = open(project.seen("db")).query_row("SELECT count(*) FROM t", [], |row| row.get(0));
    assert_eq!(count, Ok(3));
}

#[test]
fn a_file_that_grows_just_as_it_is_first_looked_up_is_read_whole() {
    let project = Project::new("", EVERYTHING);
    let names = || (0..2000).map(|number| number.to_string());
    thread::scope(|scope| {
        scope.spawn(|| names().for_each(|name| while !project.seen(&name).exists() {}));
        for (pause, name) in (0..300).cycle().zip(names()) {
            let mut file = File::create(project.real(&name)).unwrap();
            file.write_all(b"a").unwrap();
            thread::sleep(std::time::Duration::from_micros(pause));
            file.write_all(b"b").unwrap();
        }
    });
    names().for_each(|name| assert_eq!(fs::read(project.seen(&name)).unwrap(), b"ab"));
}

#[test]
fn an_open_file_can_be_read_after_a_save_that_keeps_a_linked_backup() {
    let project = Project::new("echo old >f; mkdir backups", EVERYTHING);
    let file = File::open(project.seen("f")).unwrap();
    project.on_host("ln f backups/f; echo new >t; mv t f");
    project.view.watcher.catch_up().unwrap();
    assert_eq!(std::io::read_to_string(file).unwrap(), "old\n");
}
