//! The runner's command line.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use sharedos_ports::PortError;

use crate::{Implementation, Manifest, Program, program, schemas};

/// Runs the SharedOS conformance matrix. Exits 1 if a row fails or is not exercised, or if none
/// passes.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// The implementation: a program that speaks the JSON Lines protocol
    #[arg(long, value_name = "PROGRAM")]
    command: Option<String>,
    /// Run these rows in place of the standard ones
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Run only this row, with all its armings; may be repeated
    #[arg(long = "row", value_name = "ID")]
    rows: Vec<String>,
    /// Print the report as JSON
    #[arg(long, group = "mode")]
    json: bool,
    /// Print the report as Markdown
    #[arg(long, group = "mode")]
    markdown: bool,
    /// Only write the JSON Schemas into this folder
    #[arg(long, group = "mode", value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// Be the program: answer the protocol on standard input
    #[arg(long, group = "mode", hide = true)]
    serve: bool,
}

/// The `sharedos-conformance` command, for a binary of your own that has an implementation built in.
pub async fn main(built_in: Option<&dyn Implementation>) -> ExitCode {
    match Options::parse().run(built_in).await {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

impl Options {
    async fn run(self, built_in: Option<&dyn Implementation>) -> Result<bool, PortError> {
        if let Some(folder) = &self.schemas {
            return schemas::write(folder).map(|()| true);
        }
        let program = self.command.as_deref().map(Program::new).transpose()?;
        let implementation = program.as_ref().map(|program| program as _).or(built_in);
        let implementation = implementation.ok_or("name the program to test with --command")?;
        if self.serve {
            return program::serve(implementation).await.map(|()| true);
        }
        let manifest = match &self.manifest {
            Some(file) => Manifest::parse(
                &std::fs::read_to_string(file).map_err(|e| format!("{file:?}: {e}"))?,
            )?,
            None => Manifest::standard()?,
        };
        let report = match self.rows.as_slice() {
            [] => crate::run(&manifest, implementation).await?,
            ids => crate::run_rows(&manifest, ids, implementation).await?,
        };
        let text = match (self.json, self.markdown) {
            (true, _) => serde_json::to_string(&report)? + "\n",
            (_, true) => report.markdown(),
            _ => report.to_string(),
        };
        std::io::stdout().write_all(text.as_bytes())?;
        Ok(report.passed())
    }
}
