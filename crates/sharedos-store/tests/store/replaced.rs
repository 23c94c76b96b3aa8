//! A SQLite store whose files change under it.

use std::fs;
use std::path::Path;
use std::process::Command;

use sharedos_ports::*;
use sharedos_store::sql::{Store, StoreError};

use crate::sql::{File, context, grant, operator};

async fn issue(store: &Store, id: impl ToString) -> Result<(), StoreError> {
    store.issue(vec![grant(id)], &operator()).await
}

/// In another process, since closing a file of the store here would drop this one's locks.
fn shell(file: &File, script: &str) {
    let folder = file.path().parent().and_then(Path::parent).unwrap().to_owned();
    assert!(
        Command::new("sh").args(["-ec", script]).current_dir(folder).status().unwrap().success()
    );
}

#[tokio::test]
async fn reads_and_writes_fail_once_the_files_are_not_its_own() {
    for change in [
        "rm -r new",
        "rm new/state.db",
        "rm new/state.db-wal",
        "rm new/state.db-shm",
        "mv new gone; cp -r gone new",
        "mv closed/state.db new/",
        "cp closed/state.db new/",
        "cp -p closed/state.db new/",
        "cp open/* new/",
        ": > new/state.db",
    ] {
        for write_first in [false, true] {
            let file = File::new();
            file.open().await.close().await;
            shell(&file, "cp -r new closed");
            let store = file.open().await;
            issue(&store, "a").await.unwrap();
            store.close().await;

            let store = file.open().await;
            issue(&store, "b").await.unwrap();
            shell(&file, "cp -r new open");
            issue(&store, "c").await.unwrap();
            assert_eq!(store.load(&context()).await.unwrap().len(), 3);
            assert!(!store.is_replaced());

            shell(&file, change);
            if !write_first {
                assert!(store.load(&context()).await.is_err(), "{change}");
            }
            assert!(matches!(issue(&store, "d").await, Err(StoreError::Replaced)), "{change}");
            assert!(matches!(store.base().await, Err(StoreError::Replaced)), "{change}");
            assert!(store.is_replaced());
        }
    }
}

#[tokio::test]
async fn checkpoints_by_others_are_not_taken_for_a_restore() {
    let file = File::new();
    let (ours, theirs) = (file.open().await, file.open().await);
    let path = file.path();
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    let checkpoints = std::thread::spawn(move || {
        let connection = rusqlite::Connection::open(path).unwrap();
        while stopped.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").unwrap();
        }
    });
    for n in 1..=100 {
        issue(&theirs, n).await.unwrap();
        assert_eq!(ours.load(&context()).await.unwrap().len(), n);
    }
    drop(stop);
    checkpoints.join().unwrap();
}

#[tokio::test]
async fn closing_leaves_a_restored_store_as_it_is() {
    let file = File::new();
    let store = file.open().await;
    issue(&store, "a").await.unwrap();
    shell(&file, "cp -r new open");
    issue(&store, "b").await.unwrap();
    shell(&file, "rm new/state.db-*; cp open/* new/");
    store.close().await;
    shell(&file, "diff -r open new");
    assert_eq!(file.open().await.load(&context()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn closing_saves_the_commits_of_a_deleted_log() {
    let file = File::new();
    let store = file.open().await;
    issue(&store, "a").await.unwrap();
    shell(&file, "rm new/state.db-wal");
    assert!(store.base().await.is_err());
    store.close().await;
    assert_eq!(file.open().await.load(&context()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_store_that_must_exist_is_never_created() {
    let file = File::new();
    assert!(matches!(Store::existing_sqlite(file.path()).await, Err(StoreError::Missing)));
    assert!(!file.path().parent().unwrap().exists());

    let store = file.open().await;
    let id = store.id().await.unwrap();
    store.close().await;
    let store = Store::existing_sqlite(file.path()).await.unwrap();
    assert_eq!(store.id().await.unwrap(), id);
    store.close().await;

    fs::write(file.path(), "").unwrap();
    assert!(matches!(Store::existing_sqlite(file.path()).await, Err(StoreError::Missing)));
    assert_ne!(file.open().await.id().await.unwrap(), id);
}

#[tokio::test]
async fn another_programs_database_is_refused_and_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    let script = "CREATE TABLE migrations (version BIGINT); INSERT INTO migrations VALUES (1)";
    rusqlite::Connection::open(&path).unwrap().execute_batch(script).unwrap();
    let before = fs::read(&path).unwrap();
    assert!(matches!(Store::existing_sqlite(&path).await, Err(StoreError::Missing)));
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
