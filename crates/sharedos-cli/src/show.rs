//! Writing for a terminal. Text that we did not write passes through [`safe`].

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use sharedos_host::text::{safe, safe_json};
use unicode_width::UnicodeWidthStr;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default().bold();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();

/// A line on standard output, with colour only for a terminal. It returns from the caller on an error.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::show::write_line(anstream::stdout(), format!($($format)*))?
    };
}

/// A line on standard error.
macro_rules! note {
    ($($format:tt)*) => {
        drop($crate::show::write_line(anstream::stderr(), format!($($format)*)))
    };
}

/// In one write, so that lines of several processes do not mix.
pub(crate) fn write_line(mut stream: impl Write, mut line: String) -> io::Result<()> {
    line.push('\n');
    stream.write_all(line.as_bytes())
}

pub(crate) fn warnings(warnings: impl IntoIterator<Item: Display>) {
    for warning in warnings {
        note!("warning: {}", safe(warning));
    }
}

/// Asks on the terminal. Anything but a yes, such as an interruption, is a no.
pub(crate) async fn confirm(question: &str) -> io::Result<bool> {
    Ok(matches!(ask(&format!("{question} [y/N]")).await?.as_str(), "y" | "yes"))
}

/// The line with which the terminal answers, in lower case. After an interruption it is empty.
pub(crate) async fn ask(question: &str) -> io::Result<String> {
    let stop = sharedos_host::stop_signal()?;
    note!("{question}");
    let reading = tokio::task::spawn_blocking(|| io::stdin().lines().next());
    let answer = tokio::select! {
        line = reading => line.map_err(io::Error::from)?.transpose()?,
        () = stop => None,
    };
    Ok(answer.unwrap_or_default().trim().to_lowercase())
}

pub(crate) fn json(value: &impl Serialize) -> io::Result<()> {
    say!("{}", safe_json(&serde_json::to_string(value)?));
    Ok(())
}

/// Prints aligned columns, or `if_empty` if there are no rows.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) -> io::Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(safe)).collect();
    if rows.is_empty() {
        say!("{if_empty}");
        return Ok(());
    }
    let mut widths = header.map(str::width);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    say!("{BOLD}{}{BOLD:#}", aligned(&header.map(String::from), &widths));
    for row in &rows {
        say!("{}", aligned(row, &widths));
    }
    Ok(())
}

fn aligned(cells: &[String], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        line.push_str(cell);
        line.push_str(&" ".repeat(width + 2 - cell.width()));
    }
    line.trim_end().to_owned()
}
