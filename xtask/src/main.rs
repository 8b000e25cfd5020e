//! Tasks for those who work on Cessy: `cargo xtask --help`.

mod bench;
mod ptx;
mod test;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use std::path::Path;
use std::process::{Command, Stdio};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run all tests, Rust's and Python's
    Test,
    /// Measure every system through every interface
    Bench(bench::Bench),
    /// Rebuild the committed PTX from the kernels' Rust source
    Ptx {
        /// Write nothing; lint the kernels, and fail unless the PTX is current and `ptxas`
        /// assembles it without local memory
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(bench) => bench.execute(),
        Task::Test => test::all(),
        Task::Ptx { check: false } => ptx::write(),
        Task::Ptx { check: true } => ptx::check(),
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).status();
    let status = status.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
