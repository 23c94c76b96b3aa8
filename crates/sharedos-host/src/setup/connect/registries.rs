//! The public package registries that a project or a program needs.
//!
//! The hosts come from this table alone. A checkout can pick among them, and cannot name another.

use std::path::Path;

use sharedos_admin::Result;
use sharedos_ports::Address;

use super::editor::ConfigEditor;
use super::over_https;

/// Packages can be published on these, so they are only read.
const TAKE_UPLOADS: [&str; 4] =
    ["registry.npmjs.org", "registry.yarnpkg.com", "pypi.org", "rubygems.org"];
const SERVE_AUDITS: [&str; 2] = ["registry.npmjs.org", "registry.yarnpkg.com"];
/// Where npm posts the versions that it has installed, to learn of their flaws.
const AUDIT_PATH: &str = "/-/npm/v1/security";

struct Registry {
    /// Files that show that a project uses it.
    manifests: &'static [&'static str],
    /// Programs that fetch what they run from it.
    runners: &'static [&'static str],
    hosts: &'static [&'static str],
}

const REGISTRIES: &[Registry] = &[
    Registry {
        manifests: &["package.json"],
        runners: &["npx", "npm", "pnpx", "pnpm", "bunx"],
        hosts: &["registry.npmjs.org"],
    },
    Registry { manifests: &["yarn.lock"], runners: &["yarn"], hosts: &["registry.yarnpkg.com"] },
    Registry {
        manifests: &["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"],
        runners: &["uvx", "uv", "pipx"],
        hosts: &["pypi.org", "files.pythonhosted.org"],
    },
    Registry {
        manifests: &["Cargo.toml"],
        runners: &[],
        hosts: &["index.crates.io", "static.crates.io"],
    },
    Registry {
        manifests: &["go.mod"],
        runners: &["go"],
        hosts: &["proxy.golang.org", "sum.golang.org"],
    },
    Registry {
        manifests: &["Gemfile"],
        runners: &[],
        hosts: &["rubygems.org", "index.rubygems.org"],
    },
    Registry {
        manifests: &["pom.xml", "build.gradle", "build.gradle.kts"],
        runners: &[],
        hosts: &["repo.maven.apache.org"],
    },
];

/// By the manifests in `folder`, and in the folders directly below it.
pub(super) fn of_project(folder: &Path) -> Vec<&'static str> {
    let mut folders = vec![folder.to_owned()];
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            folders.push(entry.path());
        }
    }
    let exists = |manifest: &&str| folders.iter().any(|folder| folder.join(manifest).is_file());
    hosts_where(|registry| registry.manifests.iter().any(exists))
}

pub(super) fn of_program(name: &str) -> Vec<&'static str> {
    hosts_where(|registry| registry.runners.contains(&name))
}

fn hosts_where(is_needed: impl Fn(&Registry) -> bool) -> Vec<&'static str> {
    let needed = REGISTRIES.iter().filter(|registry| is_needed(registry));
    needed.flat_map(|registry| registry.hosts).copied().collect()
}

/// Lets `actor` install from the public registries at `hosts`, and publish nothing.
pub(super) fn grant(editor: &mut ConfigEditor, actor: &Address, hosts: &[&str]) -> Result {
    let (taking_uploads, others): (Vec<_>, Vec<_>) =
        hosts.iter().partition(|host| TAKE_UPLOADS.contains(host));
    editor.grant(actor, &["connect"], &over_https(&others))?;
    grant_reading(
        editor,
        actor,
        &Vec::from_iter(taking_uploads.iter().copied().zip(over_https(&taking_uploads))),
    )
}

/// Grants reading on each resource, which comes after the public registry of its kind.
pub(super) fn grant_reading(
    editor: &mut ConfigEditor,
    actor: &Address,
    registries: &[(&str, String)],
) -> Result {
    let resources: Vec<_> = registries.iter().map(|(_, resource)| resource.clone()).collect();
    editor.grant(actor, &["get"], &resources)?;
    let audited = registries.iter().filter(|(kind, _)| SERVE_AUDITS.contains(kind));
    editor.grant(
        actor,
        &["post"],
        &Vec::from_iter(audited.map(|(_, resource)| format!("{resource}{AUDIT_PATH}"))),
    )
}
