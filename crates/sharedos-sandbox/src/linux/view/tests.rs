//! A mounted view over a real folder, under a real kernel and the built-in lists of rules.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing)]
#![allow(clippy::disallowed_methods, reason = "no agent chooses the programs that this starts")]

mod changing;
mod drafts;
mod git;
mod listed;
mod model;
mod orphaned;
mod outage;
mod programs;
mod rules;
mod second_writer;
mod sent_ahead;

use std::fs;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use sharedos_files::journal::{Author, Drafts, EntryWriter};
use sharedos_files::{Files, Journal};
use sharedos_kernel::{Kernel, Process};
use sharedos_policy::{DenyCeiling, DenyRule, DenyRules};
use sharedos_ports::{
    AccessContext, Capability, CapabilityGrant, GrantSet, GrantSource, GrantSourceError,
    ResourcePath, Segment, Timestamp, async_trait,
};
use sharedos_store::{MemoryAudit, MemoryGrants};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{View, ViewSpec};
use crate::linux::barrier::Barrier;
use crate::linux::launch::tests::HELPER;

const EVERYTHING: &[(&str, &[&str])] = &[("files:/", &["*"])];

#[derive(Default)]
struct Store {
    grants: MemoryGrants,
    is_down: AtomicBool,
}

#[async_trait]
impl GrantSource for Store {
    async fn load(&self, context: &AccessContext) -> Result<GrantSet, GrantSourceError> {
        if self.is_down.load(Ordering::SeqCst) {
            return Err(GrantSourceError::Unavailable("the store is down".into()));
        }
        self.grants.load(context).await
    }
}

struct Project {
    view: View,
    process: Process,
    entry: Arc<EntryWriter>,
    store: Arc<Store>,
    audit: MemoryAudit,
    runtime: Runtime,
    folder: TempDir,
}

/// What the real folder is on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Disk {
    Local,
    /// As in a virtual machine: the host's edits are made behind this machine's back.
    Shared,
}

impl Project {
    /// Runs `setup` in the real folder, and mounts the view of an actor with one grant for each of
    /// `held`. A grant's id is its index.
    fn new(setup: &str, held: &[(&str, &[&str])]) -> Self {
        Self::on(Disk::Local, setup, held)
    }

    fn on(disk: Disk, setup: &str, held: &[(&str, &[&str])]) -> Self {
        let folder = TempDir::new().unwrap();
        let (mut real, mounted) = (folder.path().join("real"), folder.path().join("view"));
        fs::create_dir(&real).unwrap();
        fs::create_dir(&mounted).unwrap();
        shell(&real, setup).unwrap();
        if disk == Disk::Shared {
            let share = "mkdir shared
                bindfs --no-allow-other -o attr_timeout=0,entry_timeout=0 real shared";
            shell(folder.path(), share).expect("these tests need the package bindfs");
            real = folder.path().join("shared");
        }

        let (actor, owner) = ("agent:a".parse().unwrap(), "human:ana".parse().unwrap());
        let context = AccessContext::new("t".parse().unwrap(), actor, owner, "p".parse().unwrap());
        let store = Arc::<Store>::default();
        for (index, (resource, actions)) in held.iter().enumerate() {
            let capability = Capability::descendants(resource, *actions).unwrap();
            let id = index.to_string().parse().unwrap();
            store.grants.issue(CapabilityGrant::for_context(id, &context, [capability])).unwrap();
        }
        let rules = [
            DenyRule::new("secrets").resources(["@secrets", "files:/vault/plans"]),
            DenyRule::new("programs")
                .actions(["create", "replace", "append", "delete"])
                .resources(["@agent-settings", "@automation", "@git-programs"]),
            DenyRule::new("history")
                .actions(["replace", "append"])
                .resources(["files:/migrations"]),
        ];
        let audit = MemoryAudit::default();
        let kernel = Kernel::builder(store.clone(), audit.clone())
            .policy(DenyRules::new(rules).unwrap(), DenyCeiling);
        let runtime = Runtime::new().unwrap();
        let start = async { kernel.build().unwrap().start_process(context, "test").await };
        let process = runtime.block_on(start).unwrap();

        let spec = ViewSpec {
            base: ResourcePath::default(),
            project: (real.clone(), None),
            substitutes: folder.path().join("substitutes"),
            helper: HELPER.clone(),
            files: Files::open(&real).unwrap(),
            never_visible: vec![real.join("state/store.db")],
            read_only: vec![real.join("host.toml")],
            direct: vec![["build"].map(Segment::literal).into()],
            folder: real,
        };
        let author = Author::of_process(process.start_event());
        let entry = Arc::new(spec.files.begin_entry(author, spec.folder.clone(), None));
        let view = View::serve(mount(&mounted), spec).unwrap();
        let project = Self { view, process, entry, store, audit, runtime, folder };
        project.attach(Barrier::of_process_alone(&project.process));
        project
    }

    fn attach(&self, barrier: Arc<Barrier>) {
        self.view.attach(barrier, Arc::clone(&self.entry), None).unwrap();
    }

    /// Has the rules draft from now on, as they do for a command.
    fn with_drafts(self) -> (Self, Drafts) {
        let journal = Journal::at(self.folder.path().join("journal"));
        let files = Files::open(self.real("")).unwrap().with_journal(journal);
        let author = Author::of_process(self.process.start_event());
        let entry = files.begin_entry(author, self.real(""), None);
        let drafts = entry.drafts().unwrap().unwrap();
        let barrier = Barrier::of_process_alone(&self.process);
        self.view.attach(barrier, Arc::new(entry), Some(drafts.clone())).unwrap();
        (self, drafts)
    }

    fn real(&self, path: &str) -> PathBuf {
        self.folder.path().join("real").join(path)
    }

    fn seen(&self, path: &str) -> PathBuf {
        self.folder.path().join("view").join(path)
    }

    /// What `script` prints in the real folder.
    #[track_caller]
    fn on_host(&self, script: &str) -> String {
        shell(&self.real(""), script).unwrap()
    }

    /// What `script` prints in the view.
    #[track_caller]
    fn allows(&self, script: &str) -> String {
        shell(&self.seen(""), script).unwrap()
    }

    #[track_caller]
    fn fails(&self, script: &str, complaint: &str) {
        let printed = shell(&self.seen(""), script).expect_err(script);
        assert!(printed.contains(complaint), "{script}: {printed}");
    }

    #[track_caller]
    fn refuses(&self, script: &str) {
        self.fails(script, "Permission denied");
    }

    #[track_caller]
    fn hides(&self, path: &str) {
        self.fails(&format!("stat {path}"), "No such file");
    }

    fn refusals(&self) -> Vec<String> {
        let needs = self.process.refusals().into_iter().map(|refusal| refusal.need);
        needs.map(|need| format!("{} {}", need.actions[0], need.resource)).collect()
    }

    fn set_outage(&self, is_down: bool) {
        let epoch = self.process.epoch();
        self.store.is_down.store(is_down, Ordering::SeqCst);
        self.runtime.block_on(self.process.changed_from(epoch));
        self.review();
    }

    fn review(&self) {
        self.view.authority_changed().unwrap();
        self.view.watcher.catch_up().unwrap();
    }

    /// Holds up the watcher, as a busy machine may at any moment.
    fn stall_watcher(&self) -> impl Drop {
        self.view.watcher.reviewing_edits.lock()
    }

    fn revoke(&self, id: &str) {
        self.revoke_in_store(id);
        self.review();
    }

    fn revoke_in_store(&self, id: &str) {
        let (epoch, namespace) = (self.process.epoch(), &self.process.context().namespace_id);
        assert!(self.store.grants.revoke(namespace, &id.parse().unwrap(), Timestamp::now()));
        self.runtime.block_on(self.process.changed_from(epoch));
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        for point in ["view", "shared"].map(|name| self.folder.path().join(name)) {
            let _ = Command::new("fusermount3").arg("-uzq").arg(point).status();
        }
    }
}

fn mount(point: &Path) -> OwnedFd {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut fusermount = Command::new("fusermount3");
    fusermount.arg(point).env("_FUSE_COMMFD", "0").stdin(OwnedFd::from(theirs));
    assert!(fusermount.status().expect("these tests need the package fuse3").success());

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)
        .unwrap();
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut devices)) => devices.next().unwrap(),
        _ => panic!("fusermount3 sent no device"),
    }
}

/// What `script` printed, or else its complaint.
fn shell(folder: &Path, script: &str) -> Result<String, String> {
    let output = Command::new("timeout")
        .args(["-sKILL", "60", "sh", "-ec", &format!("cd \"$0\"; {script}")])
        .arg(folder)
        .env("LC_ALL", "C")
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("EMAIL", "ana@example.com")])
        .envs([("GIT_AUTHOR_NAME", "Ana"), ("GIT_COMMITTER_NAME", "Ana")])
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
