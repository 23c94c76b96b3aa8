//! Opening a link in the user's browser.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use sharedos_host::Programs;

/// Hands the link to the first of this system's openers that is installed outside the project.
pub(crate) fn open_browser(programs: &Programs, link: &str) -> io::Result<()> {
    #[expect(clippy::disallowed_methods, reason = "these are only read, and never started")]
    let openers = open::commands(link);
    let opener = openers.iter().find(|opener| programs.find(opener.get_program()).is_some());
    let opener = opener.ok_or_else(|| io::Error::other("no program to open one is installed"))?;

    let mut command = programs.command_with_variables(opener.get_program())?;
    command.args(opener.get_args());
    command.envs(opener.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // In a group of its own, a browser outlives the Ctrl-C that ends this command.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    std::thread::Builder::new().spawn(move || child.wait())?;
    Ok(())
}
