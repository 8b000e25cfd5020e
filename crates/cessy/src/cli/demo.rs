//! `cessy demo`

use super::options::ProcessorOptions;
use super::report;
use super::simulate::Beam;
use crate::Job;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

const EVENTS: u32 = 20;
/// The events are reconstructed over and over, for about this long.
const TIMED: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    beam: Beam,
    #[command(flatten)]
    processor: ProcessorOptions,
}

impl Demo {
    pub fn execute(self, out: &mut impl Write) -> anyhow::Result<()> {
        let mut job = Job::new(Vec::<PathBuf>::new());
        self.processor.apply(&mut job)?;
        let simulation = self.beam.simulation(EVENTS)?;
        let sample = simulation.sample()?;
        let bytes: usize = sample.events.iter().map(|event| event.bytes()).sum();
        let (collisions, kilobytes) = (simulation.collisions, bytes / EVENTS as usize / 1000);
        writeln!(
            out,
            "Simulated {EVENTS} events of {collisions} collisions on an ideal detector, {kilobytes} kB of input each"
        )?;

        let prepared = sample.prepare(&job)?;
        prepared.notes().iter().for_each(report::note);
        report::throughput(out, &sample.bench_for(&prepared, TIMED)?)?;
        for (detector, verdict) in sample.check_against_truth(&job)? {
            writeln!(out, "{detector}: {verdict}")?;
        }
        writeln!(
            out,
            "\nTo get files: cessy simulate --output data && cessy run data --output hits"
        )?;
        Ok(())
    }
}
