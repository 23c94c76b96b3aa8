//! What the journal gives to the record, also after a crash.

use std::io;
use std::path::Path;

use sharedos_files::Journal;
use sharedos_files::journal::{Author, EntryWriter, Step};
use sharedos_ports::{AuditEvent, AuditKind, Id, ResourcePath};

use crate::*;

struct Process {
    folder: TempDir,
    entry: EntryWriter,
}

fn journal_in(folder: &Path) -> Journal {
    Journal::at(folder.join("journal"))
        .skipping(|it| it.path.last().is_some_and(|it| *it == "cache"))
}

fn segments(path: &str) -> ResourcePath {
    ResourcePath::new(path.split('/')).unwrap()
}

impl Process {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().join("root");
        for path in ["old", "gone", "same", "app/cache/old", "app/.git/HEAD"] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), "old").unwrap();
        }
        let files = Files::open(&root).unwrap().with_journal(journal_in(folder.path()));
        let mut author = Author::new((&context("acme")).into(), Id::random());
        author.command = Some("make".into());
        Self { entry: files.begin_entry(author, root, None), folder }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join("root").join(path)
    }

    fn write(&self, path: &str) {
        let write = || fs::write(self.path(path), "changed");
        self.entry.change(&[Step::Write(&segments(path))], &|_| Ok(false), write).unwrap();
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.entry.change(&[Step::Remove(&segments(path))], &|_| Ok(false), || {
            fs::remove_file(self.path(path))
        })
    }

    /// The journal as `kill -9` would leave it now.
    fn crash(&self) -> TempDir {
        let copy = TempDir::new().unwrap();
        let mut copying = std::process::Command::new("cp");
        copying.arg("-a").arg(self.folder.path().join("journal")).arg(copy.path());
        assert!(copying.status().unwrap().success());
        copy
    }
}

fn told_by(events: &[AuditEvent]) -> Vec<Value> {
    let changes = events.iter().map(|event| match &event.kind {
        AuditKind::ProcessChanged(changes) => json!(changes),
        other => panic!("{other:?}"),
    });
    changes.collect()
}

fn recover(folder: &Path) -> io::Result<Vec<AuditEvent>> {
    let mut all = Vec::new();
    for left in journal_in(folder).left_behind()? {
        let mut left = left?;
        while let events @ [_, ..] = &*left.next_events()? {
            all.extend_from_slice(events);
            left.recorded()?;
        }
    }
    Ok(all)
}

#[test]
fn the_record_tells_what_became_of_each_file() {
    let process = Process::new();
    for path in
        ["old", "new", "temporary", "gone", "app/cache/old", "app/cache/new", "app/.git/HEAD"]
    {
        process.write(path);
    }
    process.remove("temporary").and(process.remove("gone")).unwrap();
    process.remove("app").unwrap_err();
    process.entry.change(&[Step::Write(&segments("same"))], &|_| Ok(false), || Ok(())).unwrap();

    let counted = json!({ "app/.git": 1, "app/cache": 2 });
    let expected =
        json!({ "created": ["new"], "replaced": ["old"], "deleted": ["gone"], "counted": counted });
    assert_eq!(told_by(&process.entry.remaining().unwrap()), [expected]);
    process.entry.recorded().unwrap();
    assert_eq!(process.entry.remaining().unwrap(), []);
    drop(process.entry);
    assert_eq!(recover(process.folder.path()).unwrap(), []);
}

#[test]
fn a_change_that_sets_the_time_back_is_still_a_change() {
    let process = Process::new();
    let file = fs::File::options().write(true).open(process.path("old")).unwrap();
    let before = file.metadata().unwrap();
    let disguise = || {
        // Until the clock of the file system has moved on.
        while std::os::unix::fs::MetadataExt::ctime_nsec(&file.metadata()?)
            == std::os::unix::fs::MetadataExt::ctime_nsec(&before)
        {
            fs::write(process.path("old"), "new")?;
            file.set_modified(before.modified()?)?;
        }
        Ok(())
    };
    process.entry.change(&[Step::Write(&segments("old"))], &|_| Ok(false), disguise).unwrap();
    assert_eq!(told_by(&process.entry.remaining().unwrap()), [json!({ "replaced": ["old"] })]);
}

#[test]
fn a_change_is_due_once_its_path_is_quiet_and_until_it_is_recorded() {
    let process = Process::new();
    process.write("quiet");
    for _ in 0..2 {
        process.write("busy");
        assert_eq!(process.entry.due().unwrap(), []);
    }
    process.write("busy");
    let due = process.entry.due().unwrap();
    assert_eq!(told_by(&due), [json!({ "created": ["quiet"] })]);
    assert_eq!(process.entry.due().unwrap()[0].id, due[0].id);
    process.entry.recorded().unwrap();
    assert_eq!(told_by(&process.entry.remaining().unwrap()), [json!({ "created": ["busy"] })]);
}

#[test]
fn after_a_crash_what_was_in_doubt_comes_again_with_the_same_ids() {
    let process = Process::new();
    process.write("recorded");
    process.entry.remaining().and_then(|_| process.entry.recorded()).unwrap();
    process.write("in-doubt");
    let in_doubt = process.entry.remaining().unwrap();
    let mut crashed = None;
    let write_and_crash = || {
        fs::write(process.path("under-way"), "")?;
        crashed = Some(process.crash());
        Ok(())
    };
    process
        .entry
        .change(&[Step::Create(&segments("under-way"))], &|_| Ok(false), write_and_crash)
        .unwrap();
    assert_eq!(recover(process.folder.path()).unwrap(), [], "its writer is alive");

    let crashed = crashed.unwrap();
    let events = recover(crashed.path()).unwrap();
    assert_eq!(told_by(&events), ["in-doubt", "under-way"].map(|it| json!({ "created": [it] })));
    assert_eq!(events[0].id, in_doubt[0].id);
    assert_eq!(recover(crashed.path()).unwrap(), []);
}

#[test]
fn many_changes_come_in_events_of_a_bounded_size() {
    let process = Process::new();
    (0..1000).for_each(|number| process.write(&format!("{number:0>100}")));
    let told = told_by(&process.entry.remaining().unwrap());
    assert!(told.len() > 1 && told.iter().all(|it| it.to_string().len() < 40_000));
    assert_eq!(told.iter().map(|it| it["created"].as_array().unwrap().len()).sum::<usize>(), 1000);
}

#[test]
fn a_line_that_a_crash_cut_off_is_ignored_and_a_damaged_one_is_named() {
    let process = Process::new();
    process.write("new");
    let with_ending = |ending: &str| {
        let crashed = process.crash();
        let entry = fs::read_dir(crashed.path().join("journal/open")).unwrap().next().unwrap();
        let entry = entry.unwrap().path();
        fs::write(&entry, fs::read_to_string(&entry).unwrap() + ending).unwrap();
        recover(crashed.path())
    };
    assert_eq!(told_by(&with_ending(r#"{"befo"#).unwrap()), [json!({ "created": ["new"] })]);
    let error = with_ending("nonsense\n").unwrap_err().to_string();
    assert!(error.contains("damaged at line 3"), "{error}");
}

#[tokio::test]
async fn a_change_that_cannot_be_noted_is_not_made() {
    let folder = TempDir::new().unwrap();
    let state = TempDir::new().unwrap();
    let files = Files::open(&folder).unwrap().with_journal(journal_in(state.path()));
    let (turn, _) = open(&files, context("acme"), EVERYTHING).await;
    let create = async |path| {
        let arguments = json!({ "path": path, "content": "" });
        turn.call("files.create".parse().unwrap(), arguments).await.outcome.into_result().is_ok()
    };
    assert!(create("a").await);
    fs::remove_dir_all(state.path().join("journal")).unwrap();
    fs::write(state.path().join("journal"), "").unwrap();
    assert!(!create("b").await && !folder.path().join("b").exists());
}
