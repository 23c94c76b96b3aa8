//! Bubblewrap's command line. Any user can read it, so it holds paths and nothing else.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use command_fds::CommandFdExt;
use nix::sys::sysinfo::sysinfo;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{getegid, geteuid};

use super::layout::{Layout, MountPoint};
use super::machine::Machine;
use super::{HELPER, HOME, Launch, OWN_FOLDER, proxy_settings};
use crate::linux::helper::{self, enter, init, remote};
use crate::linux::needs;
use crate::{Error, PRIVATE_FOLDER, SNAPSHOT_FOLDER};

const HOST_NAME: &str = "sandbox";

/// The writable folders that are kept in memory.
const TEMPORARY_FOLDERS: [&str; 3] = ["/dev/shm", "/tmp", "/var/tmp"];
/// Room for git's settings, and for certificates.
const OWN_FOLDER_BYTES: u64 = 8 << 20;

/// A command, and the descriptors that its arguments name.
struct Arguments {
    command: Command,
    descriptors: Vec<OwnedFd>,
    takes_sizes: bool,
}

/// What `program --help` prints, which names the options that it has. It blocks.
pub(in crate::linux) fn help(program: &Path) -> io::Result<String> {
    let mut command = sharedos_exec::command_at(program)?;
    command.arg("--help").stdin(Stdio::null());
    let output = helper::output(command)?;
    if !output.status.success() {
        return Err(io::Error::other(output.status.to_string()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Ubuntu 22.04's does not. It is asked once, and if it does not answer, the start will say why.
pub(in crate::linux) fn takes_sizes(program: &Path) -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| help(program).ok().is_none_or(|help| help.contains("--size")))
}

pub(super) fn command(
    launch: &Launch<'_>,
    direct: Vec<(OwnedFd, PathBuf)>,
    machine: &Machine,
    layout: &Layout,
) -> Result<Command, Error> {
    let bubblewrap = needs::bubblewrap(&layout.hidden)?;
    let unusable = |error| needs::explain_failed_helper(launch.helper, error);
    let helper = fs::canonicalize(launch.helper).map_err(unusable)?;
    let command = helper::command(&helper, enter::STAGE).map_err(unusable)?;
    let mut arguments =
        Arguments { command, descriptors: Vec::new(), takes_sizes: takes_sizes(&bubblewrap) };

    for namespace in launch.mounts.iter().flat_map(|mounts| mounts.namespaces()) {
        let number = arguments.pass(namespace.try_clone()?);
        arguments.command.arg(format!("/proc/self/fd/{number}"));
    }
    arguments.command.arg(enter::THEN).arg(bubblewrap);

    // The `enter` stage sees to the network.
    arguments.add(&["--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-cgroup-try"]);
    arguments.add(&["--unshare-uts", "--hostname", HOST_NAME]);
    arguments.add(&["--cap-drop", "ALL", "--new-session", "--as-pid-1"]);
    arguments.add(&["--proc", "/proc", "--dev", "/dev"]);
    // Linux's own size for such a folder is half of the memory.
    let half_the_memory = sysinfo().map_err(io::Error::from)?.ram_total() / 2;
    for folder in TEMPORARY_FOLDERS {
        arguments.in_memory(folder, half_the_memory.min(u64::from(launch.max_tmp_mib.get()) << 20));
    }
    arguments.in_memory(OWN_FOLDER, OWN_FOLDER_BYTES);
    arguments.bind("--ro-bind", &helper, Path::new(HELPER));
    arguments.bind(
        "--symlink",
        Path::new(HELPER),
        &Path::new(HELPER).with_file_name(remote::PROGRAM),
    );
    arguments.bind("--bind", &fs::canonicalize(&launch.home)?, Path::new(HOME));
    arguments.add(&["--dir", PRIVATE_FOLDER]);
    if let Some(snapshot) = &launch.snapshot {
        arguments.bind("--ro-bind", &fs::canonicalize(snapshot)?, Path::new(SNAPSHOT_FOLDER));
    }
    for (path, contents) in etc_files(machine) {
        arguments.with_contents("--file", contents.as_bytes(), Path::new(path))?;
    }

    for (path, entry) in &layout.entries {
        match entry {
            MountPoint::Shown => arguments.bind("--ro-bind", path, path),
            MountPoint::Copied => match File::open(path) {
                Ok(file) => arguments.with_descriptor("--file", file.into(), path),
                Err(_) => arguments.bind("--ro-bind", path, path),
            },
            MountPoint::Link(real) => arguments.bind("--symlink", real, path),
            MountPoint::EmptyFolder => arguments.at("--tmpfs", path),
            MountPoint::EmptyFile => arguments.with_contents("--ro-bind-data", &[], path)?,
            MountPoint::View { index, is_read_only } => {
                if let Some(mounts) = launch.mounts {
                    let option = if *is_read_only { "--ro-bind" } else { "--bind" };
                    arguments.bind(option, &mounts.source(*index), path);
                }
            }
        }
    }
    if let Some(trust) = launch.trust {
        for (path, contents) in proxy_settings::files(trust) {
            arguments.with_contents("--file", contents, Path::new(path))?;
        }
        for bundle in trust.system_bundles.iter().filter(|bundle| layout.shows(bundle)) {
            arguments.with_contents("--ro-bind-data", &trust.bundle, bundle)?;
        }
    }
    for (folder, path) in direct {
        arguments.with_descriptor("--bind-fd", folder, &path);
    }

    // A write to the scaffolding must fail, and not be lost in silence.
    for (path, entry) in &layout.entries {
        if matches!(entry, MountPoint::EmptyFolder) {
            arguments.at("--remount-ro", path);
        }
    }
    // It is kept in memory too, and bubblewrap takes no size for it. Its devices still work.
    arguments.add(&["--remount-ro", "/dev"]);
    if !layout.entries.contains_key(Path::new("/")) {
        arguments.add(&["--remount-ro", "/"]);
    }
    if geteuid().is_root() {
        // Root needs no capability to write to most of /proc/sys.
        arguments.add(&["--remount-ro", "/proc"]);
    }
    arguments.add(&["--chdir", "/", "--", HELPER, init::STAGE]);

    let Arguments { mut command, descriptors, .. } = arguments;
    command.preserved_fds(descriptors);
    Ok(command)
}

impl Arguments {
    fn add(&mut self, words: &[&str]) {
        self.command.args(words);
    }

    fn in_memory(&mut self, folder: &str, bytes: u64) {
        if self.takes_sizes {
            self.add(&["--size", &bytes.to_string()]);
        }
        self.add(&["--tmpfs", folder]);
    }

    fn at(&mut self, option: &str, path: &Path) {
        self.command.arg(option).arg(path);
    }

    fn bind(&mut self, option: &str, source: &Path, path: &Path) {
        self.command.arg(option).arg(source).arg(path);
    }

    fn with_descriptor(&mut self, option: &str, descriptor: OwnedFd, path: &Path) {
        let number = self.pass(descriptor);
        self.command.arg(option).arg(number).arg(path);
    }

    fn with_contents(&mut self, option: &str, contents: &[u8], path: &Path) -> io::Result<()> {
        let mut file = File::from(memfd_create("contents", MemfdFlags::CLOEXEC)?);
        file.write_all(contents)?;
        file.rewind()?;
        self.with_descriptor(option, file.into(), path);
        Ok(())
    }

    /// Lets the command inherit a descriptor, and gives its number.
    fn pass(&mut self, descriptor: OwnedFd) -> String {
        let number = descriptor.as_raw_fd().to_string();
        self.descriptors.push(descriptor);
        number
    }
}

/// Stand-ins for the files that would tell of the machine's other users and hosts.
fn etc_files(machine: &Machine) -> [(&'static str, String); 4] {
    let name = &machine.user_name;
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    let nobody = "nobody:x:65534:65534::/:/bin/false";
    [
        ("/etc/passwd", format!("{name}:x:{user}:{group}::{HOME}:/bin/sh\n{nobody}\n")),
        ("/etc/group", format!("{name}:x:{group}:\nnogroup:x:65534:\n")),
        ("/etc/hosts", format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n")),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".into()),
    ]
}
