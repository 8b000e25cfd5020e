//! Tasks for those who work on Cessy: `cargo xtask --help`.

mod ptx;
mod test;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run all tests, Rust's and Python's
    Test,
    /// Rebuild the committed PTX from the kernels' Rust source
    Ptx {
        /// Write nothing; lint the kernels, and fail unless the PTX is current and `ptxas`
        /// assembles it without local memory
        #[arg(long)]
        check: bool,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Test => test::all(),
        Task::Ptx { check: false } => ptx::write(),
        Task::Ptx { check: true } => ptx::check(),
    }
}
