//! `cessy run`

use super::options::{JobOptions, one_of};
use super::report;
use cessy::{Compression, Destination, Format};
use indicatif::HumanCount;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Run {
    /// The folder for the tables
    #[arg(long, short, value_name = "DIR", required_unless_present = "validate")]
    output: Option<PathBuf>,
    /// Replace the tables of an earlier run in that folder
    #[arg(long)]
    overwrite: bool,
    /// The tables' format
    #[arg(long, default_value = Format::default().name(), value_parser = one_of(Format::ALL, Format::name))]
    format: Format,
    /// How to compress Parquet
    #[arg(long, default_value = Compression::default().name(), value_parser = one_of(Compression::ALL, Compression::name))]
    compression: Compression,
    #[command(flatten)]
    job: JobOptions,
}

impl Run {
    pub fn execute(self, out: &mut impl Write) -> anyhow::Result<ExitCode> {
        let verdict = self.job.validate(out)?;
        self.output.as_ref().map_or(Ok(()), |folder| self.write(folder, out))?;
        Ok(verdict)
    }

    fn write(&self, folder: &Path, out: &mut impl Write) -> anyhow::Result<()> {
        let compressible = self.format == Format::Parquet || self.compression == Compression::None;
        anyhow::ensure!(compressible, "--compression only applies to --format parquet");
        let start = Instant::now();
        let mut to = Destination::new(folder);
        (to.format, to.compression, to.overwrite) = (self.format, self.compression, self.overwrite);
        let job = self.job.prepare(false)?;
        let totals =
            job.write(&to, report::progress(job.input_bytes(), |totals| totals.raw_bytes))?;
        let (events, seconds) = (HumanCount(totals.events), start.elapsed().as_secs_f64());
        writeln!(out, "Wrote {events} events to {} in {seconds:.2} s", to.folder.display())?;
        Ok(report::rows(out, &totals)?)
    }
}
