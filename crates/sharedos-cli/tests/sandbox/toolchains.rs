//! The tools in a user's home, and what they make on one side for the other.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::ordinary_work::with_a_dependency;
use crate::project::*;
use crate::shell::*;

/// Runs `command` as a user whose home lies beside the project.
fn as_the_user(project: &Project, mut command: Command) -> Ran {
    let home = project.path("../user").canonicalize().unwrap();
    let path = format!("{}/.npm-global/bin:{}", home.display(), std::env::var("PATH").unwrap());
    for moved in ["PNPM_HOME", "NPM_CONFIG_PREFIX", "PLAYWRIGHT_BROWSERS_PATH", "XDG_DATA_HOME"] {
        command.env_remove(moved);
    }
    command.env_remove("UV_PYTHON_INSTALL_DIR");
    Ran::of(command.env("HOME", home).env("PATH", path))
}

fn inside(project: &Project, script: &str) -> Ran {
    as_the_user(project, confined(project, &["sh", "-ec", script]))
}

fn outside(project: &Project, script: &str) -> Ran {
    let mut command = project.program("sh");
    command.args(["-ec", script]);
    as_the_user(project, command)
}

fn install(project: &Project, path: &str, script: &str) {
    let path = format!("../user/{path}");
    project.put(&path, format!("#!/bin/sh\n{script}"));
    fs::set_permissions(project.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn global_tools_and_browsers_run_without_what_lies_beside_them() {
    let project = Project::new(CODER);
    install(&project, ".npm-global/lib/node_modules/tool/cli", "echo tool");
    fs::create_dir(project.path("../user/.npm-global/bin")).unwrap();
    symlink("../lib/node_modules/tool/cli", project.path("../user/.npm-global/bin/tool")).unwrap();
    install(&project, ".cache/ms-playwright/chromium-1/chrome", "echo browser");
    project.put("../user/.npm-global/etc/npmrc", "secret");
    project.put("../user/.cache/ms-playwright/mcp-chrome/Cookies", "secret");

    let browser = "~/.cache/ms-playwright/chromium-1/chrome";
    inside(&project, &format!("tool; {browser}")).expect(0, "tool\nbrowser\n");
    inside(&project, &format!("touch {browser}")).expect(1, "Read-only");
    inside(&project, "mkdir ~/.cache/ms-playwright/chromium-2").expect(0, "");
    inside(&project, "test -d ../user/.cache; grep -Rs secret ../user ~").expect(1, "");
}

#[test]
fn pnpm_goes_on_outside_with_what_it_installed_inside_and_the_reverse() {
    let pnpm = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/node_modules/pnpm");
    let pnpm = pnpm.canonicalize().expect("`cargo xtask test` installs pnpm");
    let project = with_a_dependency();
    project.configure(&format!("[sandbox]\nread = [{pnpm:?}]")).expect(0, "Trusted");
    let script =
        format!("exec node {:?} --config.update-notifier=false \"$@\"", pnpm.join("bin/pnpm.cjs"));
    install(&project, ".npm-global/bin/pnpm", &script);

    inside(&project, "pnpm install --offline").expect(0, "+ greet");
    assert!(!project.path("../user/.local/share/pnpm/store").exists());
    outside(&project, "pnpm add --offline second@file:greet.tgz").expect(0, "+ second");
    inside(&project, "pnpm add --offline third@file:greet.tgz").expect(0, "+ third");
}

#[test]
fn a_python_that_uv_downloads_has_one_path_on_both_sides() {
    let project = Project::new(CODER);
    // As uv does it, with no network: a download, and a venv that links to it.
    let uv = r#"mkdir -p "$UV_PYTHON_INSTALL_DIR"; cp /bin/sh "$UV_PYTHON_INSTALL_DIR/sh"
        ln -s "$UV_PYTHON_INSTALL_DIR/sh" python"#;
    install(&project, ".npm-global/bin/uv", uv);
    inside(&project, "uv; ./python -c 'echo runs'").expect(0, "runs");
    outside(&project, "./python -c 'echo runs'").expect(0, "runs");
}

#[test]
fn a_machine_with_pnpm_passes_the_doctors_trial() {
    let project = Project::new(CODER);
    install(&project, ".npm-global/bin/pnpm", "true");
    as_the_user(&project, project.command("doctor")).expect(0, "ok       user namespaces");
}
