//! The subcommands.

mod bench;
mod compare;
mod demo;
mod options;
mod report;
mod run;
mod simulate;

use std::io::Write;
use std::process::ExitCode;

/// Reconstructs raw data of the CMS detector, on CPUs and NVIDIA GPUs
#[derive(clap::Parser)]
#[command(name = "cessy", version)]
#[command(
    after_help = "Exit codes: 0 done, 1 a comparison or validation failed, 2 unusable input or arguments."
)]
pub enum Command {
    /// Simulate, reconstruct and summarise; needs no file
    Demo(demo::Demo),
    /// Reconstruct raw data into a folder of tables
    Run(run::Run),
    /// Measure throughput, from host memory to host memory
    Bench(bench::Bench),
    /// Write synthetic raw data, matching conditions and the truth
    Simulate(simulate::Simulate),
    /// Compare two folders of tables, column by column
    Compare(compare::Compare),
}

impl Command {
    pub fn execute(self, out: &mut impl Write) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(command) => command.execute(out)?,
            Self::Run(command) => return command.execute(out),
            Self::Bench(command) => return command.execute(out),
            Self::Simulate(command) => command.execute(out)?,
            Self::Compare(command) => return command.execute(out),
        }
        Ok(ExitCode::SUCCESS)
    }
}
