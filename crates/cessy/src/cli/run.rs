//! `cessy run`

use super::options::{JobOptions, one_of};
use super::{INTERRUPTED, Systems, report};
use crate::{Compression, Destination, Error, Format, Job, Totals};
use indicatif::HumanCount;
use signal_hook::{consts::SIGINT, flag};
use std::io::Write;
use std::path::{Path, PathBuf};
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
    pub fn execute(self, systems: Systems, out: &mut impl Write) -> anyhow::Result<u8> {
        let job = Job { is_one_off: true, ..self.job.job(systems)? };
        // The first Ctrl-C ends the input, and a second one the program.
        flag::register_conditional_shutdown(SIGINT, INTERRUPTED.into(), job.interrupt.clone())?;
        flag::register(SIGINT, job.interrupt.clone())?;
        let verdict = self.job.validate(&job, out)?;
        self.output.as_ref().map_or(Ok(()), |folder| self.write(&job, folder, out))?;
        Ok(verdict)
    }

    fn write(&self, job: &Job, folder: &Path, out: &mut impl Write) -> anyhow::Result<()> {
        let compressible = self.format == Format::Parquet || self.compression == Compression::None;
        anyhow::ensure!(compressible, "--compression only applies to --format parquet");
        let start = Instant::now();
        let mut to = Destination::new(folder);
        (to.format, to.compression, to.overwrite) = (self.format, self.compression, self.overwrite);
        let (job, mut totals) = (report::prepare(job)?, Totals::default());
        let mut progress = report::progress(job.input_bytes(), |totals| totals.raw_bytes);
        let result = job.write(&to, |so_far| {
            progress(so_far);
            totals.clone_from(so_far);
        });
        drop(progress);
        let (folder, totals) = match &result {
            Ok(totals) => (folder, totals),
            Err(Error::Incomplete { .. }) if totals.events > 0 => (folder, &totals),
            Err(Error::Interrupted { kept_in: Some(folder) }) => (&**folder, &totals),
            Err(_) => return Ok(result.map(drop)?),
        };
        let (events, seconds) = (HumanCount(totals.events), start.elapsed().as_secs_f64());
        let told = writeln!(out, "Wrote {events} events to {} in {seconds:.2} s", folder.display())
            .and_then(|()| report::rows(out, totals))
            .and_then(|()| report::afterwards(out, &job));
        result?;
        Ok(told?)
    }
}
