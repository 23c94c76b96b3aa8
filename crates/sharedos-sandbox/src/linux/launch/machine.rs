//! What programs need of the machine, and what lies among that which they must not have.

use std::env;
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/opt",
    "/nix/store",
    "/run/current-system/sw",
    "/home/linuxbrew/.linuxbrew",
    "/sys/devices/system/cpu",
];

/// The harmless part of `/etc`. A last `*` stands for any ending.
const ETC: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "chromium/master_preferences",
    "chromium.d",
    "crypto-policies",
    "debian_version",
    "fonts",
    "inputrc",
    "java*",
    "ld-musl-*",
    "ld.so.cache",
    "locale.alias",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "python3*",
    "services",
    "ssl/ca-bundle.pem",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "timezone",
];

/// Settings among the system folders, which can hold credentials.
const SYSTEM_SETTINGS: &[&str] = &[
    "/etc/chromium.d/apikeys",
    "/usr/local/etc",
    "/usr/local/ssl/private",
    "/usr/local/var",
    "/home/linuxbrew/.linuxbrew/var",
];

/// The same, in the folder above each one on `PATH`.
const INSTALLATION_SETTINGS: &[&str] = &["etc/npmrc", "etc/gitconfig", "pip.conf", ".condarc"];

struct Toolchain {
    /// The variable that moves its folder.
    variable: &'static str,
    /// Its usual folder, below the user's home.
    folder: &'static str,
    /// The parts that are shown, or `""` for all of it. A last `*` stands for any ending.
    parts: &'static [&'static str],
    /// Whether the variable is set inside. It is not where the tool writes there as it works, and so
    /// must use the sandbox's `HOME`.
    named_inside: bool,
}

impl Toolchain {
    const fn named(
        variable: &'static str,
        folder: &'static str,
        parts: &'static [&'static str],
    ) -> Self {
        Self { variable, folder, parts, named_inside: true }
    }

    const fn unnamed(
        variable: &'static str,
        folder: &'static str,
        parts: &'static [&'static str],
    ) -> Self {
        Self { variable, folder, parts, named_inside: false }
    }
}

const TOOLCHAINS: &[Toolchain] = &[
    Toolchain::named("RUSTUP_HOME", ".rustup", &[""]),
    Toolchain::named("PYENV_ROOT", ".pyenv", &[""]),
    Toolchain::named("RBENV_ROOT", ".rbenv", &[""]),
    Toolchain::named("NVM_DIR", ".nvm", &["versions", "alias", "nvm.sh", "nvm-exec"]),
    Toolchain::named("FNM_DIR", ".local/share/fnm", &[""]),
    Toolchain::named("VOLTA_HOME", ".volta", &[""]),
    Toolchain::named("ASDF_DATA_DIR", ".asdf", &[""]),
    Toolchain::named("MISE_DATA_DIR", ".local/share/mise", &["installs", "shims", "plugins"]),
    Toolchain::named("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &[""]),
    Toolchain::named("SDKMAN_DIR", ".sdkman", &["candidates"]),
    Toolchain::unnamed("CARGO_HOME", ".cargo", &["bin"]),
    Toolchain::unnamed("GOPATH", "go", &["bin"]),
    Toolchain::unnamed("UV_TOOL_DIR", ".local/share/uv/tools", &[""]),
    Toolchain::unnamed("PIPX_HOME", ".local/share/pipx", &["venvs", "shared"]),
    Toolchain::unnamed("PNPM_HOME", ".local/share/pnpm", &["pnpm", "global", "nodejs", ".tools"]),
    Toolchain::unnamed("NPM_CONFIG_PREFIX", ".npm-global", &["bin", "lib/node_modules"]),
    // Profiles with their cookies lie beside the browsers.
    Toolchain::unnamed(
        "PLAYWRIGHT_BROWSERS_PATH",
        ".cache/ms-playwright",
        &["chromium*", "firefox*", "webkit*", "ffmpeg*"],
    ),
    Toolchain::unnamed("BUN_INSTALL", ".bun", &["bin"]),
    Toolchain::unnamed("DENO_INSTALL", ".deno", &["bin"]),
    Toolchain::unnamed("XDG_BIN_HOME", ".local/bin", &[""]),
];

/// The machine, as the user who runs the supervisor has it.
pub(super) struct Machine {
    pub(super) user_name: String,
    pub(super) home: Option<PathBuf>,
    /// The absolute folders on `PATH`.
    pub(super) path: Vec<PathBuf>,
}

pub(in crate::linux) fn user_name() -> String {
    User::from_uid(geteuid()).ok().flatten().map_or_else(|| "user".into(), |user| user.name)
}

impl Machine {
    pub(super) fn of_this_user() -> Self {
        let path = env::var_os("PATH").unwrap_or_default();
        Self {
            user_name: user_name(),
            home: env::home_dir().filter(|home| home.is_absolute()),
            path: env::split_paths(&path).filter(|folder| folder.is_absolute()).collect(),
        }
    }

    /// All that is shown by default, if it exists.
    pub(super) fn shown(&self) -> Vec<PathBuf> {
        let mut shown: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
        shown.extend(ETC.iter().flat_map(|pattern| matching(Path::new("/etc"), pattern)));
        for toolchain in TOOLCHAINS {
            if let Some(folder) = self.folder_of(toolchain) {
                shown.extend(toolchain.parts.iter().flat_map(|part| matching(&folder, part)));
            }
        }
        shown
    }

    /// What is covered where it lies inside something shown, unless it is asked for by name.
    pub(super) fn private(&self) -> Vec<PathBuf> {
        let mut private: Vec<PathBuf> = SYSTEM_SETTINGS.iter().map(PathBuf::from).collect();
        private.extend(self.home.clone());
        for installation in self.path.iter().filter_map(|folder| folder.parent()) {
            private.extend(INSTALLATION_SETTINGS.iter().map(|file| installation.join(file)));
        }
        // Container images keep cargo's folder among the system's.
        if let Some(cargo) = env::var_os("CARGO_HOME").map(PathBuf::from) {
            let settings = ["credentials.toml", "credentials", "config.toml", "config"];
            private.extend(settings.map(|file| cargo.join(file)));
        }
        private
    }

    /// The variables by which toolchains find themselves, now that `HOME` is elsewhere.
    pub(super) fn toolchain_variables(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let named = TOOLCHAINS.iter().filter(|toolchain| toolchain.named_inside);
        named.filter_map(|toolchain| Some((toolchain.variable, self.folder_of(toolchain)?)))
    }

    pub(super) fn has_program(&self, name: &str) -> bool {
        self.path.iter().any(|folder| folder.join(name).is_file())
    }

    fn folder_of(&self, toolchain: &Toolchain) -> Option<PathBuf> {
        self.place_of(toolchain.variable, toolchain.folder).filter(|folder| folder.is_dir())
    }

    /// The folder that `variable` names, or else the `usual` one below the user's home.
    pub(super) fn place_of(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let folder = match env::var_os(variable).map(PathBuf::from) {
            Some(folder) if folder.is_absolute() => folder,
            _ => self.home.as_ref()?.join(usual),
        };
        // A variable that names the whole home does not name a toolchain.
        let holds_home = self.home.as_ref().is_some_and(|home| home.starts_with(&folder));
        (!holds_home).then_some(folder)
    }
}

/// The paths in `folder` that `pattern` stands for, in which a last `*` is any ending.
pub(super) fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some(start) = pattern.strip_suffix('*') else { return vec![folder.join(pattern)] };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let entries =
        entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
    entries.map(|entry| entry.path()).collect()
}
