//! The `cessy` command.

mod cli;

use clap::Parser;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    match cli::Command::parse().execute(&mut io::stdout()) {
        Ok(code) => code,
        Err(error) if error.downcast_ref().is_some_and(closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::from(2)
        }
    }
}
