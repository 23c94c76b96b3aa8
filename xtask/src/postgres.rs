//! Throwaway PostgreSQL clusters, for tests and benchmarks.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The password in [`Cluster::url`].
pub const PASSWORD: &str = "throwaway-password";

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

/// The folder that holds the server's programs.
pub fn programs() -> io::Result<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders =
        debian.map(|version| version.path().join("bin")).chain(env::split_paths(&path));
    let found =
        folders.find(|folder| folder.join("initdb").exists() && folder.join("pg_ctl").exists());
    found.ok_or_else(|| {
        io::Error::other(
            "PostgreSQL's server is not installed; install it, or run `cargo xtask test` as root",
        )
    })
}

/// A running cluster on a free loopback port, which is removed when it is dropped.
#[derive(Debug)]
pub struct Cluster {
    folder: PathBuf,
    port: u16,
    as_nobody: bool,
}

impl Cluster {
    /// Creates and starts one.
    pub fn new() -> io::Result<Self> {
        let port = crate::port::unused()?;
        let folder =
            Path::new("/tmp").join(format!("sharedos-postgres-{}-{port}", std::process::id()));
        fs::create_dir(&folder)?;
        let cluster = Self { as_nobody: folder.metadata()?.uid() == 0, folder, port };
        cluster.put("password", PASSWORD)?;
        cluster.run(
            "initdb",
            &[
                "-Ddata",
                "-Usharedos",
                "--pwfile=password",
                "-Ascram-sha-256",
                "-EUTF8",
                "--no-locale",
                "--no-sync",
            ],
        )?;
        cluster.start("").map(|()| cluster)
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("postgres://sharedos:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// Writes a file that only the server can read, beside its folder `data`.
    pub fn put(&self, name: &str, text: &str) -> io::Result<()> {
        let file = self.folder.join(name);
        fs::write(&file, text)?;
        fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        [&self.folder, &file]
            .iter()
            .try_for_each(|path| chown(path, self.as_nobody.then_some(NOBODY), None))
    }

    /// Starts it again, with more options for the server.
    pub fn start(&self, options: &str) -> io::Result<()> {
        let options = format!("-h 127.0.0.1 -p {} -k '' {options}", self.port);
        self.run("pg_ctl", &["start", "-wDdata", "-llog", "-o", &options])
    }

    /// Stops it as a crash would.
    pub fn stop(&self) -> io::Result<()> {
        self.run("pg_ctl", &["stop", "-wDdata", "-mimmediate"])
    }

    fn run(&self, program: &str, arguments: &[&str]) -> io::Result<()> {
        let mut command = Command::new(programs()?.join(program));
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.args(arguments).current_dir(&self.folder).output()?;
        let failed =
            || io::Error::other(format!("{program}: {}", String::from_utf8_lossy(&output.stderr)));
        output.status.success().then_some(()).ok_or_else(failed)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.stop());
        drop(fs::remove_dir_all(&self.folder));
    }
}
