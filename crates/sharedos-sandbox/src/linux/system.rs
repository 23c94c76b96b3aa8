//! What kind of machine this is, and so which commands give it what a sandbox needs.

use std::path::Path;
use std::{fmt, fs};

/// Ends a remedy that was taken from a system's own documents and reports.
const UNTRIED: &str = "We have not been able to try this ourselves";

/// The command that installs a package, by a name that `ID` or `ID_LIKE` has in `os-release`.
const INSTALLERS: [(&str, &str); 6] = [
    ("debian", "apt install"),
    ("fedora", "dnf install"),
    ("rhel", "dnf install"),
    ("arch", "pacman -S"),
    ("suse", "zypper install"),
    ("alpine", "apk add"),
];

const APPARMOR_PROFILE: &str = "sudo apt install apparmor-profiles fuse3 && \
    sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && \
    sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict";

pub(super) struct System {
    name: String,
    installer: Option<&'static str>,
    container: Option<Container>,
    is_wsl: bool,
    /// AppArmor lets only programs with a profile use user namespaces, as on Ubuntu since 24.04.
    needs_profile: bool,
    has_profile: bool,
    /// Debian's and Arch's own switch for user namespaces is off.
    is_switched_off: bool,
}

#[derive(Clone, Copy)]
enum Container {
    Docker,
    Podman,
}

/// Names this machine, such as `Ubuntu 24.04.1 LTS, in a Docker container`.
pub fn describe_machine() -> String {
    System::this().to_string()
}

impl System {
    pub(super) fn this() -> Self {
        Self::under(Path::new("/"))
    }

    fn under(root: &Path) -> Self {
        let text = |path| fs::read_to_string(root.join(path)).unwrap_or_default();
        let release = text("etc/os-release");
        let field = |key: &str| {
            let value = release.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
            value.map(|value| value.trim().trim_matches(['"', '\'']))
        };
        let mut family =
            [field("ID"), field("ID_LIKE")].into_iter().flatten().flat_map(|it| it.split(' '));
        let marks = [("run/.containerenv", Container::Podman), (".dockerenv", Container::Docker)];
        Self {
            name: field("PRETTY_NAME").unwrap_or("Linux").to_owned(),
            installer: family.find_map(|id| Some(INSTALLERS.iter().find(|it| it.0 == id)?.1)),
            container: marks.into_iter().find(|(mark, _)| root.join(mark).exists()).map(|it| it.1),
            is_wsl: text("proc/sys/kernel/osrelease").to_lowercase().contains("microsoft"),
            needs_profile: text("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1\n",
            has_profile: root.join("etc/apparmor.d/bwrap-userns-restrict").exists(),
            is_switched_off: text("proc/sys/kernel/unprivileged_userns_clone") == "0\n",
        }
    }

    pub(super) fn how_to_install(&self, package: &str) -> String {
        match self.installer {
            Some(installer) => format!("Install it with `sudo {installer} {package}`"),
            None => format!("Install the package `{package}`"),
        }
    }

    pub(super) fn how_to_allow_namespaces(&self) -> String {
        let switch = if self.is_switched_off { " kernel.unprivileged_userns_clone=1" } else { "" };
        let sysctl = format!("`sudo sysctl -w user.max_user_namespaces=15000{switch}`");
        match self.container {
            Some(container) => format!(
                "Start the container with `{}`. Its host must allow them too, as with {sysctl}. {UNTRIED}",
                container.options()
            ),
            None if self.needs_profile && self.has_profile => format!(
                "AppArmor restricts them here. Load bubblewrap's profile with \
                 `sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`, or else run {sysctl}. \
                 {UNTRIED}"
            ),
            None if self.needs_profile => format!(
                "AppArmor restricts them here. Install bubblewrap's profile and load it with \
                 `{APPARMOR_PROFILE}`, or else run {sysctl}. {UNTRIED}"
            ),
            None => format!("Allow them with {sysctl}, and keep those settings in /etc/sysctl.d"),
        }
    }

    pub(super) fn how_to_get_fuse(&self) -> String {
        match self.container {
            Some(container) => format!(
                "Start the container with `{}`, after `sudo modprobe fuse` on its host. {UNTRIED}",
                container.options()
            ),
            None => "Load FUSE with `sudo modprobe fuse`".to_owned(),
        }
    }
}

impl Container {
    /// All of them at once, so that the container has to be started again only once.
    fn options(self) -> &'static str {
        match self {
            Self::Docker => {
                "--device /dev/fuse --security-opt seccomp=unconfined \
                 --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
            }
            Self::Podman => {
                "--device /dev/fuse --security-opt unmask=ALL --security-opt label=disable"
            }
        }
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match self.container {
            Some(Container::Docker) => ", in a Docker container",
            Some(Container::Podman) => ", in a Podman container",
            None if self.is_wsl => ", on WSL",
            None => "",
        };
        write!(f, "{}{place}", self.name)
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    const UBUNTU: (&str, &str) =
        ("etc/os-release", "PRETTY_NAME=\"Ubuntu 24.04 LTS\"\nID=ubuntu\nID_LIKE=debian\n");
    const RESTRICTED: (&str, &str) =
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");

    fn with(files: &[(&str, &str)]) -> System {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        System::under(root.path())
    }

    #[test]
    fn each_family_gets_its_own_installer() {
        for (release, command) in [
            (UBUNTU.1, "`sudo apt install fuse3`"),
            ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "`sudo dnf install fuse3`"),
            ("ID=arch\n", "`sudo pacman -S fuse3`"),
            ("ID=nixos\n", "the package `fuse3`"),
        ] {
            let remedy = with(&[("etc/os-release", release)]).how_to_install("fuse3");
            assert!(remedy.ends_with(command), "{remedy}");
        }
    }

    #[test]
    fn the_apparmor_profile_is_installed_first_only_where_it_is_needed_and_missing() {
        let profile = ("etc/apparmor.d/bwrap-userns-restrict", "");
        let steps = |files| {
            let remedy = with(files).how_to_allow_namespaces();
            ["install apparmor-profiles", "apparmor_parser", UNTRIED].map(|it| remedy.contains(it))
        };
        assert_eq!(steps(&[UBUNTU]), [false, false, false]);
        assert_eq!(steps(&[UBUNTU, RESTRICTED]), [true, true, true]);
        assert_eq!(steps(&[UBUNTU, RESTRICTED, profile]), [false, true, true]);
    }

    #[test]
    fn a_container_is_named_and_told_how_to_be_started() {
        let docker = with(&[UBUNTU, RESTRICTED, (".dockerenv", "")]);
        assert_eq!(docker.to_string(), "Ubuntu 24.04 LTS, in a Docker container");
        assert!(docker.how_to_allow_namespaces().contains("seccomp=unconfined"));
        assert!(docker.how_to_get_fuse().contains("--device /dev/fuse"));
        assert!(!with(&[UBUNTU]).how_to_get_fuse().contains("--device"));
    }
}
