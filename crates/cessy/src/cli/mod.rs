//! The command line, for the `cessy` command and for builds of it with further systems.

mod bench;
mod compare;
mod demo;
mod inspect;
mod options;
mod report;
mod run;
mod simulate;

use crate::{Error, Job};
use cessy_core::System;
use clap::Parser;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};

type Systems<'a> = &'a [&'static dyn System];

const DONE: u8 = 0;
const CHECK_FAILED: u8 = 1;
const UNUSABLE: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Reconstructs raw data of the CMS detector, on CPUs and NVIDIA GPUs
#[derive(Parser)]
#[command(name = "cessy", version)]
#[command(after_help = "Exit codes: 0 done, 1 a comparison or validation failed, \
                        2 unusable input or arguments, 130 interrupted.")]
enum Command {
    /// Simulate, reconstruct and summarise; needs no file
    Demo(demo::Demo),
    /// Reconstruct raw data into a folder of tables
    Run(run::Run),
    /// Measure throughput, from host memory to host memory
    Bench(bench::Bench),
    /// Write synthetic raw data, matching conditions and the truth
    Simulate(simulate::Simulate),
    /// Say what a raw file, conditions folder or output folder holds
    Inspect(inspect::Inspect),
    /// Compare two folders of tables, column by column
    Compare(compare::Compare),
    /// Turn an EDM ROOT file into FRD, or an output folder into NanoAOD (Python package)
    Convert(InPython),
    /// Draw an output folder as one HTML page (Python package)
    Report(InPython),
}

#[derive(clap::Args)]
struct InPython {
    #[arg(allow_hyphen_values = true, hide = true)]
    arguments: Vec<OsString>,
}

/// The job that these arguments of `cessy run` describe, but for its output.
pub fn parse_job(
    arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
) -> anyhow::Result<Job> {
    #[derive(Parser)]
    #[command(no_binary_name = true)]
    struct Arguments {
        #[command(flatten)]
        job: options::JobOptions,
    }
    let without_usage = |error: clap::Error| {
        let message = error.to_string();
        anyhow::anyhow!(
            "{}",
            message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default()
        )
    };
    Arguments::try_parse_from(arguments).map_err(without_usage)?.job.job(&crate::systems())
}

/// Runs the command line on `arguments`, the first of which is the program, and gives the exit code.
/// `run`, `bench` and `inspect` know `more_systems` besides Cessy's own.
pub fn main(
    arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
    more_systems: &[&'static dyn System],
) -> u8 {
    let command = match Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { UNUSABLE } else { DONE };
        }
    };
    let closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    match command.execute(&[&crate::systems()[..], more_systems].concat(), &mut io::stdout()) {
        Ok(code) => code,
        Err(error) if error.downcast_ref().is_some_and(closed_pipe) => DONE,
        Err(error) => {
            report::note(format_args!("error: {error:#}"));
            let is_interrupt = matches!(error.downcast_ref(), Some(Error::Interrupted { .. }));
            if is_interrupt { INTERRUPTED } else { UNUSABLE }
        }
    }
}

impl Command {
    fn execute(self, systems: Systems, out: &mut impl Write) -> anyhow::Result<u8> {
        match self {
            Self::Demo(command) => command.execute(out)?,
            Self::Run(command) => return command.execute(systems, out),
            Self::Bench(command) => return command.execute(systems, out),
            Self::Simulate(command) => command.execute(out)?,
            Self::Inspect(command) => command.execute(systems, out)?,
            Self::Compare(command) => return command.execute(out),
            Self::Convert(_) | Self::Report(_) => {
                anyhow::bail!(
                    "only the `cessy` command of the Python package has this; see docs/python.md"
                )
            }
        }
        Ok(DONE)
    }
}
