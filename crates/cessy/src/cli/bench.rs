//! `cessy bench`

use super::options::JobOptions;
use super::report;
use std::io::Write;
use std::num::NonZeroU32;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Bench {
    /// Events to time, cycling through the input
    #[arg(long, value_name = "N", default_value = "1000")]
    events: NonZeroU32,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Leave the tables on the GPU
    #[arg(long)]
    keep_on_device: bool,
    #[command(flatten)]
    job: JobOptions,
}

impl Bench {
    pub fn execute(self, out: &mut impl Write) -> anyhow::Result<ExitCode> {
        // With --json, standard output holds nothing else.
        let verdict = if self.json {
            self.job.validate(&mut std::io::stderr())?
        } else {
            self.job.validate(out)?
        };
        self.measure(out).map(|()| verdict)
    }

    fn measure(&self, out: &mut impl Write) -> anyhow::Result<()> {
        let job = self.job.prepare(self.keep_on_device)?;
        let progress = report::progress(self.events.get().into(), |totals| totals.events);
        let throughput = job.bench(self.events.get() as usize, progress)?;
        if !self.json {
            return Ok(report::throughput(out, &throughput)?);
        }
        let json = serde_json::json!({
            "events": throughput.totals.events,
            "seconds": throughput.elapsed.as_secs_f64(),
            "events_per_s": throughput.events_per_second(),
            "rows": throughput.totals.rows,
            "raw_bytes": throughput.totals.raw_bytes,
            "backend": job.pipeline().backend().to_string(),
            "threads": job.pipeline().threads(),
        });
        Ok(writeln!(out, "{json}")?)
    }
}
