//! `cessy bench`

use super::options::JobOptions;
use super::{Systems, report};
use crate::Job;
use std::io::Write;
use std::num::NonZeroU32;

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
    pub fn execute(self, systems: Systems, out: &mut impl Write) -> anyhow::Result<u8> {
        let mut job = self.job.job(systems)?;
        job.request = job.request.keep_on_device(self.keep_on_device);
        // With --json, standard output holds nothing else.
        let verdict = match self.json {
            true => self.job.validate(&job, &mut std::io::stderr())?,
            false => self.job.validate(&job, out)?,
        };
        self.measure(&job, out).map(|()| verdict)
    }

    fn measure(&self, job: &Job, out: &mut impl Write) -> anyhow::Result<()> {
        let job = report::prepare(job)?;
        let progress = report::progress(self.events.get().into(), |totals| totals.events);
        let throughput = job.bench(self.events.get() as usize, progress)?;
        if !self.json {
            report::throughput(out, &throughput)?;
            return Ok(report::afterwards(out, &job)?);
        }
        report::afterwards(&mut std::io::stderr(), &job)?;
        let json = serde_json::json!({
            "events": throughput.totals.events,
            "damaged_events": throughput.totals.damaged_events,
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
